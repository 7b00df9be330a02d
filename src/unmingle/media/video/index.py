"""Which packet of a video holds which frame.

Frames are numbered in the order in which a decoder gives them. All frames of one group are shown
before all of the next, though some of a group's may be shown before its key.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unmingle.media.video.packets import Packets
from unmingle.media.video.survey import Survey

HIDDEN = -1
"""The frame of a packet that gives none."""

Numbers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Index:
    """The count of frames in each packet is known. Their order is checked as they are decoded."""

    packets: Packets
    packet_of: Numbers
    """For each frame, its packet."""
    ordered: bool
    """False if frames may be stored out of order and the timestamps do not say how."""
    reorders: bool
    """Whether frames may be stored out of order at all."""
    regular: NDArray[np.bool_]
    """For each frame, whether its timestamp is in step with those on both sides."""

    @cached_property
    def frame_of(self) -> Numbers:
        """For each packet, its first frame or `HIDDEN`."""
        frames = np.full(len(self.packets.sizes), HIDDEN)
        frames[self.packet_of[::-1]] = np.arange(len(self.packet_of))[::-1]
        return frames

    @cached_property
    def frames_before(self) -> Numbers:
        """For each packet and for the end, how many frames are stored before it."""
        return np.concatenate([[0], np.cumsum(self.packets.counts)])

    @cached_property
    def leans_ahead(self) -> NDArray[np.bool_]:
        """For each packet, whether it is stored after one that is shown later."""
        return self.frame_of < np.maximum.accumulate(self.frame_of)

    @cached_property
    def group_frames(self) -> Numbers:
        """For each group, its first frame."""
        return self.frames_before[self.packets.keys]

    @cached_property
    def key_frames(self) -> Numbers:
        """For each key, the first frame that decoding from there is sure to give."""
        return np.maximum(self.frame_of[self.packets.keys], self.group_frames)

    @cached_property
    def _usual_lead(self) -> int:
        """How many frames of a group are shown before its key, if most groups agree on that."""
        groups = np.bincount(self.key_frames - self.group_frames)
        return int(groups.argmax()) if 2 * groups.max() > groups.sum() else -1

    def is_sure_key(self, frame: int) -> bool:
        """Whether a frame is a key whose timestamp is in step, and puts it where most keys are."""
        key = self.group_of(frame)
        usual = self.key_frames[key] == frame == self.group_frames[key] + self._usual_lead
        return bool(usual and (self.regular[frame] or not self.reorders))

    def key_for(self, frames: ArrayLike) -> Numbers:
        """For each frame, the key from which to decode it.

        Without an order, frames can be counted only from the second key that a decoder meets.
        """
        key = np.searchsorted(self.key_frames, frames, "right") - 1
        return np.asarray(np.maximum(key if self.ordered else key - 1, 0))

    def group_of(self, frame: int) -> int:
        return int(np.searchsorted(self.group_frames, frame, "right")) - 1

    def frames_of(self, key: int) -> range:
        group = self.packets.group(key)
        return range(self.frames_before[group.start], self.frames_before[group.stop])

    def place(self, key: int, found: Survey) -> dict[int, int]:
        """For each intact frame of a group, its place in the order of the group's survey."""
        frames, group = self.frames_of(key), self.packets.group(key)
        ranks = [rank for rank, packet in enumerate(found.order) if found.is_intact(packet)]
        if found.spoiled is None and len(found.order) == len(frames):
            return {frames[rank]: rank for rank in ranks}
        # What is absent before any damage was predicted from before the key, and so comes first.
        stop, given = group.stop if found.spoiled is None else found.spoiled, set(found.order)
        absent = sum(self.packets.counts[n] for n in range(group.start, stop) if n not in given)
        first = frames.start + int(absent)
        return {
            first + rank: rank
            for rank in ranks
            if rank < found.settled
            or (self.ordered and self.frame_of[found.order[rank]] == first + rank)
        }
