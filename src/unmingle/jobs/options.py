"""What a run can be asked for. The command line reads this before it loads anything heavy."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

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

    method: str = "lowrank"
    sensitivity: float = 1.0
    min_area: int = 0
    ignore: tuple[Box | Path, ...] = ()
    start: float | None = None
    end: float | None = None
    rate: float | None = None
    threads: int | None = None
    quality: str = "normal"
    keep_shadows: bool = False
    absorb_after: float | None = None
    background: Path | None = None
    weights: Path | None = None
    device: str = "cpu"


@dataclass(frozen=True)
class FitSettings:
    """The options of `unmingle.fit_background`."""

    start: float | None = None
    end: float | None = None
    quality: str = "normal"
    sensitivity: float = 1.0
    rate: float | None = None
    threads: int | None = None
