"""Drives the timing processes and the compile pool through one key."""
