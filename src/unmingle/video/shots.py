"""Finding the shots of a chunk, and fitting a model to each.

Both depend only on the recording, so they give the same wherever and whenever they are done.
"""

import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from itertools import compress
from threading import Lock
from typing import Any, Protocol, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import release_memory
from unmingle.media import Image
from unmingle.progress import Progress
from unmingle.video.alignment import on_canvas, steadied
from unmingle.video.background import Background
from unmingle.video.background.background import Panorama
from unmingle.video.background.model import BLOCK, Model
from unmingle.video.background.regression import Fit
from unmingle.video.camera.canvas import Canvas, Grids, box_seen, out_of
from unmingle.video.camera.homography import Homography, warp
from unmingle.video.camera.motion import PROBES, Motion
from unmingle.video.camera.signatures import ShotSignature, signature
from unmingle.video.camera.stabilisation import (
    MovingStabiliser,
    Stabiliser,
    is_shaking,
    stabiliser_on,
)
from unmingle.video.findings import Finding, other_view, untrusted
from unmingle.video.footage import SAMPLES, Footage, Prepared, Samples, showing_scene
from unmingle.video.grid import Box, Floats, Grid
from unmingle.video.levels import Levels
from unmingle.video.methods import Method
from unmingle.video.methods.motion.finder import MotionFinder, Movers
from unmingle.video.plan import Plan, fade_weights, overlap
from unmingle.video.records import Window
from unmingle.video.survey import Camera, Span, survey

ENDLESS = range(sys.maxsize)
# Misfits. Above the first there is parallax, and the motion network helps a method that takes it.
PARALLAX, MISFIT = 0.27, 0.5  # Above the second, the masks of any other cannot be trusted.
STEP = 2 * BLOCK  # Pixels to which a window's box is rounded, so that the next may have the same.


@dataclass(frozen=True, eq=False)
class Shot:
    """Frames without a cut, or those of them that one canvas holds, and what has been fitted."""

    frames: range
    model: Any
    """What the method's `fit` gave."""
    scene: Background
    """The model if that is a background. Otherwise it only holds the median of some samples."""
    stabiliser: Stabiliser
    findings: tuple[Finding, ...] = ()
    cut: bool = False
    """Whether it follows one."""
    canvas: Canvas | None = None
    misfit: float = 0
    """How badly the canvas explains its frames, from 0 to 1: in the median sample, the share of the
    corners of the samples' mosaic that are not where the homography puts them. Without a canvas,
    it is `Motion.misfit`."""
    sampled: Sequence[int] = ()
    """The frames that it was fitted to here, none of which is blank."""
    _parts: dict[tuple[Grid, int, int], Background] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, frames: range, background: Background, canvas: Canvas | None = None) -> Self:
        return cls(frames, background, background, _stabiliser(background, canvas), canvas=canvas)

    def window(self, pictures: Sequence[Prepared], own: slice = np.s_[:]) -> tuple[Window, Any]:
        """Register consecutive frames. Gives the model for them too."""
        scene, grid, stabiliser = self.scene, self.scene.grids.frame, self.stabiliser
        if not isinstance(stabiliser, MovingStabiliser):
            window = Window.register([one.reduced for one in pictures], grid, stabiliser, own)
            originals = [one.filled for one in pictures]
            return replace(window.fill(scene.model), originals=originals), self.model
        frames = [one.filled[scene.picture or ...] for one in pictures]
        reduced = list(map(grid.resample, frames))
        transforms = stabiliser.register_all(reduced, [one.index for one in pictures])
        box = np.s_[0 : scene.grid.height, 0 : scene.grid.width]
        if self.model is scene:
            box = box_seen(transforms, grid, scene.grid, STEP)
            scene = self._part(box)
        onto, offset = Grid.of(box), out_of(box)
        transforms = [transform @ offset for transform in transforms]
        images = np.array([
            warp(image, transform, onto, back=True, interpolation=cv2.INTER_CUBIC)
            for image, transform in zip(reduced, transforms, strict=True)
        ])  # fmt: skip
        window = Window(frames, images, transforms, range(len(frames))[own], grid, box)
        assert scene.panorama
        window.fill(scene.model, scene.panorama.known)
        return window, scene if self.model is self.scene else self.model

    def register(self, frame: Image, index: int) -> Homography | None:
        """From the scene to one full-size frame."""
        image = self.scene.grids.frame.resample(frame[self.scene.picture or ...])
        return self.stabiliser.register_all([image], [index])[0]

    def _part(self, box: Box) -> Background:
        """The last is kept, with whatever the method has prepared for it."""
        key = Grid.of(box), box[0].start, box[1].start
        if not (part := self._parts.get(key)):
            self._parts.clear()
            part = self._parts[key] = self.scene.part(box)
        return part


