"""Reads what analyses and pages need."""
