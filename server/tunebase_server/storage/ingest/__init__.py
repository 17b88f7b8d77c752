"""Stores runs and results."""
