"""``unmingle video``."""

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


def video(
    source: Annotated[
        str, Argument(metavar="IN", help="A video file, a folder of frames or a TIFF stack.")
    ],
    out: Out,
    method: Annotated[
        str, Option(metavar="NAME", help="lowrank, or the slower pcp or refrpca.")
    ] = "lowrank",
    sensitivity: Annotated[
        float,
        Option(parser=parse_positive, metavar="S", help="0.25 to 4; more finds fainter objects."),
    ] = 1.0,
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
    start: Annotated[
        float | None,
        Option(parser=parse_time, metavar="TIME", help="Begin here: seconds, or [h:]m:s."),
    ] = None,
    end: Annotated[
        float | None, Option(parser=parse_time, metavar="TIME", help="Stop before this time.")
    ] = None,
    outputs: Annotated[
        str, Option(metavar="LIST", help="What to write. Add mask-png for a PNG file per frame.")
    ] = ",".join(USUAL_OUTPUTS),
    rate: Annotated[
        float | None,
        Option(parser=parse_positive, metavar="FPS", help="The frame rate of a folder or a stack."),
    ] = None,
    threads: Annotated[
        int | None, Option(min=1, metavar="N", help="Threads; by default one a core, up to 8.")
    ] = None,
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
    settings = VideoSettings(method, sensitivity, min_area, regions, start, end, rate, threads)

    from unmingle.jobs.video import run_video

    with progress_bars() as progress:
        record = run_video(source, out, settings, outputs=wanted, force=force, progress=progress)
    summarise(record, out)
    if not record["complete"]:
        raise TruncatedInputError(
            f"{record['error']}; the outputs hold {record['frame_count']} frames"
        )
