"""Writing coded frames into a new MP4 or QuickTime file, with or without sound."""

from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from fractions import Fraction
from heapq import merge
from pathlib import Path
from typing import Any, TypeAlias

import av
from av.container import OutputContainer
from av.video.stream import VideoStream

from unmingle.media.video.encoding import open_container

AnyPacket: TypeAlias = "av.Packet[Any]"

Sound = Callable[[OutputContainer], Generator[AnyPacket]]
"""Adds a stream to a file, and returns that stream's packets."""

_TAGGED = {"hevc", "prores", "dnxhd", "dvvideo"}
"""Codecs whose four-letter tag tells players which variant they have."""


def remux(
    path: Path,
    model: VideoStream,
    packets: Iterable[AnyPacket],
    scale: int,
    sound: Sound | None = None,
    **options: str,
) -> None:
    """Write packets that are coded as the `model`'s, and keep its rotation and colour tags.

    The suffix chooses the format, and `options` are its muxer's. The clock has `scale` ticks a
    second. An edit list hides whatever comes before time 0.
    """
    with ExitStack() as opened:
        file = opened.enter_context(path.open("wb"))
        container = opened.enter_context(open_container(file, path.suffix[1:], scale, **options))
        stream = container.add_stream_from_template(model, opaque=True)
        stream.time_base = Fraction(1, scale)
        stream.codec_context.sample_aspect_ratio = model.sample_aspect_ratio or Fraction(1)
        if tag := _tag(model):
            stream.codec_context.codec_tag = tag
        heard = opened.enter_context(closing(sound(container))) if sound else ()
        for packet in merge(into(stream, packets), heard, key=_decoding_time):
            container.mux(packet)


def _tag(model: VideoStream) -> str | None:
    """None leaves it to FFmpeg, whose "hev1" for HEVC is refused by Apple's players."""
    coder, is_quicktime = model.codec_context, model.container.format.name.startswith("mov")
    codec = coder.codec.canonical_name
    if is_quicktime and codec in _TAGGED and coder.codec_tag != "hev1":
        return coder.codec_tag
    return "hvc1" if codec == "hevc" else None


def into(stream: "av.stream.Stream", packets: Iterable[AnyPacket]) -> Generator[AnyPacket]:
    """The packets, addressed to a stream of the file that is being written."""
    for packet in packets:
        packet.stream = stream
        yield packet


def _decoding_time(packet: AnyPacket) -> float:
    return float((packet.dts or 0) * packet.time_base)
