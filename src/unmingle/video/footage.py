"""Reading a recording on the working grid, and choosing the samples that a model is fitted to."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.errors import InputError, TruncatedInputError
from unmingle.media import Clip, Image, Picture
from unmingle.media.clip import Compressed, spread
from unmingle.video.camera.canvas import Canvas, Grids
from unmingle.video.camera.homography import Homography, footprint, scaling, translation
from unmingle.video.camera.signatures import ShotSignature, signature
from unmingle.video.defects import NO_DEFECTS, Defects, find_defects, may_have_defects
from unmingle.video.filters import brightness
from unmingle.video.grid import MOVING_FINENESS, Box, Grid, Mask

SAMPLES = 80  # Frames that a model is fitted to.
REMOTE_SAMPLES = 16  # Of those, how many come from the whole of a longer recording.
BRIEFEST_SHOT = 1.0  # Seconds that may pass between the frames that are looked at for cuts,
FEWEST_SKIPPED = 10  # or this many frames, so that a time-lapse is not read twice.
DEFECT_SAMPLES = 12  # Frames in all of which a pixel must be out of range, to be a defect.

# Shares of a frame that have exactly one brightness.
BLANK = 0.9  # Above this it is a leader, a title or a lost signal,
SCENIC = 0.5  # provided that the other frames are below this: a drawn scene may itself be flat.

Request = tuple[range, int]
"""The arguments of `Clip.sample`."""


@dataclass(frozen=True)
class Samples:
    """Frames of a shot, followed by a few remote ones from the rest of the recording."""

    images: list[NDArray[Any]]
    """On the working grid, or once they are aligned, on the model's."""
    indices: list[int]
    """Of the shot's own."""
    originals: Iterable[Image]
    """The same frames at their full size, which have this `shape` and `dtype`."""
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    grids: Grids
    transforms: Sequence[Homography | None] = ()
    """From the images to their frames, once they are aligned."""
    shaking: bool = False
    picture: Box | None = None
    captions: Mask | None = None
    """These two are their canvas's."""
    pair: Callable[[], Sequence[NDArray[Any]]] | None = None
    """Reads two frames that follow one another, which show how fast things move."""

    @property
    def own(self) -> list[NDArray[Any]]:
        return self.images[: len(self.indices)]

    @cached_property
    def known(self) -> Mask:
        """The pixels of the model's grid that some sample has seen."""
        return self.grids.model.pick(self.seen.max(axis=0))

    @cached_property
    def seen(self) -> Mask:
        """(N, h, w): the pixels of each aligned image's thumbnail that wholly show the scene."""
        frame, model = self.grids.frame, self.grids.model
        onto = model.thumbnail(frame)
        margin = round((model.width / onto.width - 1) / 2)
        inner = Grid(*(max(side - 2 * margin, 1) for side in (frame.height, frame.width)))
        inwards, enlarge = translation(-margin, -margin), scaling(onto, model)
        moves = (None if x is None else inwards @ x @ enlarge for x in self.transforms)
        clear = None if self.captions is None else ~inner.resample_mask(self.captions)
        return np.array([footprint(move, inner, onto, clear) for move in moves])


@dataclass(frozen=True)
class Prepared(Picture):
    """A picture with the forms in which it is separated."""

    filled: Image
    """Without its defects."""
    reduced: NDArray[Any]
    """That on the working grid."""


@dataclass(frozen=True)
class _Reread:
    """The images that a function reads, anew at each iteration."""

    read: Callable[[], Iterable[Picture]]
    kept: NDArray[np.bool_]
    defects: Defects

    def __iter__(self) -> Iterator[Image]:
        return (self.defects.fill(picture.image) for picture in compress(self.read(), self.kept))


