"""The stages of separating a recording, joined and run on threads::

plan ─► shots ─► register ─► method ─► segment ─► Frame
Plan    Shot     Window      Estimate  mask
"""

from bisect import bisect_left
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import ordered_map, read_ahead
from unmingle.errors import InputError, TruncatedInputError
from unmingle.media import Image, Picture
from unmingle.media.damage import damage_error, losses_within
from unmingle.progress import Progress, silent
from unmingle.video.background import Background
from unmingle.video.camera.bars import with_bars
from unmingle.video.camera.canvas import out_of
from unmingle.video.camera.homography import Homography, rescale, step_back
from unmingle.video.camera.stabilisation import StillStabiliser, is_placed
from unmingle.video.findings import Finding, flooding, is_flooded, other_view
from unmingle.video.footage import Footage, Prepared
from unmingle.video.frame import Frame, Layer
from unmingle.video.grid import Grid
from unmingle.video.masks.absorption import Absorption, RecordedSnapshots, absorbed_objects
from unmingle.video.masks.segmenter import MaskConfig, Segmenter
from unmingle.video.methods import Method
from unmingle.video.panorama import stitch
from unmingle.video.plan import Plan
from unmingle.video.records import Estimate, Window
from unmingle.video.regions import Regions
from unmingle.video.shots import ENDLESS, Share, Shot, Shots, Store
from unmingle.video.survey import Camera
from unmingle.video.windows import consecutive, windows


@dataclass(frozen=True)
class Opening:
    """The plate of the first frame's background."""

    plate: Image
    transform: Homography
    """To it, from the first frame."""
    findings: Sequence[Finding]


@dataclass(frozen=True)
class Call:
    """The pictures of one call of the method."""

    pictures: list[Prepared]
    wanted: list[int]
    """The places of those whose frames are to be given."""
    before: Prepared | None
    """The one that precedes them."""


@dataclass(frozen=True)
class Split:
    """One shot's split of those frames of a window that it has, from `offset` on."""

    share: Share
    offset: int
    window: Window
    estimate: Estimate

    @property
    def whole(self) -> Background:
        """The estimate's background may be only the window's box of this."""
        shot = self.share.shot
        return shot.scene if shot.model is shot.scene else self.estimate.background

    def layer(self, place: int) -> Layer:
        """The background of the frame at this place of the whole window."""
        estimate, t = self.estimate, place - self.offset
        return Layer(
            self.whole,
            estimate.coefficients[t],
            self.window.transforms[t],
            float(self.share.weights[place]),
            None if estimate.local is None else estimate.local[t].copy(),
            self.window.box,
            self.share.shot.scene.picture,
        )


