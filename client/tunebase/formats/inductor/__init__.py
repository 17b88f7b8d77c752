"""Inductor's logs."""
