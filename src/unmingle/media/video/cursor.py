"""Moving through a video's packets by number."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain, islice

import av
import numpy as np
from av.codec.context import ThreadType
from av.video.codeccontext import VideoCodecContext
from av.video.frame import PictureType, VideoFrame

from unmingle.media.container import DECODER_LIMITS, open_video
from unmingle.media.threads import codec_threads
from unmingle.media.video.bitstream import has_hole
from unmingle.media.video.packets import Packet, Packets, demux, mark

_NEAR = 8
"""Packets. Reading past this many costs less than a seek."""


class FalseKeyError(Exception):
    """A packet that is flagged as a key is no whole picture."""

    def __init__(self, key: int) -> None:
        self.key = key


class Cursor:
    """An open video that knows the number of its next packet.

    Seeks are inexact in many containers, so each is checked against the scan. Where they keep
    failing, the cursor reads its way there, which is slower but still needs no decoding.
    """

    def __init__(self, scanned: Packets, *, threaded: bool, strict: bool = False) -> None:
        """A `strict` decoder fails at any flaw, even one that leaves the picture whole."""
        self._scanned, self._threaded, self._strict = scanned, threaded, strict
        self._files = ExitStack()
        self._seeks_work = True
        self._rewind()

    @property
    def decoder(self) -> VideoCodecContext:
        """The stream's decoder; `packets` may replace it."""
        return self._stream.codec_context

    def close(self) -> None:
        self._files.close()

    def packets(self, key: int) -> Iterator[tuple[int, "Packet | None"]]:
        """Go to the `key`-th key and give numbered packets, with None for each that is damaged.

        A packet's timestamp is replaced by its number, which the decoder passes on to its frame.
        """
        start = int(self._scanned.keys[key])
        if self._seeks_work and key > 0 and not 0 <= start - self._next <= _NEAR:
            self._seeks_work = self._seek(key)
            if not self._seeks_work:
                self._rewind()
        if start < self._next:
            self._rewind()
        self.decoder.flush_buffers()
        return islice(self._advance(), start - self._next, None)

    def _advance(self) -> Iterator[tuple[int, "Packet | None"]]:
        sizes, broken = self._scanned.sizes, self._scanned.damage.broken
        decoder = self.decoder
        for number in range(self._next, len(sizes)):
            packet = next(self._packets, None)
            self._next += 1
            if packet is None or packet.size != sizes[number] or number in broken:
                yield number, None
            else:
                packet.pts = packet.dts = number
                yield number, None if has_hole(decoder, bytes(packet)) else packet

    def _rewind(self) -> None:
        self._files.close()
        scanned = self._scanned
        opened = open_video(scanned.path, probe=not scanned.self_describing)
        self._container, self._stream = self._files.enter_context(opened)
        self.decoder.reorder_depth = scanned.reorder_depth
        # With threads, a decoder may hand a frame over before it has marked it as damaged. H.264's
        # can be told to fail instead, though not for all that a transport stream loses.
        codec, kind = self.decoder.name, self._container.format.name
        strictness = {"err_detect": "explode"} if self._strict and codec == "h264" else {}
        self.decoder.options = {**DECODER_LIMITS, **strictness}
        if self._threaded and kind != "mpegts" and codec != "mpeg4":
            self.decoder.thread_type = ThreadType.AUTO
            self.decoder.thread_count = codec_threads()
        else:
            self.decoder.thread_count = 1
        self._packets = demux(self._container, self._stream)
        self._next = 0

    def _seek(self, key: int) -> bool:
        """Land on this key or one shortly before it."""
        marks = self._scanned.marks
        for aim in np.unique(np.maximum(key - np.array([0, 1, 4, 32]), 0))[::-1]:
            stamp = marks[aim][0]
            if stamp is None:
                continue
            with suppress(av.FFmpegError, OSError, ValueError, StopIteration):
                self._container.seek(stamp, stream=self._stream)
                packets = demux(self._container, self._stream)
                landing = next(packet for packet in packets if packet.is_keyframe)
                if landing.pos is None and marks.count(mark(landing)) > 1:
                    continue  # The clock was set back, and nothing says which of them this is.
                found = marks.index(mark(landing), max(aim - 256, 0), key + 1)
                self._packets = chain([landing], packets)
                self._next = int(self._scanned.keys[found])
                return True
        return False


class Start:
    """Tells from which frame on a decoder that began at a key can be trusted.

    A packet may be flagged as a key and be none. The decoder then gives junk until a true one. If
    it begins a gradual refresh, the H.264 decoder withholds frames until the picture is whole.
    """

    def __init__(self, codec: str, packet: int, *, trusted: bool) -> None:
        self._packet, self._trusted, self._may_withhold = packet, trusted, codec == "h264"

    def admits(self, frame: VideoFrame) -> bool:
        if not self._trusted:
            withheld = self._may_withhold and frame.pts != self._packet
            self._trusted = withheld or frame.pict_type not in (PictureType.P, PictureType.B)
            self._may_withhold = False
        return self._trusted
