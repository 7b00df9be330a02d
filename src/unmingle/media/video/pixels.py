"""From a decoder's frames to upright arrays."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from av.sidedata.sidedata import Type as SideData
from av.video.frame import VideoFrame
from av.video.reformatter import Colorspace, VideoReformatter

from unmingle.media.clip import Colour, Image
from unmingle.media.orientation import Orientation

_FORMATS = {
    "grey": {"byte": "gray", "deep": "gray16le", "float": "grayf32le"},
    "colour": {"byte": "rgb24", "deep": "rgb48le", "float": "gbrpf32le"},
}

_UNSPECIFIED, _BT709, _PAL, BT601, _BT2020 = 2, 1, 5, 6, 9  # Codes of ITU-T H.273.

MATRICES = {
    _BT709: Colorspace.ITU709,
    _PAL: Colorspace.ITU601,
    BT601: Colorspace.ITU601,
    _BT2020: Colorspace.BT2020,
}
"""FFmpeg's scaler has its own codes for them."""


@dataclass(frozen=True)
class Layout:
    """The form of a clip's first frame, to which every other is converted."""

    height: int
    width: int
    pixel_format: str
    orientation: Orientation
    colour: Colour

    @classmethod
    def of(cls, frame: VideoFrame) -> Self:
        name, first = frame.format.name, frame.format.components[0]
        depth = "float" if "f32" in name or "f16" in name else "deep" if first.bits > 8 else "byte"
        matrix = frame.side_data.get(SideData.DISPLAYMATRIX)
        return cls(
            frame.height,
            frame.width,
            _FORMATS["grey" if _is_grey(frame) else "colour"][depth],
            Orientation.from_display_matrix(bytes(matrix)) if matrix else Orientation(),
            Colour(_known(frame.color_primaries), _known(frame.color_trc), _matrix(frame)),
        )

    def convert(self, frame: VideoFrame, reformatter: VideoReformatter) -> Image:
        """Apply the frame's own range and colour matrix, and turn it upright."""
        converted = reformatter.reformat(
            frame, self.width, self.height, self.pixel_format, _assumed_matrix(frame), threads=1
        )
        image = converted.to_ndarray()
        # With nothing to convert, these are pixels from which the decoder may yet predict.
        return self.orientation.upright(image.copy() if converted is frame else image)


def _known(code: int) -> int:
    return _BT709 if code in (0, _UNSPECIFIED, 3) else int(code)  # 0 and 3 are reserved.


def _assumed_matrix(frame: VideoFrame) -> Colorspace | None:
    """For a frame that names no matrix, the one that players take. FFmpeg would take BT.601."""
    if frame.colorspace != _UNSPECIFIED or frame.format.is_rgb or _is_grey(frame):
        return None
    return MATRICES[_matrix(frame)]


def _matrix(frame: VideoFrame) -> int:
    if frame.colorspace in MATRICES:
        return int(frame.colorspace)
    if frame.color_primaries == _BT2020:
        return _BT2020
    return _BT709 if frame.width >= 1280 or frame.height > 576 else BT601


def _is_grey(frame: VideoFrame) -> bool:
    if frame.format.has_palette:  # How ImageJ and many cameras write grey into an AVI.
        palette = np.frombuffer(bytes(frame.planes[1]), np.uint8).reshape(-1, 4)[:, :3]
        return bool((palette == palette[:, :1]).all())
    return sum(not part.is_alpha for part in frame.format.components) == 1
