"""The hook of Inductor's choice among templates and libraries: Triton, ATen, CUTLASS and C++."""
