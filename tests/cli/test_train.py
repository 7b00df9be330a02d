"""``unmingle train`` takes the architecture that is asked for, whatever its input looks like."""

import pytest

from unmingle.cli import main

pytest.importorskip("torch")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["empty", "--architecture=mnist"], "holds no train-images-idx3-ubyte"),
        (["mnist", "--architecture=footage", "--depth=2"], "--depth is for MNIST"),
        (["mnist", "empty", "--architecture=mnist"], "takes one folder"),
        (["mnist", "--channel=0"], "--channel and --series are for footage"),
    ],
)
def test_what_the_architecture_cannot_use_is_named(options, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for folder in ("empty", "mnist"):
        (tmp_path / folder).mkdir()
    (tmp_path / "mnist/train-images-idx3-ubyte").touch()
    assert main(["train", *options, "-o", "out"]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
