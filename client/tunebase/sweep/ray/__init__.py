"""A sweep on a Ray cluster."""
