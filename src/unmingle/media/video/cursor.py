"""Moving through a video's packets by number."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np
from av.codec.context import ThreadType
from av.video.codeccontext import VideoCodecContext

from unmingle.media.container import DECODER_LIMITS, open_video
from unmingle.media.threads import codec_threads
from unmingle.media.video.timeline import Packet, Timeline, demux, mark

_NEAR = 8
"""Packets. Reading past this many costs less than a seek."""


class Cursor:
    """An open video that knows the number of its next packet.

    Seeks are inexact in many containers, so each is checked against the timeline. Where they
    keep failing, the cursor reads its way there, which is slower but still needs no decoding.
    """

    def __init__(self, path: Path, timeline: Timeline, *, threaded: bool) -> None:
        self._path, self._timeline, self._threaded = path, timeline, threaded
        self._files = ExitStack()
        self._seeks_work = True
        self._rewind()

    @property
    def decoder(self) -> VideoCodecContext:
        """The stream's decoder; `packets` may replace it."""
        return self._stream.codec_context

    def close(self) -> None:
        self._files.close()

    def packets(self, key: int, stop: int) -> Iterator[tuple[int, Packet]]:
        """Go to the timeline's `key`-th key; give numbered packets from there until `stop`."""
        start = int(self._timeline.keys[key])
        if self._seeks_work and start > 0 and not 0 <= start - self._next <= _NEAR:
            self._seeks_work = self._seek(key)
            if not self._seeks_work:
                self._rewind()
        if start < self._next:
            self._rewind()
        self.decoder.flush_buffers()
        return islice(self._advance(stop), start - self._next, None)

    def _advance(self, stop: int) -> Iterator[tuple[int, Packet]]:
        for packet in islice(self._packets, max(stop - self._next, 0)):
            self._next += 1
            yield self._next - 1, packet

    def _rewind(self) -> None:
        self._files.close()
        self._container, self._stream = self._files.enter_context(open_video(self._path))
        self.decoder.options = dict(DECODER_LIMITS)
        # In a transport stream, often only the decoder can tell that a frame is damaged, and with
        # threads it sometimes hands the frame over before it has marked it.
        if self._threaded and self._container.format.name != "mpegts":
            self.decoder.thread_type = ThreadType.AUTO
            self.decoder.thread_count = codec_threads()
        else:
            self.decoder.thread_count = 1
        self._packets = demux(self._container, self._stream)
        self._next = 0

    def _seek(self, key: int) -> bool:
        """Land on this key or one shortly before it."""
        marks = self._timeline.marks
        for aim in np.unique(np.maximum(key - np.array([0, 1, 4, 32]), 0))[::-1]:
            stamp = marks[aim][0]
            if stamp is None:
                continue
            with suppress(av.FFmpegError, OSError, ValueError, StopIteration):
                self._container.seek(stamp, stream=self._stream)
                packets = demux(self._container, self._stream)
                landing = next(packet for packet in packets if packet.is_keyframe)
                found = marks.index(mark(landing), max(aim - 256, 0), key + 1)
                self._packets = chain([landing], packets)
                self._next = int(self._timeline.keys[found])
                return True
        return False
