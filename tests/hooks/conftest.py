import pytest

from tunebase.hooks import _guard


@pytest.fixture(autouse=True)
def swallowed():
    """An error that a hook kept from its host fails the test, unless the test takes it from this list."""
    _guard.swallowed.clear()
    _guard._warned.clear()
    yield _guard.swallowed
    assert not _guard.swallowed, "\n".join(_guard.swallowed)
