"""``unmingle fit``."""

from typing import Annotated

from typer import Argument

from unmingle.cli.arguments import (
    Channel,
    End,
    Force,
    Out,
    Quality,
    Rate,
    Sensitivity,
    Series,
    Start,
    Threads,
    parse_choice,
)
from unmingle.cli.endings import summarise
from unmingle.cli.terminal import progress_bars
from unmingle.jobs.options import FitSettings


def fit(
    source: Annotated[
        str, Argument(metavar="IN", help="A video file, a folder of frames or a TIFF stack.")
    ],
    out: Out,
    start: Start = None,
    end: End = None,
    quality: Quality = "normal",
    sensitivity: Sensitivity = 1.0,
    rate: Rate = None,
    channel: Channel = None,
    series: Series = None,
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Fit a background to a recording and save it, to apply it to others.

    \b
    Example:
      unmingle fit monday.mp4 -o arena --end 0:30
      unmingle video tuesday.mp4 -o out --background arena/background.npz
    """
    from unmingle.jobs.fit import run_fit

    settings = FitSettings(
        start, end, quality, sensitivity, rate, parse_choice(channel), parse_choice(series), threads
    )
    with progress_bars() as progress:
        record = run_fit(source, out, settings, force=force, progress=progress)
    summarise(record, out)
