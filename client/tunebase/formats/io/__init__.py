"""Reads files as lines, CSV rows or JSON, for the readers of every format."""