class Separation:
    """The frames of a recording, separated as they are iterated over.

    `separate_video` makes one. Iterating gives a `Frame` for each frame, and `len` their number.

    Attributes
    ----------
    frames : range
        The numbers of the frames in the source.
    """

    def __init__(
        self,
        footage: Footage,
        method: Method,
        config: MaskConfig,
        *,
        regions: Regions | None = None,
        background: Background | None = None,
        camera: Camera = "auto",
        absorb_after: float | None = None,
        threads: int = 1,
        progress: Progress = silent,
    ) -> None:
        self.clip, self.frames, full = footage.clip, footage.frames, Grid(*footage.clip.shape[:2])
        window = method.window(full.pixels, len(self.frames))
        self.plan = Plan.of(self.frames, window, method.context)
        self.pixel_aspect = footage.clip.pixel_aspect
        self.segmenter, self._config = Segmenter(full, footage.grid, config), config
        self._segmenters = WeakKeyDictionary[Shot, Segmenter]()
        self.regions = regions or Regions()
        self.can_fit_ahead = method.fits_background and background is None
        """Whether `fit_chunk` gives backgrounds that are worth putting in a store."""
        self._shots = Shots(footage, self.plan, method, background, camera, progress)
        snapshots = RecordedSnapshots(footage, absorb_after) if absorb_after else None
        self._absorption = Absorption(snapshots) if snapshots else None
        self._footage, self._method, self._threads = footage, method, threads
        self._progress, self._warned = progress, set[Finding]()
        self._latest: tuple[object, Split] | None = None

    def __len__(self) -> int:
        return len(self.frames)

    def __iter__(self) -> Iterator[Frame]:
        flooded = 0
        with closing(self.part(self.frames)) as frames:
            for frame in frames:
                flooded += is_flooded(frame.mask)
                yield frame
        if finding := flooding(self.clip.name, flooded, len(self)):
            finding.warn()

    @property
    def plate(self) -> Image:
        """The empty scene at the start of the recording, in the shape and dtype of a frame.

        That of a moving camera is a panorama, which is larger, and 0 where it never pointed.
        """
        return self._opening.plate

    @property
    def plate_transform(self) -> NDArray[np.floating[Any]]:
        """The 3 × 3 homography that takes a point (x, y, 1) of the first frame to the `plate`."""
        return self._opening.transform

    @cached_property
    def _opening(self) -> Opening:
        opening = self.opening()
        self._warn(opening.findings)
        return opening

    def part(self, frames: range) -> Generator[Frame]:
        """Yield a range of `frames`, by their numbers, exactly as a full iteration gives them."""
        with closing(self.stream(frames)) as stream:
            for frame in stream:
                self._warn(frame.findings)
                yield frame

    def opening(self, store: Store | None = None) -> Opening:
        with ThreadPoolExecutor(self._threads) as pool:
            shot = self._shots.first(pool, store)
            if shot.canvas:
                shots = chain([shot], self._shots.after_first(pool, store))
                return Opening(*stitch(shots), shot.findings)
        background = shot.scene
        if not self._method.fits_background:
            with closing(self._frames(range(shot.sampled[0], self.frames.stop), store, 0)) as rest:
                background = next(rest).layers[0].background
        if not background.panorama:
            return Opening(
                self._footage.defects.restore(background.plate), np.eye(3), shot.findings
            )
        picture = next(self.clip.read(self.frames))
        first = shot.register(picture.image, picture.index)
        assert first is not None
        to_frame = out_of(background.picture) @ background.grids.enlarge(first)
        return Opening(background.plate, np.linalg.inv(to_frame), shot.findings)

    def fit_chunk(self, chunk: range) -> Iterator[Shot]:
        """Fit the shots of one of the plan's chunks, for a store that others will read."""
        with ThreadPoolExecutor(self._threads) as pool:
            yield from self._shots.fit_chunk(chunk, pool)

    def stream(self, frames: range, store: Store | None = None) -> Generator[Frame]:
        """As `part`, but without warnings, and with shots from a store where it has them."""
        whole = self.frames
        if frames.step != 1 or not whole.start <= frames.start <= frames.stop <= whole.stop:
            raise InputError(f"a part must be consecutive frames within {whole}, not {frames}")
        # Nothing runs ahead of a single thread, so that it takes a single core.
        ahead = self._threads if self._threads > 1 else 0
        with closing(self._frames(frames, store, ahead)) as separated:
            for frame in separated:
                self._progress("Separating", frame.index + 1 - frames.start, len(frames))
                yield frame

    def shares(
        self, pictures: Sequence[Picture], pool: Executor, store: Store | None = None
    ) -> list[Share]:
        """The shots of some frames."""
        return self._shots.shares([picture.index for picture in pictures], pool, store)

    def read(self, frames: range) -> Iterator[Prepared]:
        """They are reduced at once, while they are in the cache."""
        return map(self._footage.prepare, self.clip.read(frames))

    def split(self, pictures: Sequence[Prepared], share: Share, own: range = ENDLESS) -> Split:
        """Of some frames, register those of a shot and apply the method.

        Those whose numbers are not in `own` are only context.
        """
        places, shot = np.flatnonzero(share.weights).tolist(), share.shot
        key = shot, places[0], [picture.index for picture in pictures]
        if (latest := self._latest) and latest[0] == key:
            return latest[1]
        numbers = [pictures[t].index for t in places]
        inner = slice(bisect_left(numbers, own.start), bisect_left(numbers, own.stop))
        window, model = shot.window([pictures[t] for t in places], inner)
        if self.can_fit_ahead:  # The model is of this very recording.
            window = replace(window, numbers=numbers)
        estimate = self._method(window, model)
        if share.movers:
            estimate = share.movers.join(estimate, window, numbers, shot.misfit)
        split = Split(share, places[0], window, estimate)
        if not self._method.fits_background:  # A solver's window may serve the next segment too.
            self._latest = key, split
        return split

    def _frames(self, frames: range, store: Store | None, ahead: int) -> Generator[Frame]:
        groups = self._windows(frames)
        reader = read_ahead(groups) if ahead else groups
        with ThreadPoolExecutor(self._threads) as pool, closing(reader):

            def start(call: Call) -> Future[list[Frame]]:
                return pool.submit(self._separate, call, self.shares(call.pictures, pool, store))

            for separated in ordered_map(start, reader, ahead):
                yield from separated

    def _windows(self, frames: range) -> Generator[Call]:
        plan, whole = self.plan, self.plan.whole_windows(frames)
        read = self._read(plan.with_context(whole), frames)
        for held, own in windows(read, whole, plan.window, max(plan.context, 1)):
            seen = held if plan.context else [one for one in held if one.index in own]
            for pictures in [seen] if self._method.spans_gaps else consecutive(seen):
                indices = (picture.index for picture in pictures)
                if wanted := [t for t, n in enumerate(indices) if n in own and n in frames]:
                    earlier = [one for one in held if one.index < pictures[0].index]
                    yield Call(pictures, wanted, earlier[-1] if earlier else None)

    def _read(self, frames: range, wanted: range) -> Iterator[Prepared]:
        """Damage among the frames that are read only as neighbours is no loss to those wanted."""
        try:
            yield from self.read(frames)
        except TruncatedInputError as error:
            if not error.lost:
                raise
            if lost := losses_within(wanted, error.lost, self.clip.times):
                raise damage_error(self.clip.name, lost) from None

    def _separate(self, call: Call, shares: Sequence[Share]) -> list[Frame]:
        pictures, wanted = call.pictures, call.wanted
        first = pictures[wanted[0]].index
        own = self.plan.whole_windows(range(first, first + 1))
        splits = [self.split(pictures, x, own) for x in shares if x.weights[wanted].any()]
        return [self._frame(call, t, splits) for t in wanted]

    def _frame(self, call: Call, place: int, splits: Sequence[Split]) -> Frame:
        """Backgrounds are blended, and the mask is that of the shot with the most weight."""
        picture = call.pictures[place]
        splits = [split for split in splits if split.share.weights[place]]
        main = max(splits, key=lambda split: float(split.share.weights[place]))
        window, estimate, t, shot = main.window, main.estimate, place - main.offset, main.share.shot
        absorbed = shown = None
        if self._absorption:
            whole = shot.scene if shot.canvas else main.whole
            absorbed = self._absorption(window, estimate, t, picture.time, shot.stabiliser, whole)
            shown = absorbed_objects(absorbed, window, estimate, t)
        mask = self._segmenter_of(shot)(window, estimate, t, absorbed)
        if box := shot.scene.picture:
            empty = np.zeros(picture.image.shape[:2], bool)
            mask = with_bars(mask, box, empty)
            if shown is not None:
                shown = with_bars(Grid.of(box).resample_mask(shown), box, empty)
        defects = self._footage.defects
        findings = [finding for split in splits for finding in split.share.findings]
        if window.box and not is_placed(window.transforms[t]):
            findings.append(other_view(self.clip.name))
        return Frame(
            picture.index,
            picture.time,
            picture.image,
            defects.clear(mask, picture.image),
            cut=shot.cut and picture.index == shot.frames.start,
            transform=self._step_back(call, main, t),
            findings=tuple(findings),
            layers=tuple(split.layer(place) for split in splits),
            absorbed=shown,
            defects=defects,
        )

    def _segmenter_of(self, shot: Shot) -> Segmenter:
        scene, ignore = shot.scene, self._config.ignore
        if not scene.panorama:
            return self.segmenter
        if shot not in self._segmenters:
            ignore = None if ignore is None else ignore[scene.picture or ...]
            if shot.canvas and shot.canvas.captions is not None:
                captions = scene.grids.full.resample_mask(shot.canvas.captions)
                ignore = captions if ignore is None else captions | ignore
            config = replace(self._config, ignore=ignore)
            self._segmenters[shot] = Segmenter(scene.grids.full, scene.grids.frame, config)
        return self._segmenters[shot]

    def _step_back(self, call: Call, split: Split, t: int) -> Homography:
        """A frame's `transform`."""
        shot, window, grids = split.share.shot, split.window, split.window.grids
        before = window.transforms[max(t - 1, 0)]
        if isinstance(shot.stabiliser, StillStabiliser):
            return np.eye(3)
        earlier = call.pictures[split.offset - 1] if split.offset else call.before
        if not t and earlier and earlier.index in (shot.canvas or shot).frames:
            before = shot.register(earlier.filled, earlier.index)
            if window.box and before is not None:
                before = before @ out_of(window.box)
        now = window.transforms[t]
        if now is before or (window.box and not (is_placed(now) and is_placed(before))):
            return np.eye(3)
        outwards = out_of(shot.scene.picture)
        step = rescale(step_back(now, before), grids.frame, grids.full)
        return np.asarray(outwards @ step @ np.linalg.inv(outwards))

    def _warn(self, findings: Sequence[Finding]) -> None:
        for finding in findings:
            if finding not in self._warned:
                self._warned.add(finding)
                finding.warn()
