"""A whole sweep on one host."""
