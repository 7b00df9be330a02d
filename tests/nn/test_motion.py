"""The motion network's graph, its generated clips and its training."""

import pytest

pytest.importorskip("torch")

import numpy as np
import torch

from unmingle import nn
from unmingle.training import motion
from unmingle.training.scenes import Library
from unmingle.training.scenes.travelling import film
from unmingle.video.methods.network.runtime import Graph
from unmingle.weight_files import shipped


def test_the_graph_equals_the_network_at_any_size():
    path, rng = shipped("motion.safetensors"), np.random.default_rng(0)
    network, graph = nn.load(path).eval(), Graph(path, "motion")
    for shape in (1, 28, 32, 90), (2, 28, 74, 50):
        planes = rng.integers(-40, 90, shape, np.int8)
        with torch.no_grad():
            wanted = network(torch.from_numpy(planes))
        np.testing.assert_allclose(graph(planes)[0], wanted, atol=1e-3 * float(wanted.std()))


def test_generated_clips_move_and_most_have_something_to_find():
    clips = [film(np.random.default_rng(seed), (64, 96), 3, Library()) for seed in range(10)]
    for frames, covers in clips:
        assert frames.shape[:3] == covers.shape == (3, 64, 96)
        assert -1e-4 < covers.min() <= covers.max() < 1.001
        assert (frames[0] != frames[2]).any()
    assert sum(covers.max() > 0.5 for _, covers in clips) >= 7


def test_training_lowers_the_loss_over_two_rounds(tmp_path, monkeypatch):
    losses, loss = [], motion.MotionObjective.loss
    monkeypatch.setattr(motion, "SHAPE", (48, 64))
    monkeypatch.setattr(motion, "BATCH", 4)
    monkeypatch.setattr(motion.MotionObjective, "warm_up", 2)
    monkeypatch.setattr(motion.MotionObjective, "measure", lambda *_: {})
    monkeypatch.setattr(
        motion.MotionObjective, "loss", lambda *x: losses.append(loss(*x)) or losses[-1]
    )
    motion.train(Library(), [(1, 6, 0.01), (1, 8, 0.01)], tmp_path / "w", bfloat16=False)
    assert losses[-1] < 0.8 * losses[0]
    assert type(nn.load(tmp_path / "w")).__name__ == "MotionNet"
