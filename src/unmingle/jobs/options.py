"""What a run can be asked for. The command line reads this before it loads anything heavy."""

from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import ClassVar, Self

Box = tuple[int, int, int, int]
"""Left, top, width and height, in pixels."""


class Output(StrEnum):
    MASK = "mask"
    MASK_PNG = "mask-png"
    BACKGROUND = "background"
    FOREGROUND = "foreground"
    CUTOUT = "cutout"
    OBJECTS = "objects"
    PLATE = "plate"
    REPORT = "report"


USUAL_OUTPUTS = tuple(output for output in Output if output not in (Output.MASK_PNG, Output.CUTOUT))


@dataclass(frozen=True)
class VideoSettings:
    """The options of `unmingle.separate_video`, with regions to ignore as boxes or pictures."""

    command: ClassVar = "video"

    method: str = "lowrank"
    sensitivity: float = 1.0
    min_area: int = 0
    ignore: tuple[Box | Path, ...] = ()
    start: float | None = None
    end: float | None = None
    rate: float | None = None
    channel: int | str | None = None
    series: int | str | None = None
    threads: int | None = None
    quality: str = "normal"
    keep_shadows: bool = False
    absorb_after: float | None = None
    background: Path | None = None
    weights: Path | None = None
    device: str = "cpu"
    segment: int | None = None
    """The most frames in a segment. By default there is one for each planned background."""

    @property
    def files(self) -> list[Path]:
        """Those that the options name."""
        named = (*self.ignore, self.background, self.weights)
        return [file for file in named if isinstance(file, Path)]

    def absolute(self) -> Self:
        """The same for a process with another working folder."""
        return replace(
            self,
            ignore=tuple(x.absolute() if isinstance(x, Path) else x for x in self.ignore),
            background=self.background and self.background.absolute(),
            weights=self.weights and self.weights.absolute(),
        )


@dataclass(frozen=True)
class FitSettings:
    """The options of `unmingle.fit_background`."""

    start: float | None = None
    end: float | None = None
    quality: str = "normal"
    sensitivity: float = 1.0
    rate: float | None = None
    channel: int | str | None = None
    series: int | str | None = None
    threads: int | None = None


class AudioOutput(StrEnum):
    VOICE = "voice"
    MUSIC = "music"
    REPORT = "report"


@dataclass(frozen=True)
class AudioSettings:
    """The options of `unmingle.separate_audio`, and the format of the stems."""

    command: ClassVar = "audio"

    method: str = "melody"
    format: str = "wav"
    device: str = "cpu"
    threads: int | None = None


class ImageOutput(StrEnum):
    CLEAN = "clean"
    NOISE = "noise"
    MASK = "mask"
    REPORT = "report"


class ImageFormat(StrEnum):
    PNG = "png"
    TIFF = "tiff"
    JPEG = "jpeg"


USUAL_IMAGE_OUTPUTS = ImageOutput.CLEAN, ImageOutput.NOISE, ImageOutput.REPORT


@dataclass(frozen=True)
class ImageSettings:
    """The options of `unmingle.denoise_image`, with what to read and how to write it."""

    command: ClassVar = "image"

    method: str = "patches"
    format: ImageFormat | None = None
    """Of the clean image. By default TIFF for a TIFF and for what PNG cannot hold, else PNG."""
    page: int | None = None
    """Counted from 1. A file that holds several pictures is refused without it."""
    threads: int | None = None
    device: str = "cpu"


Settings = VideoSettings | AudioSettings | ImageSettings
