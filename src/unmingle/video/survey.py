"""The survey of a chunk: where its shots begin, and what the camera does in each.

Samples tell whether the camera moves at all. Only if it seems to is every frame followed.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import cv2
import numpy as np

from unmingle.cpu import serial_blas
from unmingle.media import Picture
from unmingle.video.camera.bars import picture_within_bars
from unmingle.video.camera.canvas import Canvas, divide
from unmingle.video.camera.cuts import find_cuts
from unmingle.video.camera.homography import adjugate, displacement
from unmingle.video.camera.motion import DRIFTS, WIDEST_SWAY, Motion, Reader, drifts
from unmingle.video.camera.path import Path, follow
from unmingle.video.camera.signatures import signature
from unmingle.video.findings import Finding, unclear, untrusted
from unmingle.video.footage import Footage, Samples
from unmingle.video.grid import Box, Grid

Camera = Literal["auto", "fixed", "moving"]

SMOOTHING = 25  # Frames over which a shake averages out.
MOVES = "the camera pans or zooms"
UNFOLLOWED = "the camera's motion cannot be followed"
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
        signatures, indices = list(map(signature, samples.own)), samples.indices
        found = find_cuts(chunk, indices, signatures, footage.between(chunk, indices), footage.read)
        cuts, spans = [cut for cut in found if cut in chunk[1:]], list[Span]()
        inner = picture_within_bars(samples.own, footage.grid)
        images = [image[inner or ...] for image in samples.own]

        def read(frames: range) -> Iterator[Picture]:
            return (replace(x, image=x.image[inner or ...]) for x in footage.read(frames))

        follows = camera == "moving"
        for frames in _between(chunk, cuts):
            own = slice(bisect_left(indices, frames.start), bisect_left(indices, frames.stop))
            motion, finding = Motion(indices[own], images[own]) if indices[own] else None, None
            if motion and motion.seems_to_move(signatures[own], read):
                follows, finding = camera != "fixed", untrusted(footage.clip, frames, MOVES)
            elif motion and camera == "auto" and motion.is_unclear():
                finding = unclear(footage.clip, frames)
            findings = (finding,) if finding else ()
            reusable = motion if frames == chunk and not inner else None
            spans.append(Span(frames, frames.start in cuts, None, reusable, findings))
        if follows or (camera == "auto" and any(_glides(read, chunk, cut) for cut in cuts)):
            picture = picture_within_bars(samples.own, samples.grids.full)
            return list(_followed(footage, chunk, picture, cuts, forced=camera == "moving"))
    return spans


def _glides(read: Reader, chunk: range, cut: int) -> bool:
    """Whether the camera moves just before or just after what seems to be a cut."""
    around = range(max(cut - max(DRIFTS) - 1, chunk.start), min(cut + max(DRIFTS) + 1, chunk.stop))
    seen = {picture.index: picture.image for picture in read(around)}
    before, after = (
        {way * (n - first): seen[n] for n in seen} for first, way in ((cut - 1, -1), (cut, 1))
    )
    return any(drifts(side[0], side.get) for side in (before, after) if 0 in side)


def _followed(
    footage: Footage, chunk: range, picture: Box | None, cuts: Sequence[int], *, forced: bool
) -> Iterator[Span]:
    """The spans of a chunk by its path. Those `cuts` hold only where the camera rests."""
    grid = footage.moving_grid(picture)
    path = follow(footage.read_moving(chunk, picture), chunk, grid)
    gaps = _gaps(path)
    breaks = [gap.start for gap in gaps if len(gap) == 1 and path.part(gap).changed.any()]
    unfollowed = [gap for gap in gaps if len(gap) > 1]
    fresh = [gap[-1] for gap in unfollowed if path.part(gap).changed.any()]
    starts = [start for start in sorted(breaks + fresh) if start in path.frames[2:-1]]
    for frames in _between(path.frames, starts):
        part = path.part(frames)
        if forced or _leaves_its_view(part, grid):
            pieces: Mapping[range, Canvas | None] = divide(part, grid)
        else:
            pieces = dict.fromkeys(_between(frames, [x for x in cuts if x in frames[2:-1]]))
        for own, canvas in pieces.items():
            cut = own.start in breaks if own.start == frames.start else canvas is None
            lost = (untrusted(footage.clip, x, UNFOLLOWED) for x in unfollowed if x.start in own)
            yield Span(own, cut, canvas and replace(canvas, picture=picture), findings=tuple(lost))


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
