"""Compiles Triton kernels side by side, into Triton's disk cache."""
