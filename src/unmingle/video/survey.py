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
from unmingle.media import Clip, Picture
from unmingle.video.camera.bars import picture_within_bars
from unmingle.video.camera.canvas import Canvas, divide
from unmingle.video.camera.cuts import find_cuts
from unmingle.video.camera.ground import InPlace
from unmingle.video.camera.homography import adjugate, displacement
from unmingle.video.camera.motion import (
    DRIFTS,
    MOVING,
    WIDEST_SWAY,
    Motion,
    Reader,
    Verdict,
    drifts,
)
from unmingle.video.camera.path import Path, follow
from unmingle.video.camera.signatures import signature
from unmingle.video.camera.stabilisation import SHAKING
from unmingle.video.findings import Finding, guessed, not_fixed, untrusted
from unmingle.video.footage import Footage, Samples
from unmingle.video.grid import Grid
from unmingle.video.plan import overlap

Camera = Literal["auto", "fixed", "moving"]

SMOOTHING = 25  # Frames over which a shake averages out.
DOUBTS: Mapping[Verdict, str] = {
    "restless": "nothing in view stays in place",
    "plain ground": "things move as one over a plain ground",
    "moves in part": "one side of the view stays in place while the rest moves",
}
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
        cuts, spans, divided = [cut for cut in found if cut in chunk[1:]], list[Span](), []
        inner = picture_within_bars(samples.own, footage.grid)
        images = [image[inner or ...] for image in samples.own]

        def read(frames: range) -> Iterator[Picture]:
            return (replace(x, image=x.image[inner or ...]) for x in footage.read(frames))

        follows = camera == "moving"
        for frames in _between(chunk, cuts):
            own = slice(bisect_left(indices, frames.start), bisect_left(indices, frames.stop))
            motion = Motion(indices[own], images[own]) if indices[own] else None
            verdict = motion.judge(signatures[own], read) if motion else "stays"
            follows |= verdict in MOVING and camera != "fixed"
            findings = tuple(_doubts(footage.clip, frames, verdict, camera))
            reusable = motion if frames == chunk and not inner else None
            spans.append(Span(frames, frames.start in cuts, None, reusable, findings))
            if verdict == "moves in part":
                divided.append(spans[-1])
        if follows or (camera == "auto" and any(_glides(read, chunk, cut) for cut in cuts)):
            followed = _followed(footage, chunk, samples, cuts, forced=camera == "moving")
            return [_with_findings(span, divided) for span in followed]
    return spans


def _doubts(clip: Clip, frames: range, verdict: Verdict, camera: Camera) -> Iterator[Finding]:
    if camera == "auto" and verdict in DOUBTS:
        yield guessed(clip, frames, DOUBTS[verdict], moving=verdict in MOVING)
    if camera == "fixed" and verdict == "moves":
        yield not_fixed(clip, frames)


def _with_findings(span: Span, others: Sequence[Span]) -> Span:
    """If it has a canvas, it takes on those of the others that it shares frames with."""
    more = (x.findings for x in others if span.canvas and overlap(x.frames, span.frames))
    return replace(span, findings=sum(more, span.findings))


def _glides(read: Reader, chunk: range, cut: int) -> bool:
    """Whether the camera moves just before or just after what seems to be a cut."""
    around = range(max(cut - max(DRIFTS) - 1, chunk.start), min(cut + max(DRIFTS) + 1, chunk.stop))
    seen = {picture.index: picture.image for picture in read(around)}
    before, after = (
        {way * (n - first): seen[n] for n in seen} for first, way in ((cut - 1, -1), (cut, 1))
    )
    return any(drifts(side[0], side.get) for side in (before, after) if 0 in side)


def _followed(
    footage: Footage, chunk: range, samples: Samples, cuts: Sequence[int], *, forced: bool
) -> Iterator[Span]:
    """The spans of a chunk by its path. Those `cuts` hold only where the camera rests."""
    picture = picture_within_bars(samples.own, samples.grids.full)
    grid = footage.moving_grid(picture)
    path = follow(footage.read_moving(chunk, picture), chunk, grid)
    gaps = _gaps(path)
    breaks = [gap.start for gap in gaps if len(gap) == 1 and path.part(gap).changed.any()]
    unfollowed = [gap for gap in gaps if len(gap) > 1]
    fresh = [gap[-1] for gap in unfollowed if path.part(gap).changed.any()]
    shown = range(max(chunk.start + 2, samples.indices[0] + 1), chunk.stop - 1)  # After a leader.
    starts = [start for start in sorted(breaks + fresh) if start in shown]
    for frames in _between(path.frames, starts):
        part = path.part(frames)
        if forced or (_leaves_its_view(part, grid) and not _was_covered(part, grid, samples)):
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


def _was_covered(path: Path, grid: Grid, samples: Samples) -> bool:
    """Whether a view in which the camera rested is back, although its path has led far away.

    Then the path is that of something which has passed in front of it, such as a train.
    """
    own = [(n, x) for n, x in zip(samples.indices, samples.own, strict=True) if n in path.frames]
    if len(own) < 3:
        return False
    indices, images = zip(*own, strict=True)
    patterns = np.array([signature(image).patterns[0] for image in images])
    with np.errstate(all="ignore"):
        poses = path.from_frame(path.frames.start)[np.array(indices) - path.frames.start]
        apart = displacement(poses[:, None] @ adjugate(poses), grid)
    rests = np.diagonal(apart, 1) < SHAKING * grid.size
    likeness = patterns[:-1] @ patterns.T * (apart[:-1] > min(grid.height, grid.width))
    likeness[~rests] = 0
    one, other = np.unravel_index(likeness.argmax(), likeness.shape)
    return likeness[one, other] > 0 and InPlace.of([images[one]], [images[other]]).is_uncovered()


def _between(frames: range, starts: Sequence[int]) -> list[range]:
    return [range(*ends) for ends in pairwise([frames.start, *starts, frames.stop])]
