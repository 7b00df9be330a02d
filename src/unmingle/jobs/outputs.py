"""What each output of a video run is called, how frames get into it, and how it is joined."""

import csv
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from pathlib import Path

import numpy as np

from unmingle.jobs.folder import numbered_picture
from unmingle.jobs.options import Output
from unmingle.jobs.placeholders import Placeholder
from unmingle.media import (
    MASK_SUFFIX,
    Clip,
    cutout_suffix,
    image_suffix,
    open_cutout_writer,
    open_mask_writer,
    open_video_writer,
    video_suffix,
    write_image,
)
from unmingle.media.video.joining import join_videos
from unmingle.video import Frame
from unmingle.video.tracking.objects import Object

MASK_VIDEO = f"mask{MASK_SUFFIX}"
MASK_PICTURES = "mask/"

_WRITERS = {Output.MASK: open_mask_writer, Output.CUTOUT: open_cutout_writer}
_COLUMNS = [field.name for field in fields(Object)]


def output_names(clip: Clip, outputs: Collection[Output]) -> dict[Output, str]:
    names = {
        Output.MASK: MASK_VIDEO,
        Output.MASK_PNG: MASK_PICTURES,
        Output.BACKGROUND: f"background{video_suffix(clip)}",
        Output.FOREGROUND: f"foreground{video_suffix(clip)}",
        Output.CUTOUT: f"cutout{cutout_suffix(clip)}",
        Output.OBJECTS: "objects.csv",
        Output.PLATE: f"plate{image_suffix(np.empty(0, clip.dtype))}",
        Output.REPORT: "report.html",
    }
    return {output: name for output, name in names.items() if output in outputs}


@contextmanager
def open_frame_writer(output: Output, path: Path, clip: Clip) -> Iterator[Callable[[Frame], None]]:
    """Give a function that adds a frame to one of the outputs that hold every frame."""
    if output == Output.MASK_PNG:
        path.mkdir()
        yield partial(_write_picture, path)
    elif output == Output.OBJECTS:
        with path.open("w", newline="", encoding="utf-8") as file:
            table = csv.writer(file, lineterminator="\n")
            table.writerow(["frame", "time", *_COLUMNS])
            yield lambda frame: table.writerows(_rows(frame))
    else:
        with _WRITERS.get(output, open_video_writer)(path, clip) as writer:
            yield lambda frame: writer.write(getattr(frame, output), frame.time)


def join_output(output: Output, parts: Sequence[Path], path: Path, times: Iterable[float]) -> None:
    """Make an output of its segments. They stay as they are, since this too may be killed."""
    if output == Output.MASK_PNG:
        path.mkdir(exist_ok=True)
        for picture in (picture for part in parts for picture in part.iterdir()):
            _duplicate(picture, path / picture.name)
    elif len(parts) == 1 or output == Output.PLATE:
        _duplicate(parts[0], path)
    elif output == Output.OBJECTS:
        with path.open("wb") as table:
            for part in parts:
                with part.open("rb") as rows:
                    if table.tell():
                        rows.readline()  # The heading.
                    shutil.copyfileobj(rows, table)
    else:
        join_videos(parts, path, times)


def _write_picture(folder: Path, frame: Frame) -> None:
    if not isinstance(frame, Placeholder):  # Its name gives a picture its number.
        write_image(folder / numbered_picture(MASK_PICTURES, frame.index), frame.mask)


def _duplicate(file: Path, path: Path) -> None:
    path.unlink(missing_ok=True)
    try:
        path.hardlink_to(file)
    except OSError:  # Not every file system has links.
        shutil.copyfile(file, path)


def _rows(frame: Frame) -> Iterator[list[float]]:
    for found in frame.objects:
        sizes = (round(getattr(found, column), 2) for column in _COLUMNS)
        yield [frame.index, round(frame.time, 6), *sizes]
