"""Blank and damaged frames do not spoil the background of the others."""

import numpy as np
import pytest
from video.scenes import HEIGHT, WIDTH, boxes, crossing, f_measure, film, ground, masks_of

from unmingle import TruncatedInputError, separate_video
from unmingle.media import write_image
from unmingle.video import grid, plan

TRUTH = crossing(100)


@pytest.mark.parametrize(("count", "level"), [(20, 0), (150, 0), (60, 16), (60, 255)])
@pytest.mark.parametrize("working_pixels", [grid.WORKING_PIXELS, HEIGHT * WIDTH // 4])
def test_a_blank_leader_is_not_the_background(count, level, working_pixels, monkeypatch):
    monkeypatch.setattr(grid, "WORKING_PIXELS", working_pixels)
    frames = np.concatenate([np.full((count, HEIGHT, WIDTH, 3), level, np.uint8), film(TRUTH)])
    assert np.abs(separate_video(frames).plate - ground()).mean() < 2
    assert f_measure(masks_of(frames)[count:], TRUTH) > 0.9


def test_a_drawn_scene_may_be_blank_when_empty():
    truth = boxes([None] * 30 + [10] * 10 + list(range(10, 30)), side=30)
    frames = film(truth, np.zeros((HEIGHT, WIDTH, 3)), noise=0)
    assert not separate_video(frames).plate.any()
    assert f_measure(masks_of(frames), truth) > 0.98


@pytest.mark.parametrize(
    ("method", "least"), [("refrpca-net", 0.97), ("lowrank", 0.97), ("pcp", 0.5)]
)
@pytest.mark.parametrize(
    "lost", [range(2), range(44, 45), range(30, 60), range(46, len(TRUTH)), range(3, 47)]
)
def test_every_sound_frame_comes_wherever_others_are_lost(
    lost, method, least, tmp_path, monkeypatch
):
    monkeypatch.setattr(plan, "CHUNK", 50)
    monkeypatch.setattr(plan, "FADE", 5)
    for index, frame in enumerate(film(TRUTH)):
        write_image(tmp_path / f"{index}.png", frame)
    for damaged in (tmp_path / f"{index}.png" for index in lost):
        damaged.write_bytes(damaged.read_bytes()[:200])
    frames, sound = [], [index for index in range(len(TRUTH)) if index not in lost]
    with pytest.raises(TruncatedInputError, match=f"{lost[0]}.png") as error:
        frames.extend(separate_video(tmp_path, method=method))
    assert [loss.frames for loss in error.value.lost] == [lost]
    assert [frame.index for frame in frames] == sound
    assert f_measure(np.array([frame.mask for frame in frames]), TRUTH[sound]) > least


def test_resting_objects_are_looked_for_past_lost_frames(tmp_path):
    for index, frame in enumerate(film(TRUTH)):
        write_image(tmp_path / f"{index}.png", frame)
    for index in (0, *range(15, 40)):
        (tmp_path / f"{index}.png").write_bytes(b"")
    separation = separate_video(tmp_path, absorb_after=1.6)
    masks = [frame.mask for frame in separation.part(range(40, len(TRUTH)))]
    assert f_measure(np.array(masks), TRUTH[40:]) > 0.9
