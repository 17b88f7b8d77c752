"""Finds the fleet's winners for the hooks."""
