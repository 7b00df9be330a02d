"""The numbers and times that a video's frames have in its clip, where lost ones count too."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from unmingle.media.clip import even_times
from unmingle.media.video.index import Index, Numbers
from unmingle.media.video.timing import MAX_REORDER, SKIP, number_frames, steady_clock, usual_step


@dataclass(frozen=True, eq=False)
class Timeline:
    times: NDArray[np.float64]
    """A missing end counts as one frame."""
    numbers: Numbers
    """For each frame of the index before a missing end, its place in `times`."""

    @classmethod
    def of(cls, index: Index, rate: float | None) -> Self:
        """`rate` is for a stream without a clock."""
        packets, count = index.packets, len(index.packet_of)
        # Some muxers stamp frames in the order they are stored, whichever order they are shown in.
        stamps = min(
            (packets.stamps[index.packet_of], packets.stamps[np.sort(index.packet_of)]),
            key=lambda stamps: np.count_nonzero(np.diff(stamps) < 0),
        )
        if not packets.tick or (ticks := steady_clock(stamps)) is None:
            return cls(even_times(count + packets.damage.cut, rate), np.arange(count))
        step = usual_step(ticks)
        if packets.damage.cut:
            ticks = ticks[: _before_cut(index, ticks, step)]
        numbers, ticks = number_frames(ticks, _near_damage(index)[: max(len(ticks) - 1, 0)])
        if packets.damage.cut:
            ticks = np.append(ticks, ticks.max(initial=0) + step)
        return cls(ticks * packets.tick.numerator / packets.tick.denominator, numbers)

    def present(self, frames: range) -> range:
        """The frames of the index that lie among these of the clip."""
        return range(*np.searchsorted(self.numbers, [frames.start, frames.stop]))


def _before_cut(index: Index, ticks: NDArray[np.float64], step: float) -> int:
    """How many frames are shown before any that the cut took or broke."""
    packets = index.packets
    last = packets.group(len(packets.keys) - 1)
    damage = min((number for number in packets.damage.broken if number in last), default=last.stop)
    count = int(np.flatnonzero(index.packet_of >= damage).min(initial=len(ticks)))
    start = max(count - MAX_REORDER, 0) if index.reorders else count
    holes = np.flatnonzero(np.diff(ticks[start:count]) > SKIP * step)
    return start + int(holes[0]) + 1 if len(holes) else count


def _near_damage(index: Index) -> NDArray[np.bool_]:
    """For each step from one frame to the next, whether frames may be missing from it."""
    places = np.arange(len(index.packet_of))
    reach = int(np.abs(index.frames_before[index.packet_of] - places).max(initial=0)) + 2
    near = np.zeros(len(places), bool)
    for frame in index.frames_before[list(index.packets.damage.missing)]:
        near[max(frame - reach, 0) : frame + reach] = True
    return near
