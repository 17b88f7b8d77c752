"""Real launches of kernels, saved by a job so that a sweep can repeat them."""