@dataclass(frozen=True)
class Footage:
    """Some frames of a clip, seen on the working grid. Lost frames are passed over."""

    clip: Clip
    frames: range
    grid: Grid
    has_background: bool = False
    """Whether a saved one is given."""
    fineness: float = 1
    """That of the working grid, from which a moving camera's is derived."""

    @cached_property
    def defects(self) -> Defects:
        """They are filled in every picture that is read here."""
        # Ordinary video is known by its first frame, which is the cheapest to decode.
        if not all(may_have_defects(first.image) for first in self.clip.sample(range(1), 1)):
            return NO_DEFECTS
        found = find_defects(one.image for one in self.clip.sample(self.frames, DEFECT_SAMPLES))
        return found.not_objects() if self.has_background else found

    def prepare(self, picture: Picture) -> Prepared:
        filled = self.defects.fill(picture.image)
        return Prepared(
            picture.index, picture.time, picture.image, filled, self.grid.resample(filled)
        )

    def read(self, frames: range) -> Iterator[Picture]:
        return map(self._reduced, self._intact(frames))

    def sample(self, frames: range, count: int) -> Iterator[Picture]:
        return map(self._reduced, self.clip.sample(frames, count))

    def between(self, frames: range, sampled: Sequence[int]) -> Iterator[Picture]:
        """Frames that are cheap to read, wherever a shot could hide among the `sampled` ones."""
        clip, times = self.clip, self.clip.times[frames.start : frames.stop]
        interval = max(float(np.median(np.diff(times))), 1e-3)
        widest = max(int(BRIEFEST_SHOT / interval), FEWEST_SKIPPED)
        cheap = clip.fresh_frames(frames) if isinstance(clip, Compressed) else frames
        known, ordered = set(sampled), sorted({*cheap, *sampled})
        chosen = ordered[:1]
        for index, following in pairwise([*ordered[1:], math.inf]):
            if index in known or following - chosen[-1] > widest:
                chosen.append(int(index))
        requests = [(range(index, index + 1), 1) for index in chosen if index not in known]
        return map(self._reduced, _fetch(clip, requests))

    def latest(self, index: int) -> NDArray[Any]:
        """This frame; if it is lost, the last before it, or else the first after."""
        stop, reach = index + 1, 1
        while stop > self.frames.start:
            start = max(stop - reach, self.frames.start)
            if last := deque(self._intact(range(start, stop)), maxlen=1):
                return self._reduced(last[0]).image
            stop, reach = start, 4 * reach
        return next(self.read(range(index, self.frames.stop))).image

    def moving_grid(self, picture: Box | None) -> Grid:
        """The working grid of a moving camera, whose frames show the scene in this box."""
        full = Grid.of(picture) if picture else Grid(*self.clip.shape[:2])
        return Grid.working((full.height, full.width), MOVING_FINENESS * self.fineness)

    def read_moving(self, frames: range, picture: Box | None) -> Iterator[Picture]:
        grid = self.moving_grid(picture)
        return (
            replace(x, image=grid.resample(x.image))
            for x in self._cropped(self._intact(frames), picture)
        )

    def take_samples(self, frames: range, report: Callable[[int], None]) -> Samples:
        """Sample a chunk or a shot, and `report` how many of its frames have been read."""
        remote = [(self.frames, REMOTE_SAMPLES)] if frames != self.frames else []
        count = SAMPLES - REMOTE_SAMPLES * len(remote)
        requests, pictures = [(frames, count)], list[Picture]()
        for picture in self.sample(frames, count):
            pictures.append(picture)
            report(len(pictures))
        if 2 * len(pictures) < min(count, len(frames)) or len(pictures) < 2:  # There is damage.
            requests = [(range(index, index + 1), 1) for index in self._readable(frames, count)]
            pictures = list(map(self._reduced, _fetch(self.clip, requests)))
        self._check_enough(pictures)
        local, images = len(pictures), [picture.image for picture in pictures]
        images += [self._reduced(picture).image for picture in _fetch(self.clip, remote)]

        kept = showing_scene(images, local)
        if remote:
            shot = ShotSignature([signature(image) for image in compress(images[:local], kept)])
            kept[local:] &= np.array(
                [not shot.excludes(signature(x)) for x in images[local:]], bool
            )
        indices = [picture.index for picture in compress(pictures, kept)]
        first = next(compress(images, kept))
        return Samples(
            list(compress(images, kept)),
            indices,
            _Reread(partial(_fetch, self.clip, requests + remote), kept, self.defects),
            self.clip.shape,
            self.clip.dtype,
            Grids(Grid(*self.clip.shape[:2]), self.grid),
            pair=lambda: (first, self.latest(indices[0] + 1)),
        )

    def take_canvas_samples(self, canvas: Canvas) -> Samples:
        """They are on the canvas's own working grid."""
        chosen, box = set(canvas.choose(SAMPLES)), canvas.picture

        def read() -> Iterator[Picture]:  # So many seeks would decode most frames many times.
            return self._cropped((x for x in self._intact(canvas.frames) if x.index in chosen), box)

        pictures = [replace(x, image=canvas.frame.resample(x.image)) for x in read()]
        self._check_enough(pictures)
        images = [picture.image for picture in pictures]
        kept = showing_scene(images, len(images))
        return Samples(
            list(compress(images, kept)),
            [picture.index for picture in compress(pictures, kept)],
            _Reread(read, kept, NO_DEFECTS),
            self.clip.shape,
            self.clip.dtype,
            Grids(Grid.of(box) if box else Grid(*self.clip.shape[:2]), canvas.frame),
            picture=box,
            captions=canvas.captions,
        )

    def _cropped(self, pictures: Iterable[Picture], box: Box | None) -> Iterator[Picture]:
        return (replace(x, image=self.defects.fill(x.image)[box or ...]) for x in pictures)

    def _check_enough(self, pictures: Sequence[Picture]) -> None:
        if len(pictures) < 2:
            raise InputError(f"{self.clip.name}: too few readable frames to find a background")

    def _readable(self, frames: range, count: int) -> list[int]:
        """Up to `count` intact frames from among these, and if they are few, from around them."""
        found, enough = list[int](), max(min(count, len(frames)) // 2, 2)
        parts = [frames]
        while any(parts) and len(found) < enough:
            found += [picture.index for part in parts for picture in self._intact(part)]
            start = max(frames.start - len(frames), self.frames.start)
            stop = min(frames.stop + len(frames), self.frames.stop)
            parts, frames = (
                [range(start, frames.start), range(frames.stop, stop)],
                range(start, stop),
            )
        found.sort()
        return [found[place] for place in spread(range(len(found)), count)]

    def _intact(self, frames: range) -> Iterator[Picture]:
        with suppress(TruncatedInputError):
            yield from self.clip.read(frames) if frames else ()

    def _reduced(self, picture: Picture) -> Picture:
        return replace(picture, image=self.prepare(picture).reduced)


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


def _fetch(clip: Clip, requests: Sequence[Request]) -> Iterator[Picture]:
    return (picture for request in requests for picture in clip.sample(*request))
