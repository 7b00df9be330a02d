"""Choose the frames that a background is fitted to: readable ones that show the scene."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.errors import InputError, TruncatedInputError
from unmingle.media import Clip, Picture
from unmingle.video.grid import Grid, brightness
from unmingle.video.sketch import View, sketch

SAMPLES = 80  # Frames that a background is fitted to.
REMOTE_SAMPLES = 16  # Of those, how many come from the whole of a longer recording.

# Shares of a frame that have exactly one brightness.
BLANK = 0.9  # Above this it is a leader, a title or a lost signal,
SCENIC = 0.5  # provided that the other frames are below this: a drawn scene may itself be flat.


@dataclass(frozen=True)
class Samples:
    images: list[NDArray[Any]]
    """On the working grid."""
    indices: list[int]
    """Of those that are of the stretch itself. They come first."""
    reread: Callable[[], Iterator[Picture]]
    """Gives the same frames at their full size."""


@dataclass(frozen=True)
class Footage:
    """Some frames of a clip, seen on the working grid."""

    clip: Clip
    frames: range
    grid: Grid

    def read(self, frames: range) -> Iterator[NDArray[Any]]:
        """Those of these frames that can be read."""
        with suppress(TruncatedInputError):
            for picture in self.clip.read(frames) if frames else ():
                yield self.grid.resample(picture.image)

    def sample(self, span: range, count: int) -> Iterator[NDArray[Any]]:
        return (self.grid.resample(picture.image) for picture in self.clip.sample(span, count))

    def take_samples(self, span: range, report: Callable[[int], None]) -> Samples:
        """Sample a stretch, reporting how many have been read. The rest may add a few more."""
        remote = REMOTE_SAMPLES if span != self.frames else 0
        count = SAMPLES - remote

        def own() -> Iterator[Picture]:
            return self.clip.sample(span, count)

        def others() -> Iterator[Picture]:
            return self.clip.sample(self.frames, remote) if remote else iter(())

        def reduce(pictures: Iterator[Picture]) -> Iterator[Picture]:
            for done, picture in enumerate(pictures, 1):
                yield replace(picture, image=self.grid.resample(picture.image))
                report(done)

        pictures = list(reduce(own()))
        if 2 * len(pictures) < min(count, len(span)) or len(pictures) < 2:
            # Only damage leaves so few. Move the stretch back, to end where the good frames do.
            stop = span.start + sum(1 for _ in self.read(span))
            span = range(max(self.frames.start, stop - max(len(span), 2)), stop)
            pictures = list(reduce(own()))
        if len(pictures) < 2:
            raise InputError(f"{self.clip.name}: too few readable frames to find a background")
        local, images = len(pictures), [picture.image for picture in pictures]
        images += [self.grid.resample(picture.image) for picture in others()]

        kept = showing_scene(images, local)
        if remote:
            view = View([sketch(image) for image in compress(images[:local], kept)])
            kept[local:] &= np.array([not view.excludes(sketch(x)) for x in images[local:]], bool)
        return Samples(
            list(compress(images, kept)),
            [picture.index for picture in compress(pictures, kept)],
            lambda: compress(chain(own(), others()), kept),
        )


def showing_scene(images: Sequence[NDArray[Any]], local: int) -> NDArray[np.bool_]:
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
