"""Decoding chosen frames of a video, each exactly as it comes out of a full pass."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import pairwise, takewhile
from pathlib import Path

import av
import numpy as np
from av.video.frame import PictureType, VideoFrame

from unmingle.media.video.cursor import Cursor
from unmingle.media.video.timeline import MAX_REORDER, Timeline

Numbered = Iterator[tuple[int, VideoFrame]]

_CAN_SKIP = {"h264", "mpeg1video", "mpeg2video", "mpeg4"}
"""Codecs in which no frame depends on a non-reference frame. In HEVC, a higher layer may."""


class _DamageError(Exception):
    """A frame did not come out sound."""


class _FalseKeyError(Exception):
    """A packet marked as a key is no whole picture, as in a stream that refreshes gradually."""


def decode(path: Path, timeline: Timeline, wanted: Sequence[int]) -> Numbered:
    """Yield the wanted frames, which are in rising order, and stop at the first damage.

    A threaded decoder reports an error late or never, and loses good frames with it. So from
    the first irregularity on, a single thread takes over.
    """
    done, threaded = 0, True
    while done < len(wanted):
        try:
            for item in _attempt(path, timeline, wanted[done:], threaded):
                yield item
                done += 1
        except _FalseKeyError:
            timeline = timeline.with_one_key()
        except (_DamageError, av.FFmpegError, OSError):
            if not threaded:
                return
            threaded = False


def _attempt(path: Path, timeline: Timeline, wanted: Sequence[int], threaded: bool) -> Numbered:
    """Yield every wanted frame, or raise."""
    with closing(Cursor(path, timeline, threaded=threaded)) as cursor:
        for run in _runs(timeline, wanted):
            key = int(timeline.key_for(run[0]))
            if threaded:
                frames = _frames(cursor, timeline, key, run)
            else:
                span = range(int(timeline.key_frames[key]), run[-1] + 1)
                frames = _fill(_frames(cursor, timeline, key, span), span)
            for index in run:
                found = next((item for item in frames if item[0] >= index), None)
                if found is None or found[0] != index:
                    raise _DamageError
                yield found


def _runs(timeline: Timeline, wanted: Sequence[int]) -> list[Sequence[int]]:
    """Split the wanted frames wherever a jump to a key saves decoding."""
    frames = np.asarray(wanted)
    jumps = timeline.key_frames[timeline.key_for(frames[1:])] > frames[:-1] + 1
    edges = [0, *(np.flatnonzero(jumps) + 1), len(wanted)]
    return [wanted[start:stop] for start, stop in pairwise(edges)]


def _fill(frames: Numbered, span: range) -> Numbered:
    """Repeat the last picture for each packet that has none, as a player would.

    Encoders write such packets for frames that did not change.
    """
    expected, held = span.start, None
    for index, frame in frames:
        yield from ((missing, held or frame) for missing in range(expected, index))
        yield index, frame
        expected, held = index + 1, frame
    if held:
        yield from ((missing, held) for missing in range(expected, span.stop))


def _frames(cursor: Cursor, timeline: Timeline, key: int, run: Sequence[int]) -> Numbered:
    """Yield sound frames with their indices, decoding from a key as far as `run` needs."""
    number = _look_up if timeline.ordered else _count
    waiting = []
    for index, frame in number(_decoded(cursor, timeline, key, run), timeline, key):
        if frame.is_corrupt:
            raise _DamageError
        waiting.append((index, frame))
        # A frame predicted from a later one is only as sound as that one proves to be.
        if not timeline.leans_ahead[_packet(frame)]:
            yield from waiting
            waiting = []
    yield from waiting


def _decoded(
    cursor: Cursor, timeline: Timeline, key: int, run: Sequence[int]
) -> Iterator[VideoFrame]:
    """Yield what the decoder gives, each frame stamped with the number of its packet."""
    stop = int(timeline.packet_of[run[0] : run[-1] + 1].max()) + 1
    stop = min(stop if timeline.ordered else stop + MAX_REORDER, len(timeline.frame_of))
    packets = cursor.packets(key, stop)
    decoder = cursor.decoder
    may_skip = timeline.ordered and decoder.name in _CAN_SKIP
    for number, packet in packets:
        index = int(timeline.frame_of[number])
        decoder.skip_frame = "NONREF" if may_skip and index not in run else "DEFAULT"
        packet.pts = packet.dts = number
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            if timeline.leans_back(number, key):
                continue
            if timeline.ordered:
                yield from _shown_before(decoder.decode(None), timeline, number)
            raise
        yield from frames
    yield from decoder.decode(None)


def _shown_before(frames: list[VideoFrame], timeline: Timeline, lost: int) -> Iterator[VideoFrame]:
    """The frames that are shown before any from packet `lost` on."""
    limit = timeline.first_frame_from(lost)
    return takewhile(lambda frame: timeline.frame_of[_packet(frame)] < limit, frames)


def _look_up(frames: Iterator[VideoFrame], timeline: Timeline, key: int) -> Numbered:
    """Number frames by their packets, leaving out those that lean back past the key."""
    numbered = ((int(timeline.frame_of[_packet(frame)]), frame) for frame in frames)
    numbered = (item for item in numbered if item[0] >= timeline.key_frames[key])
    if timeline.key_frames[key] > 0:
        first = next(numbered, None)
        if not first or first[0] != timeline.key_frames[key] or first[1].pict_type == PictureType.P:
            raise _FalseKeyError
        yield first
    yield from numbered


def _count(frames: Iterator[VideoFrame], timeline: Timeline, key: int) -> Numbered:
    """Number frames as they come out, taking bearings at each key.

    All that is stored before a key is shown before all that is stored after it. Only the frames
    that lean back past the first key go missing, so counting starts at the one after.
    """
    upcoming, index = (key + 1 if key else 0), None
    for frame in frames:
        while upcoming < len(timeline.keys) and _packet(frame) >= timeline.keys[upcoming]:
            upcoming, index = upcoming + 1, int(timeline.key_frames[upcoming])
        if index is not None:
            yield index, frame
            index += 1


def _packet(frame: VideoFrame) -> int:
    if frame.pts is None:
        raise _DamageError
    return frame.pts
