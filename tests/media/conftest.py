import pytest


@pytest.fixture(autouse=True)
def threaded_decoding(monkeypatch):
    """The tests' small frames are decoded as large ones are, which is the harder way."""
    monkeypatch.setattr("unmingle.media.video.cursor._THREADED_PIXELS", 0)
