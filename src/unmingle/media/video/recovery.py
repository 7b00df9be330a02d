"""Decoding a stream that cannot be read again, and taking it up at a keyframe after damage."""

from collections.abc import Iterator
from contextlib import suppress

import av
from av.codec.context import ThreadType
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame

from unmingle.media.video.packets import Packet

MOST_SKIPPED = 300  # Packets after which decoding begins without a keyframe; some flag none.

Numbered = tuple[int, VideoFrame]


class RecoveringDecoder:
    """Gives the intact frames with their numbers, which count from the first of them."""

    def __init__(self, decoder: VideoCodecContext) -> None:
        # Threads that decode whole frames would delay each, and hide which packet was damaged.
        decoder.thread_type = ThreadType.SLICE
        self.count = 0
        """The frames so far, with the lost ones."""
        self._decoder, self._skipping = decoder, MOST_SKIPPED
        self._key_stamp: int | None = None
        self._before_key = 0  # Frames from before the latest key that the decoder may still hold.

    def decode(self, packet: Packet) -> Iterator[Numbered]:
        self._skipping = 0 if packet.is_keyframe else max(self._skipping - 1, 0)
        if self._skipping:
            self._lose(1)
        elif (frames := self._try(packet)) is None:
            yield from self.drain()
            self._lose(1)
            self._skipping = MOST_SKIPPED
        else:
            if packet.is_keyframe:
                self._key_stamp, self._before_key = packet.pts, self._decoder.reorder_depth
            yield from self._numbered(frames)
            if self._spoil_later_ones(frames):
                self._lose(len(self._held()))
                self._skipping = MOST_SKIPPED

    def drain(self) -> Iterator[Numbered]:
        """The frames that the decoder holds back to put them in order."""
        return self._numbered(self._held())

    def _try(self, packet: Packet) -> list[VideoFrame] | None:
        with suppress(av.FFmpegError):
            return None if packet.is_corrupt else self._decoder.decode(packet)
        return None

    def _spoil_later_ones(self, frames: list[VideoFrame]) -> bool:
        """Damage that comes to light after the next key has gone in does no harm beyond it."""
        spoil = False
        for frame in frames:
            is_key = frame.key_frame and frame.pts == self._key_stamp
            is_before_key = self._before_key > 0 and not is_key
            self._before_key = self._before_key - 1 if is_before_key else 0
            spoil |= frame.is_corrupt and not is_before_key
        return spoil

    def _held(self) -> list[VideoFrame]:
        frames = []
        with suppress(av.FFmpegError):
            frames = self._decoder.decode(None)
        self._decoder.flush_buffers()
        return frames

    def _numbered(self, frames: list[VideoFrame]) -> Iterator[Numbered]:
        for frame in frames:
            if frame.is_corrupt:
                self._lose(1)
            else:
                self.count += 1
                yield self.count - 1, frame

    def _lose(self, frames: int) -> None:
        if self.count:
            self.count += frames
