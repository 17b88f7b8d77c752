"""The caches of Triton and triton-dejavu."""
