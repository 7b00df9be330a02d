"""What a frame offers beside its mask."""

from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from video.scenes import boxes, crossing, f_measure, film, ground, masks_of

from unmingle import InputError, separate_video
from unmingle.media import Picture
from unmingle.video import plan
from unmingle.video.windows import windows

COLOUR = np.array([230, 210, 40])


@pytest.mark.parametrize(
    ("dtype", "scale"), [(np.uint8, 1), (np.uint16, 257), (float, 1 / 255), (np.float32, 1e25)]
)
def test_alpha_is_the_share_that_the_object_covers(dtype, scale, method):
    cover = gaussian_filter(crossing(side=14) * 1.0, (0, 0.6, 0.6))
    frames = film(cover > 2, cover[..., None] * COLOUR + (1 - cover[..., None]) * ground())
    frame = list(separate_video(frames.astype(dtype) * scale, method=method))[20]
    edge = (cover[20] > 0.1) & (cover[20] < 0.9)
    assert (
        np.abs(frame.alpha - cover[20])[edge].mean()
        < np.abs(frame.mask - cover[20])[edge].mean() / 2
    )
    assert not frame.alpha[cover[20] == 0].any()
    assert frame.cutout.dtype == dtype
    opaque = 255 * scale if np.dtype(dtype).kind == "u" else 1
    np.testing.assert_allclose(frame.cutout[..., 3] / opaque, frame.alpha, atol=0.002)
    assert np.abs(frame.cutout[frame.alpha > 0.5][:, :3] / scale - COLOUR).mean() < 10


def test_objects_are_measured_in_the_frames_own_pixels(method):
    truth = crossing(top=4, side=8) | boxes(np.arange(48), top=35, side=14)
    frame = next(iter(separate_video(film(truth), method=method)))
    assert list(map(astuple, frame.objects))[1:] == [(2, 4, 8, 8, 5.5, 7.5, 64)]
    assert astuple(frame.objects[0]) == (0, 35, 14, 14, 6.5, 41.5, 196)


def test_the_best_quality_draws_the_edges_of_lowrank_more_closely_in_noise():
    truth = crossing(side=14)
    frames = film(truth, np.full((60, 80, 3), 100), colour=(135, 100, 100), noise=7)
    best, usual = (masks_of(frames, method="lowrank", **x) for x in ({"quality": "best"}, {}))
    assert f_measure(best, truth) > f_measure(usual, truth)


@pytest.mark.parametrize(
    "options", [{}, {"method": "lowrank"}, {"method": "pcp"}, {"absorb_after": 0.5}]
)
def test_a_part_is_the_same_as_in_the_whole(options, monkeypatch):
    monkeypatch.setattr(plan, "CHUNK", 50)
    monkeypatch.setattr(plan, "FADE", 6)
    frames = film(boxes([None] * 9 + list(range(40)) + [40] * 41), noise=12)
    whole = list(separate_video(frames, start=0.2, **options))
    part = list(separate_video(frames, start=0.2, threads=1, **options).part(range(47, 80)))
    assert [frame.index for frame in part] == list(range(47, 80))
    for one, other in zip(part, whole[42:], strict=False):
        np.testing.assert_array_equal(one.mask, other.mask)
        np.testing.assert_array_equal(one.background, other.background)


@given(
    st.integers(0, 30),
    st.integers(1, 6),
    st.integers(0, 4),
    st.integers(0, 4),
    st.sets(st.integers(0, 30)),
)
def test_each_frame_is_owned_once_and_has_its_context(count, size, context, lead, lost):
    present = [n for n in range(count) if n not in lost]
    expected = [
        ([n for n in present if start - context <= n < start + size + context], start)
        for start in range(lead, count, size)
    ]
    found = windows((Picture(n, 0.0, None) for n in present), range(lead, count), size, context)
    assert [([picture.index for picture in held], own.start) for held, own in found] == expected


def test_a_part_outside_the_time_range_is_refused():
    with pytest.raises(InputError, match=r"within range\(25, 48\)"):
        next(separate_video(film(crossing()), start=1).part(range(5)))


def test_the_residual_of_signed_frames_does_not_wrap_around():
    frames = np.where(crossing(12), 30_000, -30_000).astype(np.int16)
    assert list(separate_video(frames, method="lowrank"))[5].residual.max() == 60_000
