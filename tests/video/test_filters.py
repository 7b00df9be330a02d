"""The fast forms of some NumPy operations are equal to the plain ones."""

import numpy as np
import pytest

from unmingle.video.camera.signatures import median_of_pairs
from unmingle.video.filters import look_up, median


@pytest.mark.parametrize("count", [1, 2, 5, 80])
def test_the_median_is_numpys(count):
    images = np.random.default_rng(0).normal(size=(count, 6, 7)).astype(np.float32)
    np.testing.assert_array_equal(median(images), np.median(images, axis=0))


@pytest.mark.parametrize("dtype", [np.uint16, np.int32])
def test_looking_up_is_indexing(dtype):
    rng = np.random.default_rng(0)
    table, labels = rng.random(300) > 0.5, rng.integers(300, size=(6, 14), dtype=dtype)[:, ::2]
    np.testing.assert_array_equal(look_up(table, labels), table[labels])


def test_the_median_of_pairs_leaves_out_the_diagonal_unless_it_is_all():
    matrix = np.float32([[9, 1, 2], [1, 9, 4], [2, 4, 9]])
    assert median_of_pairs([matrix, 2 * matrix]).tolist() == [2, 4]
    assert median_of_pairs([matrix[:1, :1]]).tolist() == [9]
