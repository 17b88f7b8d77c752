"""Triton's cache and printed output, and triton-dejavu's cache."""
