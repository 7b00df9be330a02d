"""The scenes that the shipped weights are trained on."""

from dataclasses import replace

import pytest

pytest.importorskip("torch")

import numpy as np

from unmingle.metrics import BACKGROUND, FOREGROUND, UNSCORED
from unmingle.training.excerpts import EXCERPT
from unmingle.training.generated import generate
from unmingle.training.scenes import Library, Scene
from unmingle.training.scenes.actors import SHADOW, Cast
from unmingle.training.scenes.scene import GENRES

SHAPE = 96, 128


def filmed(genre, seed, shape=SHAPE):
    return Scene(np.random.default_rng(seed), shape, 40, Library(), genre).film([5, 20, 21, 35])


@pytest.mark.parametrize("genre", GENRES)
def test_a_scene_depends_on_its_seed_alone(genre):
    (frames, labels), again, other = (filmed(genre, seed) for seed in (0, 0, 1))
    assert frames.shape[:3] == labels.shape == (4, *SHAPE)
    assert frames.dtype in (np.uint8, np.uint16)
    third = UNSCORED if GENRES[genre].backlit else SHADOW  # What is backlit may be too faint.
    assert set(np.unique(labels)) <= {BACKGROUND, FOREGROUND, third}
    np.testing.assert_array_equal(frames, again[0])
    np.testing.assert_array_equal(labels, again[1])
    assert not np.array_equal(frames, other[0])


@pytest.mark.parametrize("genre", GENRES)
def test_labels_are_where_a_scene_differs_from_itself_without_its_things(genre, monkeypatch):
    kind = GENRES[genre].backlit or Cast
    things, rest, changed, cast = [], [], [], kind.__call__

    def absent(self, picture, t, heat):  # It draws the same random numbers.
        return picture.copy(), cast(self, picture, t, heat)[1]

    for seed in range(4):
        frames, labels = filmed(genre, seed)
        with monkeypatch.context() as patch:
            patch.setattr(kind, "__call__", absent)
            empty, _ = filmed(genre, seed)
        change = np.abs(frames - empty.astype(float)).reshape(*labels.shape, -1).mean(axis=3)
        change /= change.max() or 1
        things += change[labels == FOREGROUND].tolist()
        rest += change[labels == BACKGROUND].tolist()
        changed += labels[change > 0.5].tolist()  # A blurred thing ends at half height.
    assert np.mean(things) > 4 * np.mean(rest)
    assert changed.count(BACKGROUND) < 0.15 * len(changed)


def test_a_photograph_and_a_cut_out_are_used():
    rng = np.random.default_rng(0)
    library = Library(
        [rng.integers(256, size=(60, 80, 3), dtype=np.uint8)], [np.full((40, 20, 4), 255, np.uint8)]
    )
    for other in (
        replace(library, photographs=[255 - library.photographs[0]]),
        replace(library, cutouts=[np.tril(library.cutouts[0])]),
    ):
        scenes = (
            [Scene(np.random.default_rng(n), SHAPE, 40, x, "street") for x in (library, other)]
            for n in range(20)
        )
        assert any(not np.array_equal(a.film([5, 20])[0], b.film([5, 20])[0]) for a, b in scenes)


def test_the_excerpts_of_a_scene_stand_out_where_they_are_labelled():
    excerpts, again = np.zeros((2, 2), EXCERPT)
    for out in excerpts, again:
        generate(np.random.default_rng(1), Library(), out)
    assert excerpts.tobytes() == again.tobytes()
    sizes, labels = np.abs(excerpts["planes"][:, :, 0]), excerpts["labels"][..., ::2, ::2]
    assert sizes[labels == FOREGROUND].mean() > 2 * sizes[labels == BACKGROUND].mean()
