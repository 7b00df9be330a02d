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
    PLATE = "plate"
    REPORT = "report"


USUAL_OUTPUTS = tuple(output for output in Output if output != Output.MASK_PNG)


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
