import pytest

from support.faulty_proxy import FaultyProxy
from support.server import Server


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    """One server for all these tests, each of which reads only its own runs."""
    with Server(tmp_path_factory.mktemp("client") / "results.db") as server:
        yield server.url


@pytest.fixture
def proxy(url):
    with FaultyProxy(url) as running:
        yield running
