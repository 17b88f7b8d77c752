"""Starts a captured job: `tunebase.capture()` and `tunebase run`."""
