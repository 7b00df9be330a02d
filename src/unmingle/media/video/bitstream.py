"""What the bytes of a packet tell without decoding them."""

from collections.abc import Callable
from functools import partial

from av.video.codeccontext import VideoCodecContext
from av.video.frame import PictureType, VideoFrame

from unmingle.media.video import h264
from unmingle.media.video.packets import UNKNOWN

Counter = Callable[[memoryview, bool], int]
"""From a packet and its key flag, how many frames it gives, or `UNKNOWN`."""

CAN_SKIP = {"h264", "mpeg1video", "mpeg2video", "mpeg4"}
"""Codecs in which no frame depends on a non-reference frame. In HEVC, a higher layer may."""

REPORT_DAMAGE = CAN_SKIP
"""Codecs whose decoders mark a frame in which they have concealed damage."""

_NO_HOLES = {"h264", "hevc", "vp8", "vp9", "av1"}
NEVER_START_BLANK = CAN_SKIP | _NO_HOLES | {"mjpeg", "prores", "dvvideo"}

BLANK = bytes(16)
_HOLE = bytes(256)

_PLACEHOLDER = 19
"""Bytes. Xvid pads packed B-frames with such packets, and others write them for "no change"."""


def frame_counter(codec: VideoCodecContext) -> Counter:
    """A counter for one pass over a stream."""
    match codec.codec.canonical_name:
        case "h264":
            return h264.FrameCounter(codec.extradata or b"")
        case "hevc":
            return partial(_hevc_frames, h264.length_size("hevc", codec.extradata or b""))
        case "vp8":
            return lambda data, _: data[0] >> 4 & 1  # show_frame
        case "vp9":
            return _vp9_frames
        case "av1":
            return lambda *_: 1  # A temporal unit shows exactly one frame.
    return lambda data, _: 1 if len(data) > _PLACEHOLDER else UNKNOWN


def has_hole(codec: VideoCodecContext, data: bytes) -> bool:
    """Whether zeros stand within a picture, of which a decoder may make one without complaint.

    H.264 and HEVC never have three in a slice, and the others no long runs but as padding.
    """
    name = codec.codec.canonical_name
    if name not in _NO_HOLES or _HOLE not in data:
        return False
    pictures = _slices(codec, data) if name in ("h264", "hevc") else [data]
    return any(_HOLE in picture.rstrip(b"\0") for picture in pictures)


def is_disposable(codec: VideoCodecContext, data: bytes, frame: VideoFrame) -> bool:
    """Whether no other frame is predicted from this one."""
    if codec.name == "h264":
        return {unit[0] >> 5 for unit in _slices(codec, data)} == {0}  # nal_ref_idc
    return codec.name in CAN_SKIP and frame.pict_type == PictureType.B


def _slices(codec: VideoCodecContext, data: bytes) -> list[bytes]:
    units = h264.nal_units(data, h264.length_size(codec.name, codec.extradata or b""))
    return [unit for unit in units if h264.is_slice(codec.name, unit)]


def _vp9_frames(data: memoryview, _: bool) -> int:
    if data[-1] >> 5 == 0b110:  # A superframe, which ends in a frame that is shown.
        return 1
    header = data[0] << 8 | (data[1] if len(data) > 1 else 0)
    if header >> 12 & 3 == 3:  # Profile 3 has one more bit before the flags.
        header <<= 1
    return int(bool(header & 0b1010 << 8))  # show_existing_frame or show_frame


def _hevc_frames(length_size: int, data: memoryview, _: bool) -> int:
    if len(data) > h264.LONGEST_NON_PICTURE:
        return 1
    units = h264.nal_units(bytes(data), length_size)
    return int(not units or any(h264.is_slice("hevc", unit) for unit in units))
