"""Copying some frames of a video into a new file, without decoding them."""

from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import numpy as np
from numpy.typing import NDArray

from unmingle.errors import InputError
from unmingle.media.container import open_video
from unmingle.media.video.cursor import Cursor
from unmingle.media.video.encoding import time_scale
from unmingle.media.video.file import VideoFile
from unmingle.media.video.muxing import Sound, remux
from unmingle.media.video.packets import Packet

LONGEST_LEAD = 12.0
"""Seconds from the key to the first frame. Encoders put a key every 250 frames unless told."""


@dataclass(frozen=True, eq=False)
class StreamCopy:
    """The packets that some frames need.

    They begin at a key, and the frames from there to the first are hidden. They end where no
    frame waits for a later one, which may be a few frames after the last.
    """

    video: VideoFile
    frames: range
    key: int
    times: NDArray[np.float64]
    """For each packet from the key on, its frame's seconds after the first of `frames`."""

    @classmethod
    def of(cls, video: VideoFile, frames: range) -> Self | None:
        """None if frames are lost, their packets are not known, or the key is too far back."""
        index, present = video.index, video.timeline.present(frames)
        if not index.ordered or len(present) < len(frames):
            return None
        key = int(index.key_for(present.start))
        start, stop = index.packets.keys[key], index.packet_of[present].max() + 1
        latest = index.frame_of[start:stop].max()
        while (needed := index.packet_of[present.start : latest + 1].max() + 1) > stop:
            stop, latest = needed, index.frame_of[start:needed].max()
        if (index.packets.counts[start:stop] != 1).any() or latest >= len(video.timeline.numbers):
            return None
        times = video.times[video.timeline.numbers[index.frame_of[start:stop]]]
        copy = cls(video, frames, key, times - video.times[frames.start])
        return copy if len(times) > 1 and 0 <= copy.lead <= LONGEST_LEAD else None

    @property
    def lead(self) -> float:
        """The seconds that are hidden."""
        return -float(self.times[0])

    @property
    def duration(self) -> float:
        """The seconds that are shown."""
        return float(self.times.max() + np.median(self._steps))

    @property
    def _steps(self) -> NDArray[np.float64]:
        return np.diff(np.sort(self.times))

    def write(self, path: Path, sound: Sound | None) -> bool:
        """Returns whether the copy is good: a key may be false, or a codec unfit for the format."""
        scale = time_scale(self._steps)
        with suppress(av.FFmpegError, ValueError, InputError):
            with (
                open_video(self.video.index.packets.path) as (_, model),
                closing(self._packets(scale)) as packets,
            ):
                remux(path, model, packets, scale, sound)
            return self._is_shown_by(VideoFile(path, None))
        return False

    def _packets(self, scale: int) -> Generator[Packet]:
        # Frames that are shown before their key need the group before, and so are left out.
        kept = self.times >= self.times[0]
        shown = np.rint(self.times[kept] * scale).astype(np.int64)
        decoded = np.sort(shown)
        durations = np.diff(decoded, append=round(self.duration * scale))
        decoded -= (decoded - shown).max()
        stamps = zip(shown.tolist(), decoded.tolist(), durations.tolist(), strict=True)
        with closing(Cursor(self.video.index.packets, threaded=False)) as cursor:
            for keep, (_, packet) in zip(kept, cursor.packets(self.key), strict=False):
                if packet is None:
                    raise InputError(f"{self.video.name}: is damaged")
                if keep:
                    packet.pts, packet.dts, packet.duration = next(stamps)
                    packet.time_base = Fraction(1, scale)
                    yield packet

    def _is_shown_by(self, copy: VideoFile) -> bool:
        """Whether the first and the last frame are in their places, with the source's pixels."""
        for place in (0, len(self.frames) - 1):
            (own,) = self.video.read(self.frames[place : place + 1])
            copied = list(copy.read(range(place, place + 1)))
            if not (copied and np.array_equal(own.image, copied[0].image)):
                return False
        return True
