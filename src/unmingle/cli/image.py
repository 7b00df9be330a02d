"""``unmingle image``."""

from typing import Annotated

from typer import Argument, Option

from unmingle.cli.arguments import (
    Device,
    Force,
    Out,
    Scheduler,
    Threads,
    WorkerCount,
    parse_outputs,
)
from unmingle.cli.running import run
from unmingle.jobs.options import USUAL_IMAGE_OUTPUTS, ImageFormat, ImageOutput, ImageSettings


def image(
    sources: Annotated[
        list[str],
        Argument(metavar="IN...", help="Pictures (PNG, TIFF, JPEG, ...), or folders of them."),
    ],
    out: Out,
    method: Annotated[
        str, Option(metavar="NAME", help="patches, or pcp or rae, which change every pixel.")
    ] = "patches",
    outputs: Annotated[
        str, Option(metavar="LIST", help="What to write. Add mask for the corrupted pixels.")
    ] = ",".join(USUAL_IMAGE_OUTPUTS),
    format: Annotated[
        ImageFormat | None,
        Option(help="Of the clean picture; by default lossless, and TIFF for a TIFF."),
    ] = None,
    page: Annotated[
        int | None, Option(min=1, metavar="N", help="The picture to take from a file of several.")
    ] = None,
    device: Device = "cpu",
    threads: Threads = None,
    workers: WorkerCount = 1,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Remove salt and pepper, random values and hot pixels from a picture.

    One input is written straight into OUT. Of several, each gets a folder there, and those that
    are already finished are skipped.

    \b
    Examples:
      unmingle image photo.png -o out
      unmingle image night.tif -o out --outputs clean,mask
      unmingle image scan.tif -o out --page 2 --format png
      unmingle image photos/ -o out --workers 4
    """
    wanted = parse_outputs(outputs, ImageOutput)
    settings = ImageSettings(method, format, page, threads, device)
    run(settings, wanted, sources, out, force=force, workers=workers, scheduler=scheduler)
