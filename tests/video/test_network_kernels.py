"""The compiled kernels behind the network's inputs, against plain versions of them."""

import numpy as np
import pytest
from scipy.ndimage import uniform_filter

from unmingle.video.methods.network import kernels


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_the_background_is_subtracted_as_plainly(channels, dtype):
    rng = np.random.default_rng(0)
    frames = rng.integers(256, size=(2, 15, 45, channels)).astype(dtype)
    if dtype != np.uint8:
        frames[1, 5, 9] = 60_000
    images = rng.normal(150, 60, (3, 16, 46, channels)).astype(np.float32)
    coefficients = rng.random((2, 4), np.float32)
    rows, columns = np.r_[4:15, 14], np.r_[6:45, 44]  # The last of each is padding.

    seen = frames[:, rows][:, :, columns]
    behind = np.tensordot(coefficients[:, :3], images[:, 4:, 6:], 1)
    behind += coefficients[:, 3, None, None, None]
    change = (seen * 0.5 - behind).clip(np.where(seen >= 200, 0, -1e4), 1e4)
    change, behind = (np.broadcast_to(x, (2, 12, 40, 3)) for x in (change, behind))

    def corners(x):
        return np.stack([x[:, y::2, across::2] for y in (0, 1) for across in (0, 1)], axis=1)

    squares, means = np.empty((3, 4, 2, 6, 20), np.float32), np.empty((2, 3, 2, 6, 20), np.float32)
    basis = np.moveaxis(corners(images), -1, 1).copy()
    kernels.subtract_background(
        frames, rows, columns, np.float32(0.5), np.float32(200), basis, coefficients, 2, 3,
        squares, means,
    )  # fmt: skip
    expected = [corners(x) for x in (change.mean(-1), change.std(-1), behind.mean(-1))]
    np.testing.assert_allclose(squares, np.swapaxes(expected, 1, 2), rtol=1e-4, atol=1e-3)
    expected = [np.moveaxis(corners(x).mean(axis=1), -1, 0) for x in (change, behind)]
    np.testing.assert_allclose(means, expected, rtol=1e-4, atol=1e-3)


def test_samples_are_matched_as_plainly():
    rng, reach, weights = np.random.default_rng(0), kernels.REACH, [1, 4, 4]
    values, change = (rng.normal(0, size, (3, 2, 5, 37)).astype(np.float32) for size in (5, 15))
    samples = rng.normal(0, 5, (7, 3, 7 + 2 * reach, 40 + 2 * reach)).astype(np.float32)
    offsets, noise = rng.integers(2 * reach + 1, size=(2, 7)).astype(np.intp), np.float32([3, 7])

    def squared_distances(offsets):
        read = [
            x[:, 2 + down :, 3 + across :]
            for x, down, across in zip(samples, *offsets, strict=True)
        ]
        return np.array(
            [np.tensordot(weights, (x[:, None, :5, :37] - values) ** 2, 1) for x in read]
        )

    own, others = squared_distances(np.full((2, 7), reach)), squared_distances(offsets)
    near = np.tensordot(weights, change**2, 1) / 4 + (2 * noise[:, None, None]) ** 2
    expected = [np.sqrt(np.sort(x, axis=0)[1]) for x in (own, others)]
    expected.append((1 - own / near).clip(min=0).mean(axis=0))

    found = kernels.match_samples(values, change, noise, samples, offsets, 2, 3)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def test_planes_are_blurred_as_plainly():
    planes = np.random.default_rng(0).random((2, 8, 37), np.float32)
    expected = uniform_filter(planes, (1, 3, 3), mode="mirror")
    np.testing.assert_allclose(kernels.blurred(planes), expected, rtol=1e-5)


def test_a_value_is_companded_to_the_nearest_byte():
    values = np.float32([*np.linspace(-200, 200, 4000), -1e9, 1e9]).reshape(2, 3, -1)
    kernels.compand(values, planes := np.zeros((2, 2, *values.shape[1:]), np.int8), 1)
    octaves = np.arange(8)
    sizes = np.interp(1 + np.abs(values) / 2, 2**octaves, 20 * octaves).clip(max=127)
    np.testing.assert_allclose(planes[:, 1], np.sign(values) * sizes, atol=0.501)
    assert not planes[:, 0].any()
