"""The survey of a chunk: where its shots begin, and what the camera does in each.

Samples tell whether the camera moves at all. Only if it seems to is every frame followed.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import serial_blas
from unmingle.media import Picture
from unmingle.video.background.particles import Particles
from unmingle.video.camera.bars import picture_within_bars
from unmingle.video.camera.canvas import Canvas, divide
from unmingle.video.camera.captions import find_captions, paint_out
from unmingle.video.camera.cuts import find_cuts
from unmingle.video.camera.homography import adjugate, displacement
from unmingle.video.camera.motion import (
    DRIFTS,
    MOVING,
    PASSING,
    WIDEST_SWAY,
    Motion,
    Reader,
    Verdict,
    drifts,
)
from unmingle.video.camera.passers import without_passers
from unmingle.video.camera.path import Path, follow
from unmingle.video.camera.signatures import signature
from unmingle.video.findings import Finding, guessed, not_fixed, untrusted
from unmingle.video.footage import Footage, Samples
from unmingle.video.grid import Grid
from unmingle.video.levels import Levels

Camera = Literal["auto", "fixed", "moving"]

SMOOTHING = 25  # Frames over which a shake averages out.
DOUBTS: Mapping[Verdict, str] = {
    "restless": "nothing in view stays in place",
    "flow": "things pass as one over a plain ground",
    "drift": "things drift as one over a plain ground",
    "moves in part": "part of the view stays in place while the rest moves",
}
LOST = "the camera's motion cannot be followed"
WORDY = 0.1  # Share of a picture above which captions may as well be the scene beside a conveyor.
BRIEFEST = 8  # Frames between two stretches that are lost, below which they count as one.


@dataclass(frozen=True, eq=False)
class Span:
    """The frames of one background, before it is fitted."""

    frames: range
    cut: bool
    """Whether they follow one. They may also follow a canvas that is full, or begin a chunk."""
    canvas: Canvas | None = None
    motion: Motion | None = None
    """Of a camera that does not move, if it was judged on the samples of these very frames."""
    findings: tuple[Finding, ...] = ()


def survey(footage: Footage, chunk: range, samples: Samples, camera: Camera) -> list[Span]:
    with serial_blas:  # Its threads would only spin, on matrices so small.
        return _Survey(footage, chunk, samples, camera).spans()


class _Survey:
    def __init__(self, footage: Footage, chunk: range, samples: Samples, camera: Camera) -> None:
        self._footage, self._chunk, self._samples, self._camera = footage, chunk, samples, camera
        self._signatures, indices = list(map(signature, samples.own)), samples.indices
        between = footage.between(chunk, indices)
        cuts = find_cuts(chunk, indices, self._signatures, between, footage.read)
        self._cuts = [cut for cut in cuts if cut in chunk[1:]]
        self._inner = picture_within_bars(samples.own, footage.grid)
        self._captions = find_captions(samples.own[0], self._signatures)
        self._images = list(map(self._scene, samples.own))
        self._judged: dict[range, tuple[Motion | None, Verdict]] = {}

    def spans(self) -> list[Span]:
        shots = _between(self._chunk, self._cuts)
        if self._camera == "moving" or (self._camera == "auto" and self._seems_to_move(shots)):
            return list(self._followed())
        as_sampled = not self._cuts and not self._inner and self._captions is None
        motion = self._judge(self._chunk)[0] if as_sampled else None
        return [
            Span(frames, frames.start in self._cuts, None, motion, self._doubts(frames))
            for frames in shots
        ]

    def _seems_to_move(self, shots: Sequence[range]) -> bool:
        moves = any(self._judge(frames)[1] in MOVING for frames in shots)
        return moves or any(_glides(self._read, self._chunk, cut) for cut in self._cuts)

    def _scene(self, image: NDArray[Any]) -> NDArray[Any]:
        """What moves with the camera, of a picture on the working grid."""
        return paint_out(image, self._captions)[self._inner or ...]

    def _read(self, frames: range) -> Iterator[Picture]:
        return (replace(x, image=self._scene(x.image)) for x in self._footage.read(frames))

    def _own(self, frames: range) -> slice:
        return slice(*(bisect_left(self._samples.indices, n) for n in (frames.start, frames.stop)))

    def _judge(self, frames: range) -> tuple[Motion | None, Verdict]:
        if frames not in self._judged:
            own = self._own(frames)
            indices = self._samples.indices[own]
            motion = Motion(indices, self._images[own]) if indices else None
            verdict = motion.judge(self._signatures[own], self._read) if motion else "stays"
            captioned = 0 if self._captions is None else self._captions.mean()
            verdict = "moves in part" if verdict == "moves" and captioned > WORDY else verdict
            self._judged[frames] = motion, verdict
        return self._judged[frames]

    def _doubts(self, frames: range, moving: bool = False) -> tuple[Finding, ...]:
        """What to say of a shot whose camera is taken to be `moving`, or fixed."""
        if self._camera == "moving":
            return ()
        clip, (_, verdict) = self._footage.clip, self._judge(frames)
        if self._camera == "fixed":
            return (not_fixed(clip, frames),) if verdict == "moves" else ()
        if verdict not in DOUBTS or (moving and verdict not in MOVING):
            return ()
        return (guessed(clip, frames, DOUBTS[verdict], moving=moving),)

    def _followed(self) -> Iterator[Span]:
        """The spans by the camera's path. The samples' cuts hold only where it rests."""
        footage, chunk, samples = self._footage, self._chunk, self._samples
        picture = picture_within_bars(samples.own, samples.grids.full)
        grid, captions = footage.moving_grid(picture), None
        # Unless the rest moves, what stays in place is the scene.
        if self._captions is not None and self._seems_to_move(_between(chunk, self._cuts)):
            inner = footage.grid.resample_mask(self._captions)[self._inner or ...]
            captions = Grid(*self._captions.shape).resample_mask(inner)
        pictures = footage.read_moving(chunk, picture)
        painted = (replace(x, image=paint_out(x.image, captions)) for x in pictures)
        path = follow(painted, chunk, grid)
        gaps = _gaps(path)
        breaks = [gap.start for gap in gaps if len(gap) == 1 and path.part(gap).changed.any()]
        unfollowed = [gap for gap in gaps if len(gap) > 1]
        fresh = [gap[-1] for gap in unfollowed if path.part(gap).changed.any()]
        shown = range(max(chunk.start + 2, samples.indices[0] + 1), chunk.stop - 1)  # No leader.
        for frames in _between(chunk, [x for x in sorted(breaks + fresh) if x in shown]):
            pieces, doubts = self._canvases(path.part(frames), grid)
            for own, canvas in pieces.items():
                cut = own.start in breaks if own.start == frames.start else canvas is None
                lost = [self._lost(path.part(x)) for x in unfollowed if x.start in own]
                placed = canvas and replace(canvas, picture=picture, captions=captions)
                yield Span(own, cut, placed, findings=(*lost, *doubts))

    def _lost(self, gap: Path) -> Finding:
        finding, frames = untrusted(self._footage.clip, gap.frames, LOST), gap.frames
        return (
            replace(finding, start=frames.start, stop=frames.stop) if gap.adrift.any() else finding
        )

    def _canvases(
        self, path: Path, grid: Grid
    ) -> tuple[Mapping[range, Canvas | None], tuple[Finding, ...]]:
        """Those of one shot, or None for each of its parts if its camera stays; and the doubts."""
        frames, own = path.frames, self._own(path.frames)
        if self._camera == "moving":
            return divide(path, grid), ()
        indices, images = self._samples.indices[own], self._images[own]
        steady = without_passers(path, grid, indices, images, self._read)
        moving = _leaves_its_view(steady, grid) and self._judge(frames)[1] not in PASSING
        doubts = self._doubts(frames, moving) if steady is path else ()
        if moving and not _is_suspension(images):
            return divide(steady, grid), doubts
        if moving:
            doubts = (guessed(self._footage.clip, frames, DOUBTS["flow"], moving=False),)
        return dict.fromkeys(_between(frames, [x for x in self._cuts if x in frames[2:-1]])), doubts


def _is_suspension(images: Sequence[NDArray[Any]]) -> bool:
    """Particles that move among themselves may also drift as one, and the camera does not."""
    return len(images) > 1 and Particles.recognise(images, Levels.measure(images)) is not None


def _glides(read: Reader, chunk: range, cut: int) -> bool:
    """Whether the camera moves just before or just after what seems to be a cut."""
    around = range(max(cut - max(DRIFTS) - 1, chunk.start), min(cut + max(DRIFTS) + 1, chunk.stop))
    seen = {picture.index: picture.image for picture in read(around)}
    before, after = (
        {way * (n - first): seen[n] for n in seen} for first, way in ((cut - 1, -1), (cut, 1))
    )
    return any(drifts(side[0], side.get) for side in (before, after) if 0 in side)


def _gaps(path: Path) -> list[range]:
    """The stretches in which frames were lost."""
    gaps = list[range]()
    for index in (path.frames.start + np.flatnonzero(path.lost)).tolist():
        joins = gaps and index < gaps[-1].stop + BRIEFEST
        gaps.append(range(gaps.pop().start if joins else index, index + 1))
    return gaps


def _leaves_its_view(path: Path, grid: Grid) -> bool:
    with np.errstate(all="ignore"):
        poses = path.from_frame(path.frames.start)
        length = min(SMOOTHING, len(poses) // 3 + 1)
        entries = (poses / poses[:, 2:, 2:]).reshape(-1, 9)
        poses = np.asarray(cv2.blur(entries, (1, length)), np.float64).reshape(poses.shape)
        reach = displacement(poses @ adjugate(np.median(poses, axis=0)), grid).max()
    return not reach <= WIDEST_SWAY * grid.size or bool(path.lost[1:].mean() > 0.5)


def _between(frames: range, starts: Sequence[int]) -> list[range]:
    return [range(*ends) for ends in pairwise([frames.start, *starts, frames.stop])]
