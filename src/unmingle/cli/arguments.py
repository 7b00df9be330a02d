"""Options that commands share, and the reading of values that are more than a number."""

import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from unmingle.jobs.options import Box, Output

Out = Annotated[
    Path, typer.Option("--out", "-o", metavar="OUT", help="The folder for the results.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace an earlier result in OUT.")]

_TIME = re.compile(r"(\d+:([0-5]?\d:)?(?=[0-5]?\d(\.|$)))?(\d+\.?\d*|\.\d+)")
_NUMBERS = re.compile(r"[-+\d.\s]*(,[-+\d.\s]*)+")
_BOX = re.compile(r"(\d+),(\d+),(0*[1-9]\d*),(0*[1-9]\d*)")


def parse_time(text: str) -> float:
    if not _TIME.fullmatch(text):
        raise typer.BadParameter(f"{text!r} is not a time such as 90, 1:30 or 1:02:30.5")
    return float(sum(float(part) * 60**place for place, part in enumerate(text.split(":")[::-1])))


def parse_positive(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise typer.BadParameter(f"{text!r} is not a number above 0")


def parse_region(text: str) -> Box | Path:
    if not _NUMBERS.fullmatch(text):
        return Path(text)
    if not (box := _BOX.fullmatch(text.replace(" ", ""))):
        raise typer.BadParameter(
            f"{text!r} is not X,Y,W,H in whole pixels, with W and H above 0",
            param_hint="'--ignore'",
        )
    x, y, width, height = map(int, box.groups())
    return x, y, width, height


def parse_outputs(text: str) -> list[Output]:
    try:
        return [Output(name.strip()) for name in text.split(",")]
    except ValueError:
        raise typer.BadParameter(
            f"{text!r} is not a list of some of {','.join(Output)}", param_hint="'--outputs'"
        ) from None
