"""A call with a time limit."""

import threading

import pytest

from tunebase._http.deadline import call_within


def test_a_call_in_time_gives_its_value_or_its_error():
    assert call_within(60, lambda: 7) == 7
    with pytest.raises(ZeroDivisionError):
        call_within(60, lambda: 1 / 0)


def test_a_late_call_is_not_waited_for():
    release = threading.Event()
    with pytest.raises(TimeoutError):
        call_within(0.01, release.wait)
    release.set()
