"""Moving MNIST, the training loop and ``unmingle train``."""

import gzip
import json
import struct

import pytest

pytest.importorskip("torch")

import numpy as np
import torch

from unmingle import InputError, nn
from unmingle.cli import main
from unmingle.training.catalogue import build
from unmingle.training.loop import Recipe, Trainer
from unmingle.training.moving_mnist import SPLITS, MovingMNIST
from unmingle.training.objectives import DecompositionObjective, compound_mse, evaluate


@pytest.fixture
def mnist(tmp_path):
    """Rings of several sizes stand in for digits."""
    radius = np.hypot(*np.mgrid[-14:14, -14:14])
    rings = np.array([255 * (abs(radius - size) < 1.5) for size in range(4, 10)], np.uint8)
    data = struct.pack(">4I", 2051, 6, 28, 28) + rings.tobytes()
    folder = tmp_path / "mnist"
    folder.mkdir()
    (folder / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(data))
    (folder / "t10k-images.idx3-ubyte").write_bytes(data)
    return folder


def train(mnist, out, *options):
    return main(["train", str(mnist), "-o", str(out), "--depth", "1", "--steps", "6", *options])


def test_a_clip_is_digits_on_a_background_of_rank_five_and_an_offset(mnist):
    clips = MovingMNIST.read(mnist, "training")
    mixed, low_rank, sparse = clips.batch(range(3))
    assert mixed.shape == (3, 20, 32, 32)
    torch.testing.assert_close(mixed, low_rank + sparse)
    torch.testing.assert_close(mixed.amax((1, 2, 3)), torch.ones(3))
    assert torch.linalg.matrix_rank(low_rank.flatten(2), rtol=1e-4).tolist() == [6] * 3
    assert 0.02 < (sparse > 0).float().mean() < 0.2
    assert (sparse[:, 0] != sparse[:, 5]).any()
    assert torch.equal(clips.batch(range(2, 3))[0], mixed[2:])


def test_the_loss_is_equation_12_for_each_entry():
    zeros = torch.zeros(2, 3, 4, 5)
    assert (
        compound_mse((zeros + 1, zeros + 3), zeros, zeros) == (2 * 60 + 2 * 60 * 9) / (2 * 2) / 60
    )


def test_clips_that_are_kept_are_those_that_are_drawn(mnist, monkeypatch):
    monkeypatch.setitem(SPLITS, "test", 5)
    clips, numbers = MovingMNIST.read(mnist, "test"), np.array([4, 1])
    torch.testing.assert_close(clips.kept_on("cpu").batch(numbers), clips.batch(numbers))


@pytest.mark.parametrize("depth", range(1, 11))
@pytest.mark.parametrize("name", ["refrpca-net-paper", "corona-paper"])
def test_the_sparse_part_of_a_published_network_gets_a_gradient(mnist, name, depth):
    mixed, _, sparse = MovingMNIST.read(mnist, "training").batch(range(1))
    network = build(name, depth, seed=depth)
    found = network(mixed[:, :4])[1]
    (found - sparse[:, :4]).square().sum().backward()
    assert (found != 0).float().mean() > 0.3
    assert all(layer.w2.weight.grad.any() for layer in network.layers)


def test_training_lowers_the_error_on_other_clips(mnist):
    training, validation = (MovingMNIST.read(mnist, s) for s in ("training", "validation"))
    network = build("refrpca-net", 2, seed=0)
    before = evaluate(network, validation, 4).mean
    Trainer(
        network, DecompositionObjective(), training, validation, Recipe(40, 2, validation_clips=1)
    ).run()
    assert evaluate(network, validation, 4).mean < before / 3


def test_an_interrupted_run_resumes_to_the_same_weights(mnist, tmp_path, monkeypatch, capsys):
    options = "--network", "corona-paper"
    assert train(mnist, tmp_path / "whole", *options) == 0
    step, out = Trainer.step, tmp_path / "broken"

    def interrupt(self, number):
        if number == 4:
            raise KeyboardInterrupt
        return step(self, number)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "step", interrupt)
        assert train(mnist, out, *options) == 130
    assert [file.name for file in out.iterdir()] == ["checkpoint.safetensors"]
    assert train(mnist, out, *options, "--seed", "1") == 1
    assert "other settings" in capsys.readouterr().err

    assert train(mnist, out, *options) == 0
    assert json.loads((out / "run.json").read_text())["resumed_at"] == 4
    for name in ("weights.safetensors", "curve.csv"):
        assert (out / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    assert isinstance(nn.load(out / "weights.safetensors"), nn.Corona)
    assert not (out / "checkpoint.safetensors").exists()
    assert train(mnist, out, *options) == 1
    assert "already exists" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--device", "abacus"], "device 'abacus'"),
        (["--network", "unet"], "one of refrpca-net"),
        (["--learning-rate", "1e30"], "diverged"),
    ],
)
def test_a_bad_setting_gets_one_line(mnist, tmp_path, capsys, options, cause):
    assert train(mnist, tmp_path / "out", *options) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "out/weights.safetensors").exists()


def test_only_force_gets_past_a_damaged_checkpoint(mnist, tmp_path, capsys):
    (tmp_path / "checkpoint.safetensors").write_bytes(b"junk")
    assert train(mnist, tmp_path) == 1
    assert "--force" in capsys.readouterr().err
    assert train(mnist, tmp_path, "--force") == 0


def test_a_missing_or_cut_file_is_named(mnist, tmp_path, capsys):
    file = mnist / "t10k-images.idx3-ubyte"
    file.write_bytes(file.read_bytes()[:-5])
    assert train(mnist, tmp_path / "out") == 1
    assert "idx3-ubyte: does not hold the 6 digits" in capsys.readouterr().err
    next(mnist.glob("train*")).unlink()
    assert train(mnist, tmp_path / "out") == 1
    assert "holds no train-images" in capsys.readouterr().err


def trainer_of(mnist):
    clips, recipe = MovingMNIST.read(mnist, "training"), Recipe(1, 1, validation_clips=1)
    return Trainer(build("corona", 1, seed=0), DecompositionObjective(), clips, clips, recipe)


def test_a_checkpoint_with_a_flipped_bit_is_refused(mnist, tmp_path):
    trainer_of(mnist).run(file := tmp_path / "checkpoint")
    whole = file.read_bytes()
    file.write_bytes(whole[:-4] + bytes([whole[-4] ^ 1]) + whole[-3:])
    with pytest.raises(InputError, match="checkpoint: is damaged"):
        trainer_of(mnist).resume(file)


def test_weights_that_the_last_step_ruins_are_not_saved(mnist, tmp_path):
    trainer = trainer_of(mnist)
    for parameter in trainer.network.parameters():
        parameter.register_hook(lambda gradient: gradient * torch.nan)
    with pytest.raises(InputError, match="diverged at step 1"):
        trainer.run(tmp_path / "checkpoint")
    assert not (tmp_path / "checkpoint").exists()
