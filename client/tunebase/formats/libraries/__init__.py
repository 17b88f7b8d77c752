"""The tuning results of kernel libraries: PyTorch TunableOp, AITER and CUTLASS."""
