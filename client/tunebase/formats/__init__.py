"""File formats that tunebase reads and writes: a module each, listed in `_registry`."""
