import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("onnxscript")

import torch

from unmingle.audio import networks
from unmingle.nn.voice import PitchNet, SupportNet, reviewer
from unmingle.training.sounds import train
from unmingle.training.sounds.scene import AWKWARD, scene
from unmingle.training.sounds.synthesis import RATE, STEP, harmonics
from unmingle.weight_files import shipped


@pytest.fixture(scope="module")
def examples():
    return list(map(train.example, range(4)))


def test_the_oscillator_gives_a_sum_of_sines_and_leaves_out_those_that_would_alias():
    samples = harmonics(np.full(9, 3000, "f4"), np.tile(np.float32([1, 0.5, 0.3]), (9, 1)))
    phase = 2 * np.pi * 3000 * np.arange(1, 8 * STEP + 1) / RATE
    np.testing.assert_allclose(samples[:-STEP], np.sin(phase) + np.sin(2 * phase) / 2, atol=1e-4)


def test_a_scene_has_the_voice_at_the_pitch_of_its_label(examples):
    on, between = [], []
    for each in examples:
        frames = np.flatnonzero(each.voicing == 1)
        for shares, multiple in ((on, 2), (between, 2.5)):
            bins = np.round(multiple * each.pitch[frames] * 1024 / RATE).astype(int)
            shares.extend(each.share[frames, bins])
    assert np.mean(on) > 2 * np.mean(between)


@pytest.mark.parametrize("kind", ["pitch", "support", "review"])
def test_training_lowers_the_loss(examples, kind):
    torch.manual_seed(0)
    if kind == "pitch":
        network, loss, row = PitchNet(), train.pitch_loss, train.pitch_row(examples[0])
    elif kind == "review":
        row = train.review_row(scene(5, AWKWARD))
        network, loss = reviewer(shipped(networks.SUPPORT)), train.review_loss
    else:
        row = train.support_row(examples[0], shipped(networks.PITCH))
        network, loss = SupportNet(), train.support_loss
    rows = [[part[:, : round(32 * part.shape[1] / row[0].shape[1])] for part in row]]
    batch = [part[None] for part in rows[0]]
    before = loss(network, *batch).item()
    train.fit(network, loss, rows, (1, 32), 12)
    assert loss(network, *batch).item() < before - 0.1 * abs(before)
