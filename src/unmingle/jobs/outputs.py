"""What each output of a video run is called, and how frames get into it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from unmingle.jobs.folder import numbered_picture
from unmingle.jobs.options import Output
from unmingle.media import (
    MASK_SUFFIX,
    Clip,
    image_suffix,
    open_mask_writer,
    open_video_writer,
    video_suffix,
    write_image,
)
from unmingle.video import Frame

MASK_VIDEO = f"mask{MASK_SUFFIX}"
MASK_PICTURES = "mask/"


def output_names(clip: Clip, outputs: Collection[Output]) -> dict[Output, str]:
    names = {
        Output.MASK: MASK_VIDEO,
        Output.MASK_PNG: MASK_PICTURES,
        Output.BACKGROUND: f"background{video_suffix(clip)}",
        Output.FOREGROUND: f"foreground{video_suffix(clip)}",
        Output.PLATE: f"plate{image_suffix(np.empty(0, clip.dtype))}",
        Output.REPORT: "report.html",
    }
    return {output: name for output, name in names.items() if output in outputs}


@contextmanager
def open_frame_writer(output: Output, path: Path, clip: Clip) -> Iterator[Callable[[Frame], None]]:
    """Give a function that adds a frame to one of the outputs that hold every frame."""
    if output == Output.MASK_PNG:
        path.mkdir()
        yield lambda frame: write_image(
            path / numbered_picture(MASK_PICTURES, frame.index), frame.mask
        )
    else:
        open_writer = open_mask_writer if output == Output.MASK else open_video_writer
        with open_writer(path, clip) as writer:
            yield lambda frame: writer.write(getattr(frame, output), frame.time)
