"""What happens to a test that needs something that this machine lacks."""

import os

import pytest


def skip_except_in_ci(reason):
    __tracebackhide__ = True  # So that pytest names the caller's line.
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
