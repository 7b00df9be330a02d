"""Learning from the decoder itself which frames a group holds, their order, and any damage."""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice

import av
import numpy as np
from av.video.frame import VideoFrame

from unmingle.media.video.bitstream import is_disposable
from unmingle.media.video.cursor import Cursor, FalseKeyError, Start
from unmingle.media.video.packets import Packet, Packets

_REMEMBERED = 256  # Packets, far more than a decoder holds back.


@dataclass(frozen=True)
class Survey:
    """What came of decoding one group. Frames go by the numbers of their packets."""

    start: int
    """The key from which it was decoded."""
    order: list[int]
    """The frames that came out, in the order shown."""
    settled: int
    """How many of them came out before any damage went in, and so lack none between them."""
    spoiled: int | None
    """The first damaged packet on which later ones depend."""
    corrupt: frozenset[int]
    """Damaged frames on which nothing depends."""

    def is_intact(self, packet: int) -> bool:
        return packet not in self.corrupt and (self.spoiled is None or packet < self.spoiled)


def survey(packets: Packets, groups: range, start: int, *, afresh: bool = True) -> Iterator[Survey]:
    """Decode these groups on one thread, which unlike several tells where an error lies.

    Decoding should `start` at an earlier key, for the frames predicted from before their own.
    After damage it starts afresh at the next key. Unless it does so `afresh` at the first too,
    that must be a true one.
    """
    with closing(Cursor(packets, threaded=False)) as cursor:
        stop = packets.group(groups[-1]).stop
        while start < groups.stop:
            log = _Log()
            deque(_observe(cursor, packets, start, stop, log), maxlen=0)
            first = int(packets.keys[start])
            if not (afresh or first in log.frames or log.spoiled == first):
                raise FalseKeyError(start)
            last = log.fed if log.spoiled is None else log.spoiled
            after = int(np.searchsorted(packets.keys, last, "right"))
            for key in range(max(start, groups.start), after):
                yield log.survey(start, packets.group(key))
            start, afresh = after, True


def replay(packets: Packets, key: int, found: Survey) -> Generator[VideoFrame]:
    """The frames of a group that has been surveyed, in the survey's order."""
    group = packets.group(key)
    with closing(Cursor(packets, threaded=False)) as cursor:
        frames = _observe(cursor, packets, found.start, group.stop, _Log())
        yield from (frame for frame in frames if frame.pts in group)


@dataclass
class _Log:
    frames: dict[int, list[tuple[int, int]]] = field(default_factory=dict)
    """For each packet, the rank of each of its frames and the last packet that had gone in."""
    count: int = 0
    fed: int = 0
    spoiled: int | None = None
    corrupt: set[int] = field(default_factory=set)

    def add(self, packet: int) -> None:
        self.frames.setdefault(packet, []).append((self.count, self.fed))
        self.count += 1

    def spoil(self, packet: int) -> None:
        self.spoiled = packet if self.spoiled is None else min(self.spoiled, packet)

    def survey(self, start: int, group: range) -> Survey:
        seen = sorted((*each, n) for n in group for each in self.frames.get(n, ()))
        spoiled = self.spoiled if self.spoiled is not None and self.spoiled in group else None
        return Survey(
            start=start,
            order=[packet for _, _, packet in seen],
            settled=sum(spoiled is None or fed < spoiled for _, fed, _ in seen),
            spoiled=spoiled,
            corrupt=frozenset(packet for packet in self.corrupt if packet in group),
        )


def _observe(
    cursor: Cursor, packets: Packets, key: int, stop: int, log: _Log
) -> Iterator[VideoFrame]:
    """Decode from a key until packet `stop`, a gap or damage."""
    source, first = cursor.packets(key), int(packets.keys[key])
    decoder, recent = cursor.decoder, dict[int, Packet]()
    start = Start(decoder.name, first, trusted=key == 0)

    def decode(packet: "Packet | None") -> Iterator[VideoFrame]:
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            log.spoil(log.fed)
            return
        for frame in frames:
            if frame.pts is not None and frame.pts in recent and start.admits(frame):
                log.add(frame.pts)
                if frame.is_corrupt and is_disposable(decoder, bytes(recent[frame.pts]), frame):
                    log.corrupt.add(frame.pts)
                elif frame.is_corrupt:
                    log.spoil(frame.pts)
                yield frame

    for number, packet in islice(source, stop - first):
        if number in packets.damage.gaps and number != first:
            break
        log.fed = number
        if packet is None:
            log.spoil(number)
        else:
            recent[number] = packet
            recent.pop(number - _REMEMBERED, None)
            yield from decode(packet)
        if log.spoiled is not None:
            break
    yield from decode(None)

    # A picture that gives no frame is damage too, unless it needs one from before the start.
    # Such pictures are stored before all that are shown after the key.
    given = list(log.frames)
    trailing = given[given.index(first) + 1 :] if first in log.frames else given
    expected = range(min(trailing, default=log.fed + 1) if key else first, log.fed + 1)
    for number in (n for n in expected if packets.counts[n] > 0 and n not in log.frames):
        # Where streams are spliced, the same goes for any picture that is shown before its key.
        own_key = packets.keys[packets.keys.searchsorted(number, "right") - 1]
        if not packets.stamps[number] < packets.stamps[own_key]:
            log.spoil(number)
