import numpy as np
import pytest

from unmingle import InputError
from unmingle.metrics import Score, score_masks


def test_each_pixel_is_counted_by_its_label_and_unscored_ones_not_at_all():
    truth = np.array([[1, 1, 1, 1, 1], [0, 0, 0, 2, 2]])
    mask = np.array([[255, 255, 255, 0, 0], [255, 0, 0, 255, 0]], np.uint8)
    score = score_masks(mask, truth)
    assert score == Score(hits=3, false_alarms=1, misses=2)
    assert (score.precision, score.recall, score.f_measure) == pytest.approx((3 / 4, 3 / 5, 2 / 3))


def test_the_scores_of_frames_add_up_to_that_of_the_stack():
    rng = np.random.default_rng(0)
    masks, truth = rng.random((4, 6, 5)) < 0.5, rng.integers(3, size=(4, 6, 5))
    assert sum(map(score_masks, masks, truth), Score()) == score_masks(masks, truth)


@pytest.mark.parametrize(
    ("score", "expected"),
    [(Score(), (1, 1, 1)), (Score(misses=4), (1, 0, 0)), (Score(false_alarms=4), (0, 1, 0))],
)
def test_without_hits_f_is_one_only_if_nothing_is_wrong(score, expected):
    assert (score.precision, score.recall, score.f_measure) == expected


def test_shapes_that_would_broadcast_are_refused():
    with pytest.raises(InputError, match=r"\(1, 3\).*\(2, 3\)"):
        score_masks(np.zeros((1, 3)), np.zeros((2, 3)))