def _stabiliser(scene: Background, canvas: Canvas | None) -> Stabiliser:
    if scene.panorama:
        return MovingStabiliser(scene.model.plate, scene.panorama.known, scene.grids.frame, canvas)
    return stabiliser_on(scene.model.plate, shaking=scene.shaking)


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
    movers: Movers | None = None
    """What the optical flow shows, if the shot has parallax."""

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.shot.findings + (self.movers.findings if self.movers else ())


def fit_shot(
    footage: Footage, span: Span, samples: Samples, method: Method, pool: Executor
) -> Shot:
    findings = span.findings
    if span.canvas:
        samples, misfit = on_canvas(samples, span.canvas, pool)
    else:
        motion = span.motion or Motion(samples.indices, samples.own)
        samples, misfit = steadied(samples, motion.stabiliser(), pool), motion.misfit
    model = method.fit(samples, pool)
    scene = model if method.fits_background else _median_of(samples)
    if span.canvas and scene.model.sources:  # A specimen is flat, however few corners it has.
        misfit = 0
    if span.canvas and misfit > MISFIT and not method.takes_motion:
        cause = "one panorama does not explain what the moving camera sees"
        findings += (untrusted(footage.clip, span.frames, cause),)
    stabiliser = _stabiliser(scene, span.canvas)
    return Shot(
        span.frames,
        model,
        scene,
        stabiliser,
        findings,
        span.cut,
        span.canvas,
        misfit,
        samples.indices,
    )


