"""The processes that run a spec's code."""
