"""What a network is trained on is what it would be shown of such footage."""

from concurrent.futures import ThreadPoolExecutor

import pytest

pytest.importorskip("torch")

import numpy as np
from video.scenes import boxes, film, landscape

from unmingle import Background, fit_background
from unmingle.media import open_clip
from unmingle.metrics import BACKGROUND, FOREGROUND
from unmingle.training.excerpts import EXCERPT, FRAMES, Crops, put_excerpt
from unmingle.training.recorded import Recording, take_excerpts
from unmingle.training.regrouping import Regrouped
from unmingle.training.scenes import Library
from unmingle.video.background.model import Model
from unmingle.video.background.regression import Fit
from unmingle.video.methods import MethodOptions, open_method
from unmingle.video.methods.network.features import Features

SHAPE = 96, 128
TRUTH = boxes(np.arange(24) * 4, top=30, side=28, shape=SHAPE)
FOOTAGE = film(TRUTH, landscape(shape=SHAPE), colour=(230, 150, 40), light=np.linspace(0.8, 1, 24))
SHOWN = slice(10, 10 + FRAMES)
AT_OFFSETS = 29  # The plane that reads each sample at an offset, which is not mirrored.


def described(background, mirror=False, exchange=False):
    """The inputs for changed frames and background. What random probes measure is kept."""
    across, colours = (slice(None, None, -1 if flag else 1) for flag in (mirror, exchange))
    model, frames = background.model, FOOTAGE[SHOWN]
    coefficients = model.coefficients(frames)
    noise = Features(background).noise(frames, coefficients)
    images, residuals, frames = (
        x[:, :, across, colours].copy() for x in (model.images, background.residuals, frames)
    )
    model = Model(Fit(images, model.fit.variance[..., across].copy()), model.levels)
    features = Features(
        Background(frames.shape[1:], frames.dtype, model, None, residuals=residuals)
    )
    return features(frames, coefficients, noise, features.whole)


@pytest.fixture(scope="module")
def background():
    return fit_background(FOOTAGE)


@pytest.mark.parametrize(
    ("place", "mirror", "exchange"),
    [(0, False, True), (1, True, True), (2, False, False), (3, True, False)],
)
def test_an_augmented_excerpt_is_that_of_the_changed_footage(background, place, mirror, exchange):
    excerpts = np.zeros(1, EXCERPT)
    put_excerpt(excerpts, 0, described(background), TRUTH[SHOWN].view(np.uint8))
    *batch, around, all_labels = Crops(excerpts, np.arange(1), 96, 0, "cpu").batch(range(4))
    own = slice(FRAMES * place, FRAMES * (place + 1))
    planes, cells, labels = (x[own].numpy().astype(float) for x in (*batch, all_labels))
    expected = described(background, mirror, exchange)

    assert (around[:, own] - own.start).tolist() == [[1, 0, 1, 2], [1, 2, 3, 2]]
    np.testing.assert_array_equal(labels, TRUTH[SHOWN][..., :: -1 if mirror else 1])
    errors = np.abs(planes - expected.planes)
    assert np.delete(errors, AT_OFFSETS, axis=1).max() <= 1
    assert errors[:, AT_OFFSETS].mean() <= (10 if mirror else 0.1)
    np.testing.assert_allclose(cells[:, :4], expected.cells[:, :4], rtol=1e-3, atol=1e-4)
    inside, rightwards = labels[1, ::4, ::4] > 0, -1 if mirror else 1
    flow, expected_flow = (x[1, 4:][:, inside].mean(axis=1) for x in (cells, expected.cells))
    np.testing.assert_allclose(flow, expected_flow, atol=1)
    assert rightwards * flow[0] < -0.5 < 0.5 < rightwards * flow[2]


def test_a_crop_has_its_planes_cells_and_labels_from_one_place():
    excerpts, marks = np.zeros(1, EXCERPT), np.random.default_rng(0).integers(100, size=(48, 64))
    excerpts["size"] = 192, 256
    for name, side in ("cells", 1), ("planes", 2), ("labels", 4):
        excerpts[name] = np.kron(marks, np.ones((side, side)))
    planes, cells, _, labels = Crops(excerpts, np.arange(1), 64, 0, "cpu").batch(range(6))
    assert labels.shape == (6 * FRAMES, 64, 96)
    np.testing.assert_array_equal(planes[:, 20, ::2, ::2], labels[:, ::4, ::4])
    np.testing.assert_array_equal(cells[:, 3], labels[:, ::4, ::4])
    assert len(labels.unique(dim=0)) == 6


def test_things_pasted_on_a_recording_are_where_their_labels_say():
    recording = Recording(open_clip(film(TRUTH & False, landscape(shape=SHAPE))))
    excerpts, teacher = np.zeros(12, EXCERPT), open_method("lowrank", MethodOptions())
    with ThreadPoolExecutor(1) as pool:
        take_excerpts(np.random.default_rng(0), recording, teacher, Library(), excerpts, pool)
    changes = np.abs(excerpts["cells"][:, :, :3]).mean(axis=2)
    labels = excerpts["labels"][..., 2::4, 2::4]
    assert np.median(changes[labels == FOREGROUND]) > 10 * np.median(changes[labels == BACKGROUND])
    assert np.mean(labels[changes > 0.2] == BACKGROUND) < 0.05
    assert np.mean(changes[labels == FOREGROUND] < 0.02) < 0.05


def test_regrouped_batches_have_three_sizes_and_keep_inputs_and_labels_together():
    excerpts, rng = np.zeros(4, EXCERPT), np.random.default_rng(0)
    marks = rng.integers(100, size=(4, 1, 48, 64)) + np.arange(FRAMES)[:, None, None]
    excerpts["cells"][:, :, 3], excerpts["size"] = marks, (192, 256)
    excerpts["planes"][:, :, 24] = marks.repeat(2, -1).repeat(2, -2)
    excerpts["labels"] = marks.repeat(4, -1).repeat(4, -2)
    crops, shapes = Regrouped(Crops(excerpts, np.arange(4), 96, 0, "cpu")), set()
    for first in range(12):
        planes, cells, (_, after), labels = (
            x.numpy() for x in crops.batch(range(first, first + 4))
        )
        np.testing.assert_array_equal(planes[:, 24], labels[:, ::2, ::2])
        np.testing.assert_array_equal(cells[:, 3], labels[:, ::4, ::4])
        assert (np.abs(cells[after, 3] - cells[:, 3]) == 1).all()
        shapes.add(labels.shape)
    assert shapes == {(4, 192, 256), (16, 96, 128), (64, 48, 64)}
