import pytest

from support.records import new_kernel


@pytest.fixture
def api(shared_server):
    return shared_server


@pytest.fixture
def kernel():
    return new_kernel()
