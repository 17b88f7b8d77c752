"""Helion's logs."""
