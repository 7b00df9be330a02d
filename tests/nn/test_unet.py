"""`FootageNet`, whose weights users trained with the first release, still runs."""

from pathlib import Path

import pytest

pytest.importorskip("torch")

import numpy as np
import torch
from video.scenes import crossing, f_measure, film, masks_of

from unmingle import nn
from unmingle.video.methods.network import NETWORKS
from unmingle.video.methods.network.unet import UNetMethod

FOLDER = Path(__file__).with_name("format1")


@pytest.mark.parametrize("method", NETWORKS)
def test_weights_for_footage_of_format_1_still_give_their_masks(method):
    with np.load(FOLDER / "footage.npz") as stored:
        frames, expected = stored["frames"], stored[method]
    found = masks_of(frames, method=method, weights=FOLDER / f"footage-{method}.safetensors")
    assert f_measure(found, expected) > 0.99
    assert f_measure(masks_of(frames, method="lowrank"), expected) < 0.95


@pytest.mark.parametrize("method", NETWORKS)
def test_there_is_no_seam_between_windows(method, monkeypatch):
    frames = film(crossing(24), colour=(150, 140, 90), noise=6)
    options = {"method": method, "weights": FOLDER / f"footage-{method}.safetensors"}
    whole = masks_of(frames, **options)
    monkeypatch.setattr(UNetMethod, "window", lambda *_: 5)
    assert whole.any()
    np.testing.assert_array_equal(masks_of(frames, **options), whole)


@pytest.mark.parametrize("step", ["reference", "reweighted", "group"])
def test_a_frame_sees_its_neighbours_and_no_further_than_the_context(step):
    torch.manual_seed(0)
    residual = 30 * torch.randn(1, 15, 32, 32, 3)
    network = nn.FootageNet(step).eval()
    before = network(residual, torch.full_like(residual, 100), torch.ones(1, 32, 32, 2))[-1][0, 7]
    for frame, matters in (
        (6, True),
        (8, True),
        (6 - network.context, False),
        (8 + network.context, False),
    ):
        other = residual.clone()
        other[0, frame] = 0
        after = network(other, torch.full_like(other, 100), torch.ones(1, 32, 32, 2))[-1][0, 7]
        assert torch.equal(before, after) != matters
