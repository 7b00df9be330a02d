"""What the bytes of a packet tell without decoding them."""

import re
from collections.abc import Callable

import av
from av.video.codeccontext import VideoCodecContext
from av.video.frame import PictureType, VideoFrame
from av.video.stream import VideoStream

from unmingle.media.video import h264

Counter = Callable[[memoryview, bool], int | None]
"""From a packet and its key flag, how many frames it gives. None if only decoding can tell."""

CAN_SKIP = {"h264", "mpeg1video", "mpeg2video", "mpeg4"}
"""Codecs in which no frame depends on a non-reference frame. In HEVC, a higher layer may."""

_DECODE_ANYTHING = {"hevc", "vp8", "vp9", "av1"}
"""Codecs whose decoders make a picture of zeros without complaint. None writes long runs of them,
but as padding after a picture."""

_NEVER_START_BLANK = CAN_SKIP | _DECODE_ANYTHING | {"mjpeg", "prores"}

BLANK = bytes(16)
_ZEROS = bytes(256)
_DATA = re.compile(rb"[^\0]")

_PLACEHOLDER = 19
"""Bytes. Xvid pads packed B-frames with such packets, and others write them for "no change"."""


def frame_counter(codec: VideoCodecContext) -> Counter:
    """A counter for one pass over a stream."""
    match codec.codec.canonical_name:
        case "h264":
            return h264.FrameCounter(codec.extradata or b"")
        case "hevc":
            return _hevc_counter(codec.extradata or b"")
        case "vp8":
            return lambda data, _: data[0] >> 4 & 1  # show_frame
        case "vp9":
            return _vp9_frames
        case "av1":
            return lambda *_: 1  # A temporal unit shows exactly one frame.
    return lambda data, _: 1 if len(data) > _PLACEHOLDER else None


def is_wiped(codec: str, data: memoryview) -> bool:
    """Whether zeros stand where the packet's header should be."""
    return data[: len(BLANK)] == BLANK and codec in _NEVER_START_BLANK


def has_hole(codec: str, data: memoryview) -> bool:
    """Whether zeros stand within a picture, where the decoder would not report them."""
    if codec not in _DECODE_ANYTHING or (start := bytes(data).find(_ZEROS)) < 0:
        return False
    resumed = _DATA.search(data, start)
    return resumed is not None and not (codec == "hevc" and resumed[0] == b"\1")


def is_disposable(
    codec: VideoCodecContext, packet: "av.Packet[VideoStream]", frame: VideoFrame
) -> bool:
    """Whether no other frame is predicted from this one."""
    if codec.name == "h264":
        return not h264.FrameCounter(codec.extradata or b"").is_reference(memoryview(packet))
    return codec.name in CAN_SKIP and frame.pict_type == PictureType.B


def _vp9_frames(data: memoryview, _: bool) -> int:
    if data[-1] >> 5 == 0b110:  # A superframe, which ends in a frame that is shown.
        return 1
    header = data[0] << 8 | (data[1] if len(data) > 1 else 0)
    if header >> 12 & 3 == 3:  # Profile 3 has one more bit before the flags.
        header <<= 1
    return int(bool(header & 0b1010 << 8))  # show_existing_frame or show_frame


def _hevc_counter(extradata: bytes) -> Counter:
    length_size = (extradata[21] & 3) + 1 if extradata[:1] == b"\1" and extradata[21:] else 0

    def count(data: memoryview, _: bool) -> int | None:
        if len(data) > h264.LONGEST_NON_PICTURE:
            return 1
        kinds = [unit[0] >> 1 for unit in h264.nal_units(bytes(data), length_size)]
        return int(min(kinds) < 32) if kinds else None

    return count
