"""Opening a file in FFmpeg, and nothing besides that file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer
from av.stream import Discard, Disposition, Stream
from av.video.stream import VideoStream

from unmingle.errors import InputError
from unmingle.media.clip import MAX_FRAME_PIXELS, check_size
from unmingle.media.files import first_bytes, open_input

DECODER_LIMITS = {"max_pixels": str(2 * MAX_FRAME_PIXELS)}
"""For a stream that outgrows its header. FFmpeg counts the padding of rows, hence the room."""

_NO_PROTOCOLS = {"protocol_whitelist": "none"}
"""A playlist then fails, instead of opening the files and hosts that it names."""

_NO_PROBE = {"probesize": "32", "skip_frame": "all"}

ANY_METADATA: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
"""PyAV 18, the last for Python 3.11, would otherwise refuse a file whose title is not UTF-8."""

_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}
"""FFmpeg will render these as a video of a terminal."""

_STILL = Disposition.attached_pic | Disposition.timed_thumbnails

_MOST_ERRORS = 1000
"""In a row, after which a demuxer has lost its way for good. Ogg looks through 64 kB after each."""


@contextmanager
def open_video(path: Path, *, probe: bool = True) -> Iterator[tuple[InputContainer, VideoStream]]:
    """Open a file and choose its video stream."""
    with open_container(path, "a video", probe=probe) as container:
        stream = choose_stream(path, container)
        if container.format.name.startswith("mov"):  # Its index lets the demuxer jump over them.
            for other in container.streams:
                other.discard = Discard.default if other is stream else Discard.all
        yield container, stream


@contextmanager
def open_container(path: Path, wanted: str, *, probe: bool = True) -> Iterator[InputContainer]:
    """`wanted` is what an error says that the file is not.

    To `probe` is to decode the first frames, for what the header does not say about them.
    """
    options = DECODER_LIMITS if probe else _NO_PROBE
    # A second file object carries no name, which FFmpeg could take for a protocol or a pattern.
    with open_input(path) as named, open(named.fileno(), "rb", 0, closefd=False) as file:
        try:
            container = open_alone(file, options)
        except (av.FFmpegError, OSError) as error:
            raise InputError(f"{path}: {_why_unreadable(file, wanted)}") from error
        with container:
            yield container


def open_alone(file: Any, options: dict[str, str], **demuxing: str) -> InputContainer:
    """Open something that has `read`, and none of the files and hosts that it may name."""
    limits = _NO_PROTOCOLS | demuxing
    container: InputContainer = av.open(
        file, "r", options=options, container_options=limits, **ANY_METADATA
    )
    return container


def past_errors(
    container: InputContainer, *streams: Stream, flushing: bool = False
) -> Iterator["av.Packet[Any] | None"]:
    """Packets, and None wherever the demuxer fails. Most find their way again when asked.

    The empty packets, which drain a decoder, are given only if `flushing`.
    """
    errors = 0
    while errors < _MOST_ERRORS:
        try:
            for packet in container.demux(*streams):
                if packet.size:
                    errors = 0
                elif not flushing:
                    continue
                yield packet
            return
        except (av.FFmpegError, OSError):
            errors += 1
            yield None
        except IndexError:  # PyAV, at the end of a file in which a new stream has turned up.
            return


def moving_pictures(container: InputContainer) -> list[VideoStream]:
    """The video streams that are not covers or thumbnails."""
    return [stream for stream in container.streams.video if not stream.disposition & _STILL]


def _why_unreadable(file: BinaryIO, wanted: str) -> str:
    start = first_bytes(file)
    if start[4:8] == b"ftyp":
        return "the MP4 index is missing or damaged, as when a recording or a copy is cut short"
    if start.startswith((b"#EXTM3U", b"ffconcat", b"v=0")):
        return f"is a playlist, not {wanted}"
    return f"is not {wanted} in a known format"


def choose_stream(path: Path | str, container: InputContainer) -> VideoStream:
    streams = moving_pictures(container)
    if not streams or container.format.name in _TEXT_FORMATS:
        raise InputError(f"{path}: holds {'only sound' if container.streams.audio else 'no video'}")
    streams = [stream for stream in streams if stream.codec_context is not None]
    if not streams:
        raise InputError(f"{path}: its video codec is not supported")
    # Cameras add small preview streams.
    stream = max(streams, key=lambda one: one.codec_context.width * one.codec_context.height)
    check_size(str(path), stream.codec_context.height, stream.codec_context.width)
    return stream
