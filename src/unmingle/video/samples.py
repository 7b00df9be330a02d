"""Choose the frames that a background is fitted to: readable ones that show the scene."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.errors import InputError, TruncatedInputError
from unmingle.media import Clip, Picture
from unmingle.video.grid import Grid, brightness

SAMPLES = 80  # Frames that a background is fitted to.
REMOTE_SAMPLES = 16  # Of those, how many come from the whole of a longer recording.

# Shares of a frame that have exactly one brightness.
BLANK = 0.9  # Above this it is a leader, a title or a lost signal,
SCENIC = 0.5  # provided that the other frames are below this: a drawn scene may itself be flat.


@dataclass(frozen=True)
class Samples:
    images: list[NDArray[Any]]
    """On the working grid."""
    local: int
    """How many are of the stretch itself. They come first."""
    reread: Callable[[], Iterator[Picture]]
    """Gives the same frames at their full size."""


def take_samples(clip: Clip, span: range, whole: range, report: Callable[[int], None]) -> Samples:
    """Sample the stretch `span` of the frames `whole`, reporting how many have been read."""
    grid = Grid.working(clip.shape)
    remote = REMOTE_SAMPLES if span != whole else 0
    count = SAMPLES - remote

    def own() -> Iterator[Picture]:
        return clip.sample(span, count)

    def others() -> Iterator[Picture]:
        return clip.sample(whole, remote) if remote else iter(())

    def reduce(pictures: Iterator[Picture]) -> Iterator[NDArray[Any]]:
        for done, picture in enumerate(pictures, 1):
            yield grid.resample(picture.image)
            report(done)

    images = list(reduce(own()))
    if 2 * len(images) < min(count, len(span)):
        # Only damage leaves so few. Move the stretch back, to end where the good frames do.
        stop = _end_of_good(clip, span)
        span = range(max(whole.start, stop - len(span)), stop)
        images = list(reduce(own()))
    local = len(images)
    if local < 2:
        raise InputError(f"{clip.name}: too few readable frames to find a background")
    images += [grid.resample(picture.image) for picture in others()]

    kept = _showing_scene(images, local)
    return Samples(
        list(compress(images, kept)),
        int(kept[:local].sum()),
        lambda: compress(chain(own(), others()), kept),
    )


def _end_of_good(clip: Clip, span: range) -> int:
    stop = span.start
    with suppress(TruncatedInputError):
        for picture in clip.read(span):
            stop = picture.index + 1
    return stop


def _showing_scene(images: Sequence[NDArray[Any]], local: int) -> NDArray[np.bool_]:
    """False for blank frames, which repeat more exactly than any background and would become it."""
    flatness = np.array([_flatness(image) for image in images])
    shows = flatness < BLANK
    if shows[:local].sum() >= 2 and np.median(flatness[shows]) < SCENIC:
        return shows
    return np.ones_like(shows)


def _flatness(image: NDArray[Any]) -> float:
    stride = max(1, min(image.shape[:2]) // 32)
    values = brightness(image[::stride, ::stride])
    return float(np.mean(values == np.median(values)))
