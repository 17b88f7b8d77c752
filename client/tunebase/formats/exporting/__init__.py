"""Fetches the results or winners that a writer exports."""
