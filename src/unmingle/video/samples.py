"""Choose the frames that a background is fitted to: readable ones that show the scene."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, compress, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.errors import InputError, TruncatedInputError
from unmingle.media import Clip, Picture
from unmingle.media.clip import spread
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

    def read(self, frames: range) -> Iterator[Picture]:
        """Those of these frames that can be read."""
        return map(self._reduced, self._sound(frames))

    def latest(self, index: int) -> NDArray[Any]:
        """This frame; if it is lost, the last before it, or else the first after."""
        stop, reach = index + 1, 1
        while stop > self.frames.start:
            start = max(stop - reach, self.frames.start)
            if last := deque(self._sound(range(start, stop)), maxlen=1):
                return self._reduced(last[0]).image
            stop, reach = start, 4 * reach
        return next(self.read(range(index, self.frames.stop))).image

    def sample(self, span: range, count: int) -> Iterator[NDArray[Any]]:
        pictures = self.clip.sample(span, count)
        first = list(islice(pictures, 1))
        pictures = chain(first, pictures) if first else self._fetch(self._readable(span, count))
        return (self._reduced(picture).image for picture in pictures)

    def take_samples(self, span: range, report: Callable[[int], None]) -> Samples:
        """Sample a stretch, reporting how many have been read. The rest may add a few more."""
        remote = REMOTE_SAMPLES if span != self.frames else 0
        count = SAMPLES - remote

        chosen: list[int] = []

        def own() -> Iterator[Picture]:
            return self._fetch(chosen) if chosen else self.clip.sample(span, count)

        def others() -> Iterator[Picture]:
            return self.clip.sample(self.frames, remote) if remote else iter(())

        def reduce(pictures: Iterator[Picture]) -> Iterator[Picture]:
            for done, picture in enumerate(pictures, 1):
                yield self._reduced(picture)
                report(done)

        pictures = list(reduce(own()))
        if 2 * len(pictures) < min(count, len(span)) or len(pictures) < 2:
            chosen += self._readable(span, count)  # Only damage leaves so few.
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

    def _readable(self, span: range, count: int) -> list[int]:
        """Up to `count` frames that are sound: of the span, and if it has few, from around it."""
        found, enough = list[int](), max(min(count, len(span)) // 2, 2)
        parts = [span]
        while any(parts):
            found += [picture.index for part in parts for picture in self._sound(part)]
            if len(found) >= enough:
                break
            start = max(span.start - len(span), self.frames.start)
            stop = min(span.stop + len(span), self.frames.stop)
            parts, span = [range(start, span.start), range(span.stop, stop)], range(start, stop)
        found.sort()
        return [found[place] for place in spread(range(len(found)), count)]

    def _fetch(self, indices: Sequence[int]) -> Iterator[Picture]:
        return (picture for index in indices for picture in self._sound(range(index, index + 1)))

    def _sound(self, frames: range) -> Iterator[Picture]:
        with suppress(TruncatedInputError):
            yield from self.clip.read(frames) if frames else ()

    def _reduced(self, picture: Picture) -> Picture:
        return replace(picture, image=self.grid.resample(picture.image))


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
