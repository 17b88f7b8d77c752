"""Chooses the results to export, and writes bundles."""
