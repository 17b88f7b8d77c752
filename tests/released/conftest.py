import pytest

from released.surface import RELEASES


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    """The folder of what a release wrote, named after its commit."""
    return request.param
