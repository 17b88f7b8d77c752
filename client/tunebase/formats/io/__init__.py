"""Reads a file as lines, CSV rows or JSON, for the readers of every format."""
