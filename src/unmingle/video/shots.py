"""Finding the shots of a chunk, and fitting a model to each.

Both depend only on the recording, so they give the same wherever and whenever they are done.
"""

import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import compress, pairwise
from threading import Lock
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import release_memory
from unmingle.progress import Progress
from unmingle.video.background import Background
from unmingle.video.camera.cuts import camera_moves, find_cuts
from unmingle.video.camera.signatures import ShotSignature, signature
from unmingle.video.camera.stabilisation import (
    PROBES,
    AnyStabiliser,
    Stabiliser,
    is_shaking,
    stabiliser_on,
)
from unmingle.video.findings import Finding
from unmingle.video.footage import SAMPLES, Footage, Samples, showing_scene
from unmingle.video.grid import Floats
from unmingle.video.methods import Method
from unmingle.video.plan import Plan, fade_weights, overlap

ENDLESS = range(sys.maxsize)


@dataclass(frozen=True, eq=False)
class Shot:
    """Frames without a cut, and what has been fitted to them."""

    frames: range
    model: Any
    """What the method's `fit` gave."""
    stabiliser: AnyStabiliser
    findings: tuple[Finding, ...] = ()
    sampled: Sequence[int] = ()
    """The frames that it was fitted to here, none of which is blank."""

    @classmethod
    def of(cls, frames: range, background: Background, findings: Sequence[Finding] = ()) -> Self:
        stabiliser = stabiliser_on(background.model.plate, shaking=background.shaking)
        return cls(frames, background, stabiliser, tuple(findings))


class Store(Protocol):
    """Shots that were fitted elsewhere, such as by another worker."""

    def shots(self, chunk: range) -> Sequence[range]:
        """The frames of each of a chunk's shots; none if the chunk is not here."""

    def load(self, chunk: range, frames: range) -> Shot: ...


@dataclass(frozen=True)
class Share:
    """A shot's part in a window. The weights of a frame's shares sum to 1."""

    shot: Shot
    weights: Floats
    after_cut: bool


def find_shots(footage: Footage, chunk: range, samples: Samples) -> list[range]:
    others = footage.between(chunk, samples.indices)
    cuts = find_cuts(chunk, samples.indices, samples.own, others, footage.read)
    bounds = [chunk.start, *(cut for cut in cuts if cut in chunk[1:]), chunk.stop]
    return [range(*ends) for ends in pairwise(bounds)]


