"""The few fields of H.264 that say how many frames a packet holds (ITU-T H.264, section 7.3)."""

import re
from dataclasses import dataclass
from functools import lru_cache

_SLICES, _SPS = {1, 2, 5}, 7
_HAVE_CHROMA_FORMAT = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}  # Profiles.

_START_CODE = b"\0\0\1"
_SLICE_START = re.compile(_START_CODE + b"[\x01\x21\x41\x61]")
_HEADER = 512  # Bytes of a unit that hold all that is read here.
LONGEST_NON_PICTURE = 1024  # Bytes of parameter sets and SEI, such as x264's list of settings.


def length_size(codec: str, extradata: bytes) -> int:
    """The bytes that state a unit's length, in H.264 or HEVC. Zero if start codes part units."""
    at = 4 if codec == "h264" else 21
    return (extradata[at] & 3) + 1 if extradata[:1] == b"\1" and extradata[at:] else 0


def nal_units(data: bytes, length_size: int) -> list[bytes]:
    """The units of a packet, or none if their lengths do not add up."""
    if not length_size:
        return [unit for unit in data.split(_START_CODE)[1:] if unit]
    units, start = [], length_size
    while start < len(data) and (length := int.from_bytes(data[start - length_size : start])):
        units.append(data[start : start + length])
        start += length + length_size
    return units if start - length_size <= len(data) else []


def is_slice(codec: str, unit: bytes) -> bool:
    return unit[0] & 31 in _SLICES if codec == "h264" else unit[0] >> 1 < 32


class FrameCounter:
    """Follows a stream packet by packet. A frame belongs to the packet of its first field."""

    def __init__(self, extradata: bytes) -> None:
        self._length_size = length_size("h264", extradata)
        self._sequence = _Sequence()
        self._first_field: tuple[int, int] | None = None
        for unit in [extradata[8:]] if self._length_size else nal_units(extradata, 0):
            self._frames_in(unit)

    def __call__(self, data: memoryview, key: bool) -> int:
        plain = not (key or self._sequence.has_fields)
        if plain and (len(data) > LONGEST_NON_PICTURE or self._holds_slice(data)):
            return 1
        units = nal_units(bytes(data), self._length_size)
        return min(sum(map(self._frames_in, units)), 1) if units else 1

    def _holds_slice(self, data: memoryview) -> bool:
        """A shortcut for the usual packet, which may miss a slice that is there."""
        if size := self._length_size:
            return len(data) > size and data[size] & 31 in _SLICES
        return bool(_SLICE_START.search(data))

    def _frames_in(self, unit: bytes) -> int:
        kind = unit[0] & 31 if unit else 0
        try:
            if kind == _SPS:
                self._sequence = _read_sequence(unit[:_HEADER])
            elif kind in _SLICES:
                return self._begins_frame(_Bits(unit)) if self._sequence.has_fields else 1
        except ValueError:  # The unit is damaged, which the decoder will report.
            return kind in _SLICES
        return 0

    def _begins_frame(self, bits: "_Bits") -> bool:
        if bits.golomb():  # first_mb_in_slice
            return False
        bits.skip_golombs(2)
        number, is_field = bits.read(self._sequence.frame_num_bits), bits.read(1)
        bottom = bits.read(1)
        completes = bool(is_field) and self._first_field == (number, 1 - bottom)
        self._first_field = (number, bottom) if is_field and not completes else None
        return not completes


@dataclass(frozen=True)
class _Sequence:
    frame_num_bits: int = 4
    has_fields: bool = False


class _Bits:
    def __init__(self, unit: bytes) -> None:
        payload = unit[1:_HEADER].replace(b"\0\0\3", b"\0\0")
        self._bits, self._at = f"{int.from_bytes(payload):0{8 * len(payload)}b}", 0

    def read(self, count: int) -> int:
        self._at += count
        return int(self._bits[self._at - count : self._at], 2)

    def golomb(self) -> int:
        return self.read(2 * (self._bits.index("1", self._at) - self._at) + 1) - 1

    def skip_golombs(self, count: int) -> None:
        for _ in range(count):
            self.golomb()


@lru_cache(4)
def _read_sequence(unit: bytes) -> _Sequence:
    bits = _Bits(unit)
    profile = bits.read(24) >> 16
    bits.golomb()
    if profile in _HAVE_CHROMA_FORMAT:
        full_chroma = bits.golomb() == 3
        if full_chroma:
            bits.read(1)
        bits.skip_golombs(2)
        if bits.read(2) & 1:  # seq_scaling_matrix_present_flag
            for number in range(12 if full_chroma else 8):
                if bits.read(1):
                    _skip_scaling_list(bits, 16 if number < 6 else 64)
    frame_num_bits, order_type = bits.golomb() + 4, bits.golomb()
    if order_type == 0:
        bits.golomb()
    elif order_type == 1:
        bits.read(1)
        bits.skip_golombs(2)
        bits.skip_golombs(bits.golomb())
    bits.golomb()
    bits.read(1)
    bits.skip_golombs(2)
    return _Sequence(frame_num_bits, has_fields=not bits.read(1))


def _skip_scaling_list(bits: _Bits, size: int) -> None:
    scale = 8
    for _ in range(size):
        code = bits.golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if not scale:
            return
