"""``unmingle video``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from unmingle.cli.arguments import (
    Channel,
    Device,
    End,
    Force,
    Out,
    Quality,
    Rate,
    Scheduler,
    Sensitivity,
    Series,
    SpeedOption,
    Start,
    Threads,
    WorkerCount,
    parse_choice,
    parse_outputs,
    parse_region,
    parse_time,
)
from unmingle.cli.running import run
from unmingle.jobs.options import USUAL_OUTPUTS, Output, VideoSettings


def video(
    sources: Annotated[
        list[str],
        Argument(
            metavar="IN...", help="Videos or TIFF stacks, folders of them, or folders of frames."
        ),
    ],
    out: Out,
    method: Annotated[
        str, Option(metavar="NAME", help="lowrank, refrpca-net, corona, pcp, refrpca or rae.")
    ] = "lowrank",
    quality: Quality = "normal",
    sensitivity: Sensitivity = 1.0,
    min_area: Annotated[
        int, Option(min=0, metavar="PIXELS", help="Drop objects that cover fewer pixels.")
    ] = 0,
    ignore: Annotated[
        list[str] | None,
        Option(
            metavar="X,Y,W,H|PICTURE",
            help="Report nothing in this box, or where this picture is white. May be repeated.",
        ),
    ] = None,
    keep_shadows: Annotated[
        bool, Option("--keep-shadows", help="Count shadows and translucent things as foreground.")
    ] = False,
    absorb_after: Annotated[
        float | None,
        Option(parser=parse_time, metavar="TIME", help="What rests this long becomes background."),
    ] = None,
    background: Annotated[
        Path | None, Option(metavar="FILE", help="Apply a background that unmingle fit saved.")
    ] = None,
    start: Start = None,
    end: End = None,
    outputs: Annotated[
        str, Option(metavar="LIST", help="What to write. There are also mask-png and cutout.")
    ] = ",".join(USUAL_OUTPUTS),
    rate: Rate = None,
    channel: Channel = None,
    series: Series = None,
    weights: Annotated[
        Path | None, Option(metavar="FILE", help="A network that unmingle train wrote.")
    ] = None,
    device: Device = "cpu",
    threads: Threads = None,
    workers: WorkerCount = 1,
    scheduler: Scheduler = None,
    segment: Annotated[
        int | None,
        SpeedOption(min=1, metavar="FRAMES", help="Save the work this often; usually about 2,500."),
    ] = None,
    force: Force = False,
) -> None:
    """Split fixed-camera video into background, foreground and masks.

    One input is written straight into OUT; of several, each gets a folder there. If the run is
    stopped, the same command carries on from what it had finished.

    \b
    Examples:
      unmingle video clip.mp4 -o out
      unmingle video clip.mp4 -o out --start 1:30 --end 2:00 --outputs mask,plate
      unmingle video clip.mp4 -o out --ignore 0,0,320,24 --min-area 50
      unmingle video frames/ -o out --rate 10 --sensitivity 2
      unmingle video recordings/ -o out --workers 4
    """
    wanted = parse_outputs(outputs, Output)
    regions = tuple(map(parse_region, ignore or ()))
    settings = VideoSettings(
        method=method,
        quality=quality,
        sensitivity=sensitivity,
        min_area=min_area,
        ignore=regions,
        keep_shadows=keep_shadows,
        absorb_after=absorb_after,
        background=background,
        start=start,
        end=end,
        rate=rate,
        channel=parse_choice(channel),
        series=parse_choice(series),
        threads=threads,
        weights=weights,
        device=device,
        segment=segment,
    )
    run(settings, wanted, sources, out, force=force, workers=workers, scheduler=scheduler)
