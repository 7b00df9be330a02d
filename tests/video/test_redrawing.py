"""Backgrounds that are drawn again only where they have changed."""

from dataclasses import replace

import numpy as np
import pytest
from video.scenes import crossing, film

from unmingle import Background, separate_video
from unmingle.video import grid, redrawing
from unmingle.video.redrawing import Redrawn


@pytest.fixture(autouse=True)
def any_size(monkeypatch):
    monkeypatch.setattr(redrawing, "FEWEST_PIXELS", 0)
    monkeypatch.setattr(redrawing, "BAND", 2)


def lit_frames(shape, grey=False):
    """The light creeps by less than a level a frame, and then jumps."""
    light = np.r_[np.linspace(0.7, 0.8, 36), np.ones(12)]
    frames = film(crossing(shape=shape), light=light)
    return list(separate_video(frames[..., 0] if grey else frames, method="lowrank"))


def with_local(frame, local):
    return replace(frame, layers=(replace(frame.layers[0], local=local),))


@pytest.mark.parametrize(
    ("shape", "pixels", "grey"),
    [
        ((72, 100), 7200, False),
        ((140, 200), 7000, False),
        ((140, 200), 7000, True),
        ((71, 99), 1800, False),
    ],
)
def test_it_is_within_a_level_of_each_frames_background(shape, pixels, grey, monkeypatch):
    monkeypatch.setattr(grid, "WORKING_PIXELS", pixels)
    frames, redrawn, rng = lit_frames(shape, grey), Redrawn(), np.random.default_rng(0)
    blocks = [-(-side // 16) for side in frames[0].layers[0].background.model.noise.shape]
    local = np.zeros((*blocks, 3), np.float32)
    for frame in frames:
        local = local + np.float32(0.003) * (rng.random(blocks) < 0.2)[..., None]
        lit = with_local(frame, local if frame.index % 16 else None)
        assert np.abs(redrawn(lit).astype(int) - lit.background).max() <= 1


def test_only_the_blocks_around_a_change_are_drawn(monkeypatch):
    frame, redrawn, drawn = lit_frames((160, 160))[0], Redrawn(), []
    redrawn(frame)
    render = Background.render_blocks
    monkeypatch.setattr(
        Background, "render_blocks", lambda *given: drawn.append(given[-1]) or render(*given)
    )
    redrawn(frame)
    assert not drawn
    local = np.zeros((10, 10, 3), np.float32)
    local[0, 5] = 0.2
    redrawn(with_local(frame, local))
    assert drawn == [np.s_[0:3, 3:8]]
