"""Applies a fitted rule that picks a config, and writes one as a Python file."""
