"""Shapes, types, tiles, threads and refusals."""

import numpy as np
import pytest
from image.pictures import photograph, random_values, rms, salt_and_pepper

from unmingle import InputError, denoise_image
from unmingle.image import tiles


@pytest.mark.parametrize(
    ("dtype", "top"),
    [
        ("u2", 65535),
        ("u2", 4095),
        (">u2", 4095),
        ("i4", 10**9),
        ("f4", 1),
        ("f8", 1e-12),
        ("f2", 1),
    ],
)
def test_every_depth_gives_the_same_picture(dtype, top):
    noisy = salt_and_pepper(photograph(48, 48), 0.1)
    deep = (noisy / 255 * top).astype(dtype)
    result = denoise_image(deep)
    assert result.clean.dtype == deep.dtype
    assert np.abs(result.clean.astype(float) / top * 255 - denoise_image(noisy).clean).max() < 1
    assert np.allclose(result.clean + result.noise, deep, rtol=0, atol=top * 1e-3)


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.uint16, np.int32])
def test_the_noise_does_not_wrap_around(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    frame = np.full((32, 32), low, dtype)
    frame[[5, 12, 20, 28], [25, 6, 17, 3]] = high
    assert np.array_equal(denoise_image(frame).noise, (frame == high) * (high - low))


def test_the_noise_is_signed_and_exact():
    noisy = salt_and_pepper(photograph(48, 48), 0.1)
    result = denoise_image(noisy)
    assert np.array_equal(result.noise, noisy.astype(int) - result.clean)
    assert result.noise.min() < 0 < result.noise.max()


@pytest.mark.parametrize("colour", [False, True])
def test_alpha_passes_through(colour):
    noisy = salt_and_pepper(photograph(48, 48, colour=colour), 0.1)
    alpha = salt_and_pepper(np.full((48, 48), 128, np.uint8), 0.3)
    result = denoise_image(np.dstack([noisy, alpha]))
    assert np.array_equal(result.clean, np.dstack([denoise_image(noisy).clean, alpha]))
    assert not result.corrupted[..., -1].any()


def test_a_strided_read_only_input_is_not_changed():
    noisy = np.asfortranarray(random_values(photograph(48, 96, colour=True), 0.1))[::-1, ::2]
    noisy.flags.writeable = False
    assert np.array_equal(denoise_image(noisy).clean, denoise_image(noisy.copy()).clean)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1, 3), (2, 2), (3, 3, 1), (5, 4, 4)])
@pytest.mark.parametrize("method", ["patches", "pcp"])
def test_a_tiny_image_keeps_its_shape(shape, method):
    noisy = np.full(shape, 100, np.uint8)
    noisy.flat[noisy.size // 2] = 255
    assert denoise_image(noisy, method=method).clean.shape == shape


def test_tiles_leave_no_seams_and_threads_change_nothing(monkeypatch):
    truth = photograph()
    noisy = salt_and_pepper(truth, 0.2)
    whole = denoise_image(noisy).clean
    monkeypatch.setattr(tiles, "SIDE", 32)
    tiled = denoise_image(noisy, threads=1).clean
    assert np.abs(tiled - whole.astype(int)).max() <= 2
    noisy = random_values(noisy, 0.1)
    assert np.array_equal(
        denoise_image(noisy, threads=1).clean, denoise_image(noisy, threads=3).clean
    )


def test_progress_reaches_the_end_of_each_stage():
    stages = {}
    noisy = salt_and_pepper(photograph(16, 300), 0.1)
    denoise_image(noisy, progress=lambda stage, *steps: stages.update({stage: steps}))
    assert list(stages)[-1] == "Restoring"
    assert set(stages.values()) == {(2, 2)}


@pytest.mark.parametrize(("method", "colour"), [("pcp", False), ("pcp", True), ("rae", False)])
def test_the_low_rank_methods_remove_most_of_the_noise(method, colour, monkeypatch):
    if method == "rae":
        pytest.importorskip("torch")
        monkeypatch.setattr("unmingle.image.lowrank.PatchAutoencoder.STEPS", 50)
        monkeypatch.setattr("unmingle.image.lowrank.PatchAutoencoder.FITTED_PATCHES", 1024)
    truth = photograph(32, 32, colour=colour)
    noisy = salt_and_pepper(truth, 0.1)
    result = denoise_image(noisy, method=method)
    assert rms(result.clean, truth) < rms(noisy, truth) / 5
    assert np.mean(result.corrupted == (noisy != truth)) > 0.98


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (np.zeros(5), {}, "shape"),
        (np.zeros((3, 8, 8)), {}, "shape"),
        (np.zeros((0, 8)), {}, "empty"),
        (np.zeros((8, 8), complex), {}, "complex"),
        (np.full((8, 8), np.nan), {}, "NaN"),
        (np.full((8, 8), np.inf), {}, "infinity"),
        (np.zeros((8, 8)), {"method": "median"}, "choose patches, pcp, rae"),
        (np.zeros((8, 8)), {"threads": 0}, "threads"),
        (np.zeros((3000, 3000), np.uint8), {"method": "pcp"}, "patches, takes any size"),
    ],
)
def test_a_refusal_names_the_cause(image, options, cause):
    with pytest.raises(InputError, match=cause):
        denoise_image(image, **options)
