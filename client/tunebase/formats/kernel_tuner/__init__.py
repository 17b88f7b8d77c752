"""Kernel Tuner's cache, and the T4 format that it shares with other tuners."""
