"""File formats that tunebase reads and writes: one module for each, listed in `registry`."""
