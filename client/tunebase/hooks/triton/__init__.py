"""The hook of `triton.autotune`."""
