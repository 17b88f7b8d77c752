"""Pages of results, runs, kernels and winners."""
