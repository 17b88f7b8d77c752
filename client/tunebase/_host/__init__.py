"""Facts that a process finds out by itself: its GPU and versions, its kernels, and what an error means."""
