"""The sound that goes with some of a video's frames, ready to be written beside them."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from fractions import Fraction
from functools import partial
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.container import InputContainer, OutputContainer
from numpy.typing import NDArray

from unmingle.errors import InputError, TruncatedInputError
from unmingle.media.audio.track import Track, open_track
from unmingle.media.channels import all_channels
from unmingle.media.clip import Clip
from unmingle.media.container import open_video, past_errors
from unmingle.media.files import open_input, warn
from unmingle.media.video.file import VideoFile
from unmingle.media.video.muxing import AnyPacket, Sound, into

_PORTABLE = {"aac", "ac3", "alac", "eac3", "mp3"}
_COPIED = {"mov": _PORTABLE, "mp4": _PORTABLE | {"flac", "opus"}}
"""The codecs that each format holds, and that its players know."""

_AAC_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 88200, 96000)
_AAC_BITS = 96_000  # A second, for each channel.
_MOST_AAC_CHANNELS = 8

_PRE_ROLL = 0.2  # Seconds that a decoder needs to hear before it gives the true sound.
_SEEK_MARGINS = (1, 10, 100)  # Seconds. A seek may land late, and is then tried from further back.
_STEADY = 0.25  # Seconds by which a frame's timestamp may stray from its time.
_OPENING = 50  # Frames whose timestamps vote on when the first is shown.

Samples = NDArray[np.float32]


@contextmanager
def open_soundtrack(clip: Clip) -> Iterator["Soundtrack | None"]:
    """None if the clip has no sound, and with a warning if it has some that cannot be read."""
    with ExitStack() as opened:
        soundtrack = None
        if isinstance(video := all_channels(clip), VideoFile):
            with open_video(video.index.packets.path) as (container, picture):
                has_sound = bool(container.streams.audio)
                start = float((picture.start_time or 0) * (picture.time_base or 0))
            try:
                soundtrack = Soundtrack(video, start, opened) if has_sound else None
            except InputError as error:
                warn(clip.name, f"the outputs have no sound ({error})")
        yield soundtrack


class Soundtrack:
    """Times are the clip's. Going through them in order decodes the sound only once."""

    _run: Samples
    """The samples that were decoded last."""
    _position: int
    """Of the first of them in the track."""

    def __init__(self, video: VideoFile, start: float, opened: ExitStack) -> None:
        """The video's stream states that it begins at `start` on the file's clock."""
        packets, numbers = video.index.packets, video.timeline.numbers
        stamps = packets.stamps[video.index.packet_of[: len(numbers)]] * float(packets.tick or 0)
        offsets = np.nan_to_num(stamps - video.times[numbers], nan=start)
        # The stream may begin with frames that cannot be decoded, which the clip lacks.
        self._origin = max(float(np.median(offsets[:_OPENING])), start)
        self._is_steady = bool(np.abs(offsets - self._origin).max() < _STEADY)
        self._path, self._opened = packets.path, opened
        self._track = opened.enter_context(_open(self._path))
        self._rewind(self._track)

    def forms(self, kind: str, start: float, end: float, lead: float = 0) -> list[Sound]:
        """Ways to write this part from time 0 into a file of this `kind`, the best first.

        The best is to copy its packets, with `lead` seconds before them. Damage can make that fail.
        """
        stream, forms = self._track.stream, [self.encoded(kind, start, end)]
        is_timed = self._is_steady and stream.container.format.name != "avi"
        if is_timed and stream.codec_context.codec.canonical_name in _COPIED[kind]:
            span = self._origin + start, self._origin + end
            forms.insert(0, partial(self._copy, *span, lead + _PRE_ROLL))
        return forms

    def encoded(self, kind: str, start: float, end: float, at: float = 0) -> Sound:
        """Exactly this part, from time `at` on: as PCM for a "mov", and as AAC for an "mp4"."""
        return partial(self._encode, kind, start, end, at)

    def _copy(
        self, start: float, end: float, lead: float, file: OutputContainer
    ) -> Generator[AnyPacket]:
        stream = file.add_stream_from_template(self._track.stream, opaque=True)
        return into(stream, self._packets(start, end, lead))

    def _packets(self, start: float, end: float, lead: float) -> Generator[AnyPacket]:
        """Only sound that runs on to `start` is hidden before it. A gap there misleads players."""
        passed, hidden = start - lead, list[AnyPacket]()
        with closing(_packets_from(self._path, passed)) as packets:
            for packet in takewhile(lambda packet: _seconds(packet) < end, packets):
                if (time := _seconds(packet)) > passed and not packet.is_corrupt:
                    if time - passed > _PRE_ROLL:
                        hidden.clear()
                    passed = time
                    packet.pts = packet.dts = round((time - start) / packet.time_base)
                    hidden.append(packet)
                    if time >= start:
                        yield from hidden
                        hidden.clear()

    def _encode(
        self, kind: str, start: float, end: float, at: float, file: OutputContainer
    ) -> Generator[AnyPacket]:
        rate, channels = self._track.rate, self._track.channels
        layout = self._track.stream.codec_context.layout.name
        if kind == "mov":
            stream = file.add_stream("pcm_s24le", rate, layout=layout)
        else:
            if channels > _MOST_AAC_CHANNELS:
                channels, layout = 2, "stereo"
            usual = f"{channels}c"  # FFmpeg's usual layout for so many.
            stream = file.add_stream("aac", rate if rate in _AAC_RATES else 48000, layout=usual)
            stream.codec_context.bit_rate = _AAC_BITS * channels
        first, stop = (round((self._origin - self._track.origin + x) * rate) for x in (start, end))

        def packets() -> Generator[AnyPacket]:
            for position, samples in self._samples(first, stop):
                packed = samples[:, :channels].reshape(1, -1)
                frame = av.AudioFrame.from_ndarray(packed, "flt", layout)
                frame.rate, frame.time_base = rate, Fraction(1, rate)
                frame.pts = position - first + round(at * rate)
                yield from stream.encode(frame)
            yield from stream.encode(None)

        return packets()

    def _samples(self, first: int, stop: int) -> Iterator[tuple[int, Samples]]:
        """Those of the track's samples that lie in this range, in runs, each with its position."""
        if max(first, 0) < self._position:
            self._rewind(self._opened.enter_context(_open(self._path)))
        while self._position < stop:
            position, run = self._position, self._run
            if len(wanted := run[max(first - position, 0) : stop - position]):
                yield max(first, position), wanted
            if position + len(run) > stop or (following := next(self._runs, None)) is None:
                return
            self._position, self._run = position + len(run), following

    def _rewind(self, track: Track) -> None:
        def runs() -> Iterator[Samples]:
            with suppress(TruncatedInputError):  # What is lost has been given as silence.
                yield from track.read()

        self._runs, self._position, self._run = runs(), 0, np.empty((0, 1), np.float32)


@contextmanager
def _open(path: Path) -> Iterator[Track]:
    with open_input(path) as file, open_track(path, file, None) as track:
        yield track


def _packets_from(path: Path, start: float) -> Generator[AnyPacket]:
    """The timed packets of a file's sound, from one that is no later than `start` if it has any."""
    for margin in (*_SEEK_MARGINS, None):
        with _open(path) as track:
            container = cast(InputContainer, track.stream.container)
            if margin is not None:
                if (aim := round((start - margin) * av.time_base)) <= (container.start_time or 0):
                    continue
                with suppress(av.FFmpegError, OSError):
                    container.seek(aim)
            packets = past_errors(container, track.stream)
            timed = (packet for packet in packets if packet and packet.pts is not None)
            first = list(islice(timed, 1))
            if margin is None or (first and _seconds(first[0]) <= start):
                yield from chain(first, timed)
                return


def _seconds(packet: AnyPacket) -> float:
    return float((packet.pts or 0) * packet.time_base)