def fit_shot(
    footage: Footage, frames: range, samples: Samples, method: Method, pool: Executor
) -> Shot:
    aligned = samples.aligned(pool)
    model = method.fit(aligned, pool)
    if method.fits_background:
        reference = model.model.plate
    else:
        reference = np.median(aligned.own[:: max(1, len(aligned.own) // PROBES)], axis=0)
    findings = []
    if camera_moves(samples.indices, samples.own, reference, footage.read):
        start, end = footage.clip.times[[frames[0], frames[-1]]]
        message = (
            f"{footage.clip.name}: the camera pans or zooms between {start:.1f} s and {end:.1f} s,"
            " so the masks there cannot be trusted"
        )
        findings.append(Finding("camera moves", message))
    stabiliser = stabiliser_on(reference, shaking=aligned.shaking)
    return Shot(frames, model, stabiliser, tuple(findings), samples.indices)


def fit_images(
    images: Sequence[NDArray[Any]],
    method: Method,
    pool: Executor,
    remote: Sequence[NDArray[Any]] = (),
) -> Shot:
    """A shot without end, from samples on the working grid that are already in memory."""
    images = list(compress(images, showing_scene(images, len(images))))
    samples = Samples(
        [*images, *remote], list(range(len(images))), (), images[0].shape, images[0].dtype
    )
    return Shot.of(ENDLESS, method.fit(samples.aligned(pool), pool))


def adopt(name: str, frames: range, background: Background, probes: Sequence[NDArray[Any]]) -> Shot:
    """A shot with the background of another recording, whose camera may have been nudged since."""
    plate = background.model.plate
    stabiliser, known = Stabiliser(plate), ShotSignature([signature(plate)])
    transforms = list(map(stabiliser.register, probes))
    unregistered = (x for x, transform in zip(probes, transforms, strict=True) if transform is None)
    findings = []
    if known.is_cut_to([one for one in map(signature, unregistered) if known.excludes(one)]):
        message = f"{name}: does not seem to show the view of the background throughout"
        findings.append(Finding("other view", message))
    if probes and is_shaking(transforms, plate.shape):
        return Shot(frames, background, stabiliser, tuple(findings))
    return Shot.of(frames, background, findings)


class Shots:
    """Fits shots when they are first needed and forgets them when they are passed.

    So memory does not grow with a recording's length. With a `given` background there is one shot.
    """

    def __init__(
        self,
        footage: Footage,
        plan: Plan,
        method: Method,
        given: Background | None,
        progress: Progress,
    ) -> None:
        self._footage, self._method, self._given, self._progress = footage, method, given, progress
        self._chunks = (plan.frames,) if given else plan.chunks
        self._bounds: dict[range, Sequence[range]] = {plan.frames: self._chunks} if given else {}
        self._fitted: dict[range, Shot] = {}
        self._first: Shot | None = None
        self._begun, self._lock = False, Lock()

    def first(self, pool: Executor, store: Store | None) -> Shot:
        """The shot of the first frame, which is kept for good."""
        if self._first is None:
            self.shares(self._footage.frames[:1], pool, store)
        assert self._first
        return self._first

    def shares(self, indices: Sequence[int], pool: Executor, store: Store | None) -> list[Share]:
        """The shots that these frames lie in: one, or two where chunks overlap or at a cut."""
        found, frames = [], range(indices[0], indices[-1] + 1)
        with self._lock:  # Several iterations may be going on, on different threads.
            self._fitted = {key: s for key, s in self._fitted.items() if overlap(key, frames)}
            for chunk in (chunk for chunk in self._chunks if overlap(chunk, frames)):
                for shot in self._divide(chunk, pool, store):
                    if overlap(shot, frames):
                        fitted = self._fitted.get(shot) or self._get(chunk, shot, pool, store)
                        weights = fade_weights(chunk, shot, indices)
                        found.append((fitted, weights, shot.start != chunk.start))
            self._begun = True
        total = sum(weights for _, weights, _ in found)
        return [Share(shot, (each / total).astype(np.float32), cut) for shot, each, cut in found]

    def fit_chunk(self, chunk: range, pool: Executor) -> Iterator[Shot]:
        """All the shots of a chunk, one at a time and without keeping them."""
        samples = self._sample(chunk)
        for frames in find_shots(self._footage, chunk, samples):
            yield self._fit(frames, pool, samples if frames == chunk else None)

    def _divide(self, chunk: range, pool: Executor, store: Store | None) -> Sequence[range]:
        if chunk not in self._bounds:
            if not (bounds := store.shots(chunk) if store else ()):
                bounds = find_shots(self._footage, chunk, samples := self._sample(chunk))
                if len(bounds) == 1:  # The same samples serve for its fit.
                    self._keep(self._fit(chunk, pool, samples))
            self._bounds[chunk] = bounds
        return self._bounds[chunk]

    def _get(self, chunk: range, frames: range, pool: Executor, store: Store | None) -> Shot:
        if self._given:
            probes = [picture.image for picture in self._footage.sample(frames, PROBES)]
            shot = adopt(self._footage.clip.name, frames, self._given, probes)
        elif store and store.shots(chunk):
            shot = store.load(chunk, frames)
        else:
            shot = self._fit(frames, pool)
        return self._keep(shot)

    def _fit(self, frames: range, pool: Executor, samples: Samples | None = None) -> Shot:
        return fit_shot(self._footage, frames, samples or self._sample(frames), self._method, pool)

    def _sample(self, frames: range) -> Samples:
        release_memory()
        return self._footage.take_samples(frames, self._report)

    def _keep(self, shot: Shot) -> Shot:
        self._fitted[shot.frames] = shot
        if shot.frames.start == self._footage.frames.start:
            self._first = self._first or shot
        self._report(2 * SAMPLES)
        return shot

    def _report(self, done: int) -> None:
        if not self._begun:  # Later fits happen in the course of separating.
            self._progress("Planning", done, 2 * SAMPLES)
