"""Decoding onwards from one key at full speed, with every frame checked against the index."""

from collections import deque
from collections.abc import Container, Generator, Sequence

import av
from av.video.frame import PictureType, VideoFrame

from unmingle.media.video.bitstream import CAN_SKIP
from unmingle.media.video.cursor import Cursor, FalseKeyError, Start
from unmingle.media.video.index import HIDDEN, Index
from unmingle.media.video.timing import MAX_REORDER

Numbered = Generator[tuple[int, VideoFrame]]


class IrregularError(Exception):
    """There is damage, or frames do not come out as the index says. A survey can tell which."""


class Run:
    """A decoder on its way through a video. It can rest between two calls of `frames`."""

    def __init__(self, cursor: Cursor, index: Index, key: int, *, afresh: bool) -> None:
        """`afresh` is whether a full pass starts at this key too, so that it need not be whole."""
        self.cursor, self._index, self._key = cursor, index, key
        self._source, self._fed = cursor.packets(key), int(index.packets.keys[key])
        self._first, self._decoder = self._fed, cursor.decoder
        self._start = Start(self._decoder.name, self._first, trusted=key == 0)
        self._proven = afresh
        self._may_skip = index.ordered and index.reorders and self._decoder.name in CAN_SKIP
        self._may_skip &= not index.packets.has_parts
        self._expected: int | None = None if key else 0
        self._skipped: set[int] = set()
        self._held: list[tuple[int, VideoFrame]] = []
        self._ready: deque[tuple[int, VideoFrame]] = deque()
        self._furthest, self._drained = 0, False
        self.position = 0
        """The first frame that it can still give."""
        self.can_rest = True
        """False while it decodes, and so after any failure."""

    def frames(self, wanted: Sequence[int], *, finish: bool) -> Numbered:
        """Yield these frames, which are in rising order.

        To `finish` spares decoding what a threaded decoder wants to see ahead, and ends the run.
        """
        stop = self._last_packet(wanted) + 1 if finish and self._index.ordered else None
        lookup = wanted if isinstance(wanted, range) else set(wanted)
        for index in wanted:
            self.can_rest = False
            while not self._ready or self._ready[0][0] < index:
                if self._ready:
                    self._ready.popleft()
                else:
                    self._feed(lookup, wanted[-1], stop)
            if self._ready[0][0] > index:
                raise IrregularError
            self.position, self.can_rest = max(self.position, index + 1), True
            yield self._ready.popleft()

    def _last_packet(self, wanted: Sequence[int]) -> int:
        """Only the frame after the last can show that the last is in its place."""
        index, last = self._index, wanted[-1]
        check = index.reorders and not index.is_sure_key(last)
        needed = index.packet_of[max(last - 4 * MAX_REORDER, 0) : last + 1 + check].max()
        return int(needed) + index.packets.has_parts

    def _feed(self, wanted: Container[int], last: int, stop: int | None) -> None:
        if self._drained:
            raise IrregularError if self._proven else FalseKeyError(self._key)
        item = None if stop is not None and self._fed >= stop else next(self._source, None)
        number, packet = item or (self._fed, None)
        self._drained = item is None
        if item:
            if packet is None or (
                number in self._index.packets.damage.gaps and number != self._first
            ):
                raise IrregularError
            self._fed += 1
        if item and self._may_skip:
            skip = self._skip(number, wanted, last)
            self._decoder.skip_frame = "NONREF" if skip else "DEFAULT"
        try:
            frames = self._decoder.decode(packet)
        except av.FFmpegError as error:
            raise IrregularError from error
        for frame in frames:
            if frame.pts is None or frame.is_corrupt:
                raise IrregularError
            if self._admits(frame, frame.pts):
                (self._look_up if self._index.ordered else self._count)(frame, frame.pts)

    def _admits(self, frame: VideoFrame, packet: int) -> bool:
        """Wait for the key's own frame. A gradual refresh only comes close to a full pass."""
        trusted = self._start.admits(frame)
        if not self._proven and packet == self._first:
            self._proven = frame.pict_type not in (PictureType.P, PictureType.B)
        if not self._proven and packet > self._first + 2 * MAX_REORDER:
            raise FalseKeyError(self._key)
        return trusted and self._proven

    def _skip(self, packet: int, wanted: Container[int], last: int) -> bool:
        """Leave out a frame on which none depends, unless it vouches for a wanted one's place."""
        frame = int(self._index.frame_of[packet])
        if frame == HIDDEN or frame > last or not self._index.leans_ahead[packet]:
            return False
        if not self._index.regular[frame] or any(frame + by in wanted for by in (0, 1, -1)):
            return False
        self._skipped.add(frame)
        self.position = max(self.position, frame + 2)
        return True

    def _look_up(self, frame: VideoFrame, packet: int) -> None:
        """Number a frame by its packet, and see that none is missing or out of order."""
        index, expected = self._index, self._expected
        number = int(index.frame_of[packet])
        if expected is None and number < index.key_frames[self._key]:
            return
        expected = number if expected is None else expected
        if number < expected < len(index.packet_of) and index.packet_of[expected] == packet:
            number = expected  # The packet holds several frames.
        passed = (n for n in range(expected, number) if n not in self._skipped)
        unfed = self._fed if self._drained else len(index.frame_of)
        if number < expected or any(index.packet_of[n] < unfed for n in passed):
            raise IrregularError
        self._skipped.difference_update(range(expected, number + 1))
        self._expected = number + 1
        unsure = packet == self._first and self._key > 0 and not index.is_sure_key(number)
        self._hold(number, frame, release=not (index.leans_ahead[packet] or unsure))

    def _count(self, frame: VideoFrame, packet: int) -> None:
        """Number frames as they come out, from the first group that lacks none."""
        index, keys = self._index, self._index.packets.keys
        if self._expected is None:
            group = int(keys.searchsorted(packet, "right")) - 1
            if self._furthest == 0 or self._furthest >= keys[group]:
                self._furthest = max(self._furthest, packet)
                return
            self._expected = int(index.group_frames[group])
        self._furthest, self._expected = max(self._furthest, packet), self._expected + 1
        complete = index.frames_before[self._furthest + 1] == self._expected
        self._hold(self._expected - 1, frame, release=bool(complete))

    def _hold(self, number: int, frame: VideoFrame, *, release: bool) -> None:
        """A frame that is predicted from a later one is only as intact as that one proves to be."""
        self._held.append((number, frame))
        if release:
            self._ready.extend(self._held)
            self._held.clear()
        elif len(self._held) > 4 * MAX_REORDER:
            raise IrregularError
