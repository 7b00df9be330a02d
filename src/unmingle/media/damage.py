"""Saying which frames of a clip were lost."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from unmingle.errors import Loss, TruncatedInputError, first_few
from unmingle.media.clip import Picture


def with_losses(
    name: str,
    times: NDArray[np.float64],
    frames: range,
    pictures: Iterable[Picture],
    files: Sequence[str] = (),
) -> Iterator[Picture]:
    """Yield the pictures, then raise if some of `frames` were not among them.

    `files` names each frame of a clip that has a file for each.
    """
    gaps, expected = [], frames.start
    for picture in pictures:
        if picture.index > expected:
            gaps.append(range(expected, picture.index))
        expected = picture.index + 1
        yield picture
    if expected < frames.stop:
        gaps.append(range(expected, frames.stop))
    if gaps:
        losses = [
            Loss(
                first_frame=gap[0],
                last_frame=gap[-1],
                start=float(times[gap[0]]),
                end=float(times[gap[-1]]),
                files=tuple(files[gap.start : gap.stop]),
                to_end=gap.stop == len(times),
            )
            for gap in gaps
        ]
        raise damage_error(name, losses)


def losses_within(frames: range, losses: Iterable[Loss], times: NDArray[np.float64]) -> list[Loss]:
    """The parts of these losses that lie among some frames of a clip with these times."""
    parts = []
    for loss in losses:
        first, last = max(loss.first_frame, frames.start), min(loss.last_frame, frames.stop - 1)
        if first <= last:
            files = loss.files[first - loss.first_frame : last + 1 - loss.first_frame]
            to_end = loss.to_end and last == loss.last_frame
            parts.append(Loss(first, last, float(times[first]), float(times[last]), files, to_end))
    return parts


def damage_error(name: str, losses: Iterable[Loss]) -> TruncatedInputError:
    """The error for these losses, which are in order. Those that adjoin become one."""
    merged: list[Loss] = []
    for loss in losses:
        if merged and (last := merged[-1]).last_frame + 1 == loss.first_frame:
            files = last.files + loss.files
            merged[-1] = replace(loss, first_frame=last.first_frame, start=last.start, files=files)
        else:
            merged.append(loss)
    first = merged[0]
    if first.to_end and not first.files:
        frames = "frame" if first.first_frame == 1 else "frames"
        what = f"cut short or damaged after {first.first_frame} good {frames}"
    else:
        what = f"is damaged; lost {first_few([_describe(loss) for loss in merged])}"
    return TruncatedInputError(f"{name}: {what}", tuple(merged))


def _describe(loss: Loss) -> str:
    if loss.to_end and not loss.files:
        return f"everything from frame {loss.first_frame} ({loss.start:.2f} s) on"
    if loss.first_frame == loss.last_frame:
        where = loss.files[0] if loss.files else f"{loss.start:.2f} s"
        return f"frame {loss.first_frame} ({where})"
    where = f"{loss.start:.2f} to {loss.end:.2f} s"
    where = f"{loss.files[0]} to {loss.files[-1]}" if loss.files else where
    return f"frames {loss.first_frame} to {loss.last_frame} ({where})"
