"""Options that commands share, and the reading of values that are more than a number."""

import math
import os
import re
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

_TIME = re.compile(r"(\d+:([0-5]?\d:)?(?=[0-5]?\d(\.|$)))?(\d+\.?\d*|\.\d+)")
_NUMBERS = re.compile(r"[-+\d.\s]*(,[-+\d.\s]*)+")
_BOX = re.compile(r"(-?\d+),(-?\d+),(0*[1-9]\d*),(0*[1-9]\d*)")
_SHAPES = {
    "circle": (r"(-?\d{1,9},){2}0*[1-9]\d{0,8}", "X,Y,R in whole pixels, with R above 0"),
    "polygon": (r"-?\d{1,9}(,-?\d{1,9}){5}((,-?\d{1,9}){2})*", "X,Y,X,Y,X,Y,... in whole pixels"),
}


def parse_time(text: str) -> float:
    if not _TIME.fullmatch(text := str(text)):  # A default comes as a number.
        raise BadParameter(f"{text!r} is not a time such as 90, 1:30 or 1:02:30.5")
    return float(sum(float(part) * 60**place for place, part in enumerate(text.split(":")[::-1])))


def parse_positive(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise BadParameter(f"{text!r} is not a number above 0")


def parse_choice(text: str) -> int | str:
    """A channel or a series, by its number or by its name."""
    return int(text) if text.isdecimal() else text


def parse_delimiter(text: str) -> str:
    delimiter = "\t" if text in ("tab", r"\t") else text
    if len(delimiter) != 1 or delimiter in ' "\r\n':
        raise BadParameter(f"{text!r} is not tab or one character, other than a space or a quote")
    return delimiter


def parse_named_region(text: str) -> object:
    name, equals, area = text.partition("=")
    if not equals or os.path.lexists(text):  # A picture's name may have the sign in it.
        return parse_region(text)
    if not name or not area:
        raise BadParameter(f"{text!r} is not NAME=REGION")
    return name, parse_region(area)


def parse_region(text: str) -> tuple[int | str, ...] | Path:
    """As a `jobs.areas.Area`."""
    kind, colon, numbers = text.replace(" ", "").partition(":")
    if colon and kind in _SHAPES:
        pattern, form = _SHAPES[kind]
        if not re.fullmatch(pattern, numbers):
            raise BadParameter(f"{text!r} is not {kind}:{form}")
        return kind, *map(int, numbers.split(","))
    if not _NUMBERS.fullmatch(text):
        return Path(text)
    if not (box := _BOX.fullmatch(text.replace(" ", ""))):
        raise BadParameter(f"{text!r} is not X,Y,W,H in whole pixels, with W and H above 0")
    return tuple(map(int, box.groups()))


def outputs(known: Collection[str], help: str) -> Any:
    """The option ``--outputs``, whose value is a set of some of these names."""

    def parse(text: str) -> frozenset[str]:
        names = frozenset(name.strip() for name in text.split(","))
        if not names.issubset(known):
            raise BadParameter(f"{text!r} is not a list of some of {','.join(known)}")
        return names

    return Option(parser=parse, metavar="LIST", help=help)


Out = Annotated[Path, Option("--out", "-o", metavar="OUT", help="The folder for the results.")]
Force = Annotated[bool, Option("--force", help="Replace an earlier result in OUT.")]

SpeedOption = partial(Option, rich_help_panel="Speed and long runs")
Device = Annotated[str, SpeedOption(metavar="NAME", help="Where a network runs, such as cuda.")]
Threads = Annotated[
    int | None,
    SpeedOption(min=1, metavar="N", help="For each process; by default one a core, up to 8."),
]
WorkerCount = Annotated[
    int, SpeedOption(min=1, max=1024, metavar="N", help="Share the work among this many processes.")
]
Scheduler = Annotated[
    str | None, SpeedOption(metavar="ADDRESS", help="Share it among the workers of a Dask cluster.")
]

TrackingOption = partial(Option, rich_help_panel="Tracks and events")
EventOption = partial(TrackingOption, parser=parse_time, metavar="TIME")
ReadingOption = partial(Option, rich_help_panel="If a file is misread")

Camera = Annotated[
    str, Option(metavar="auto|fixed|moving", help="Whether it pans or zooms. Auto finds out.")
]
Quality = Annotated[
    str, Option(metavar="normal|best", help="The best has finer edges, and is slower.")
]
Sensitivity = Annotated[
    float, Option(parser=parse_positive, metavar="S", help="0.25 to 4; more finds fainter objects.")
]
TimeOption = partial(Option, parser=parse_time, metavar="TIME")
Start = Annotated[float | None, TimeOption(help="Begin here: seconds, or [h:]m:s.")]
End = Annotated[float | None, TimeOption(help="Stop before this time.")]
Rate = Annotated[
    float | None,
    Option(parser=parse_positive, metavar="FPS", help="The frame rate of a folder or a stack."),
]
_ChoiceOption = partial(Option, parser=parse_choice, metavar="N|NAME")
Channel = Annotated[Any, _ChoiceOption(help="Which channel to read: a number from 0, or a name.")]
Series = Annotated[Any, _ChoiceOption(help="Which position of a stack or a folder, likewise.")]
