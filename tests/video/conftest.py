import pytest


@pytest.fixture(params=["refrpca-net", "lowrank"])
def method(request):
    """The default method and the fastest, for behaviour that both promise."""
    return request.param
