"""The hook of Inductor's `CachingAutotuner`, which tunes pointwise, reduction and user Triton kernels."""
