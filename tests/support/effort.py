"""FUZZ_EFFORT multiplies the tries of tests that search for a bad input or a race."""

import os

FUZZ_EFFORT = int(os.environ.get("FUZZ_EFFORT", "1"))