def _median_of(samples: Samples) -> Background:
    levels = Levels.measure(samples.own)
    plate = levels.of(np.median(samples.own[:: max(1, len(samples.own) // PROBES)], axis=0))
    model = Model(Fit(plate[None], np.zeros((2, *plate.shape[:2]), np.float32)), levels)
    panorama = Panorama.of(samples)
    return Background(
        samples.shape, samples.dtype, model, None, shaking=samples.shaking, panorama=panorama
    )


def fit_images(
    images: Sequence[NDArray[Any]],
    method: Method,
    pool: Executor,
    remote: Sequence[NDArray[Any]] = (),
    pair: Sequence[NDArray[Any]] = (),
) -> Shot:
    """A shot without end, from samples on the working grid that are already in memory."""
    images = list(compress(images, showing_scene(images, len(images))))
    first, indices = images[0], list(range(len(images)))
    grid = Grid(*first.shape[:2])
    samples = Samples([*images, *remote], indices, (), first.shape, first.dtype, Grids(grid, grid))
    samples = replace(samples, pair=(lambda: pair) if pair else None)
    aligned = steadied(samples, Motion(indices, images).stabiliser(), pool)
    return Shot.of(ENDLESS, method.fit(aligned, pool))


def adopt(name: str, frames: range, background: Background, probes: Sequence[NDArray[Any]]) -> Shot:
    """A shot with the background of another recording, whose camera may have been nudged since."""
    if background.panorama:  # Each frame is looked for in it.
        return Shot.of(frames, background)
    plate = background.model.plate
    stabiliser, known = Stabiliser(plate), ShotSignature([signature(plate)])
    transforms = list(map(stabiliser.register, probes))
    unregistered = (x for x, transform in zip(probes, transforms, strict=True) if transform is None)
    strays = known.is_cut_to([one for one in map(signature, unregistered) if known.excludes(one)])
    findings = (other_view(name),) if strays else ()
    if probes and is_shaking(transforms, background.grid):
        return Shot(frames, background, background, stabiliser, findings)
    return replace(Shot.of(frames, background), findings=findings)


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
        camera: Camera,
        progress: Progress,
    ) -> None:
        self._footage, self._method, self._given, self._progress = footage, method, given, progress
        self._chunks, self._camera = (plan.frames,) if given else plan.chunks, camera
        self._spans: dict[range, dict[range, Span]] = {}
        self._fitted: dict[tuple[range, range], Shot] = {}
        self._first: Shot | None = None
        self._first_is_due = True
        self._find_movers, self._begun, self._lock = MotionFinder(footage), False, Lock()

    def first(self, pool: Executor, store: Store | None) -> Shot:
        """The shot of the first frame. Until it has been asked for, it is not forgotten."""
        first = self._first or self.shares(self._footage.frames[:1], pool, store)[0].shot
        self._first, self._first_is_due = None, False
        return first

    def after_first(self, pool: Executor, store: Store | None) -> Iterator[Shot]:
        """The other shots of the first chunk, each fitted when it is asked for."""
        chunk = self._chunks[0]
        with self._lock:
            later = list(self._divide(chunk, pool, store))[1:]
        for frames in later:
            with self._lock:
                shot = self._get(chunk, frames, pool, store)
            yield shot

    def shares(self, indices: Sequence[int], pool: Executor, store: Store | None) -> list[Share]:
        """The shots that these frames lie in: one, or two where chunks overlap or at a cut."""
        found, frames = [], range(indices[0], indices[-1] + 1)
        with self._lock:  # Several iterations may be going on, on different threads.
            self._spans = {key: x for key, x in self._spans.items() if overlap(key, frames)}
            self._fitted = {key: x for key, x in self._fitted.items() if overlap(x.frames, frames)}
            for chunk in (chunk for chunk in self._chunks if overlap(chunk, frames)):
                for own in self._divide(chunk, pool, store):
                    if overlap(own, frames):
                        shot = self._fitted.get((chunk, own)) or self._get(chunk, own, pool, store)
                        weights = fade_weights(chunk, own, indices)
                        found.append((shot, weights, self._movers(shot, frames, pool)))
            self._begun = True
        total = sum(weights for _, weights, _ in found)
        return [Share(shot, (x / total).astype(np.float32), movers) for shot, x, movers in found]

    def fit_chunk(self, chunk: range, pool: Executor) -> Iterator[Shot]:
        """All the shots of a chunk, one at a time and without keeping them."""
        samples = self._sample(chunk)
        for span in survey(self._footage, chunk, samples, self._camera):
            yield self._fit(span, pool, samples if span.frames == chunk else None)

    def _movers(self, shot: Shot, frames: range, pool: Executor) -> Movers | None:
        if shot.canvas and shot.misfit > PARALLAX and self._method.takes_motion:
            return self._find_movers(frames, shot.frames, shot.canvas, pool)
        return None

    def _divide(self, chunk: range, pool: Executor, store: Store | None) -> Iterable[range]:
        if self._given:
            return self._chunks
        if chunk not in self._spans and store and (stored := store.shots(chunk)):
            return stored
        if chunk not in self._spans:
            spans = survey(self._footage, chunk, samples := self._sample(chunk), self._camera)
            self._spans[chunk] = {
                x.frames: replace(x, motion=None) for x in spans
            }  # Without samples.
            if len(spans) == 1:  # The same samples serve for its fit.
                self._keep(chunk, self._fit(spans[0], pool, samples))
        return self._spans[chunk]

    def _get(self, chunk: range, frames: range, pool: Executor, store: Store | None) -> Shot:
        if self._given:
            probes = [picture.image for picture in self._footage.sample(frames, PROBES)]
            shot = adopt(self._footage.clip.name, frames, self._given, probes)
        elif store and store.shots(chunk):
            shot = store.load(chunk, frames)
        else:
            self._divide(chunk, pool, None)
            shot = self._fit(self._spans[chunk][frames], pool)
        return self._keep(chunk, shot)

    def _fit(self, span: Span, pool: Executor, samples: Samples | None = None) -> Shot:
        if span.canvas:
            samples = self._footage.take_canvas_samples(span.canvas)
        samples = samples or self._sample(span.frames)
        return fit_shot(self._footage, span, samples, self._method, pool)

    def _sample(self, frames: range) -> Samples:
        release_memory()
        return self._footage.take_samples(frames, self._report)

    def _keep(self, chunk: range, shot: Shot) -> Shot:
        self._fitted[chunk, shot.frames] = shot
        if self._first_is_due and shot.frames.start == self._footage.frames.start:
            self._first = self._first or shot
        self._report(2 * SAMPLES)
        return shot

    def _report(self, done: int) -> None:
        if not self._begun:  # Later fits happen in the course of separating.
            self._progress("Planning", done, 2 * SAMPLES)
