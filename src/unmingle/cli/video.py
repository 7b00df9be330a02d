"""``unmingle video``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from unmingle.cli.arguments import (
    Force,
    Out,
    parse_outputs,
    parse_positive,
    parse_region,
    parse_time,
)
from unmingle.cli.terminal import progress_bars, summarise
from unmingle.errors import TruncatedInputError
from unmingle.jobs.options import USUAL_OUTPUTS, VideoSettings

Recording = Annotated[
    str, Argument(metavar="IN", help="A video file, a folder of frames or a TIFF stack.")
]
Quality = Annotated[
    str, Option(metavar="normal|best", help="The best has finer edges, and is slower.")
]
Sensitivity = Annotated[
    float, Option(parser=parse_positive, metavar="S", help="0.25 to 4; more finds fainter objects.")
]
Start = Annotated[
    float | None, Option(parser=parse_time, metavar="TIME", help="Begin here: seconds, or [h:]m:s.")
]
End = Annotated[
    float | None, Option(parser=parse_time, metavar="TIME", help="Stop before this time.")
]
Rate = Annotated[
    float | None,
    Option(parser=parse_positive, metavar="FPS", help="The frame rate of a folder or a stack."),
]
Threads = Annotated[
    int | None, Option(min=1, metavar="N", help="Threads; by default one a core, up to 8.")
]


def video(
    source: Recording,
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
    threads: Threads = None,
    weights: Annotated[
        Path | None, Option(metavar="FILE", help="A network that unmingle train wrote.")
    ] = None,
    device: Annotated[str, Option(metavar="NAME", help="For a network: cpu, cuda, ...")] = "cpu",
    force: Force = False,
) -> None:
    """Split fixed-camera video into background, foreground and masks.

    \b
    Examples:
      unmingle video clip.mp4 -o out
      unmingle video clip.mp4 -o out --start 1:30 --end 2:00 --outputs mask,plate
      unmingle video clip.mp4 -o out --ignore 0,0,320,24 --min-area 50
      unmingle video frames/ -o out --rate 10 --sensitivity 2
    """
    wanted = parse_outputs(outputs)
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
        threads=threads,
        weights=weights,
        device=device,
    )

    from unmingle.jobs.video import run_video

    with progress_bars() as progress:
        record = run_video(source, out, settings, outputs=wanted, force=force, progress=progress)
    summarise(record, out)
    if not record["complete"]:
        raise TruncatedInputError(
            f"{record['error']}; the outputs hold {record['frame_count']} frames"
        )
