"""``unmingle image``."""

from typing import Annotated

from typer import Argument, BadParameter, Option

from unmingle.cli.arguments import Force, Out
from unmingle.cli.terminal import complain, progress_bars, say
from unmingle.jobs.image_options import USUAL_IMAGE_OUTPUTS, ImageFormat, ImageOutput, ImageSettings


def image(
    source: Annotated[str, Argument(metavar="IN", help="A picture: PNG, TIFF, JPEG and others.")],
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
    threads: Annotated[
        int | None, Option(min=1, metavar="N", help="Threads; by default one a core, up to 8.")
    ] = None,
    device: Annotated[str, Option(metavar="NAME", help="Where rae runs, such as cuda.")] = "cpu",
    force: Force = False,
) -> None:
    """Remove salt and pepper, random values and hot pixels from a picture.

    \b
    Examples:
      unmingle image photo.png -o out
      unmingle image night.tif -o out --outputs clean,mask
      unmingle image scan.tif -o out --page 2 --format png
    """
    wanted = _parse_outputs(outputs)
    settings = ImageSettings(method, format, page, threads, device)

    from unmingle.jobs.image import run_image

    with progress_bars() as progress:
        record = run_image(source, out, settings, outputs=wanted, force=force, progress=progress)
    for warning in record["warnings"]:
        complain("warning", warning)
    noise = record["noise"]
    found = f"{noise['kind']} in {noise['samples']:,} samples ({noise['share']:.2%})"
    if noise["kind"] == "none":
        found = "no impulse noise"
    say(f"Found {found} in {record['timings']['total']:.1f} s.")
    say(f"Wrote to {out}: {', '.join(record['outputs'])}, run.json")


def _parse_outputs(text: str) -> list[ImageOutput]:
    try:
        return [ImageOutput(name.strip()) for name in text.split(",")]
    except ValueError:
        raise BadParameter(
            f"{text!r} is not a list of some of {','.join(ImageOutput)}", param_hint="'--outputs'"
        ) from None
