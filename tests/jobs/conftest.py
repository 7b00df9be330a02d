import pytest
from jobs.footage import stack


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """A working folder that holds ``clip.tif``."""
    monkeypatch.chdir(tmp_path)
    stack("clip.tif")
