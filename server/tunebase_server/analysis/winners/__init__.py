"""Which config wins a problem, and which may not."""
