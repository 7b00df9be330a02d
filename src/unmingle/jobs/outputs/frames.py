"""The outputs that each segment writes a part of: videos, pictures and the table of objects."""

import csv
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from unmingle.jobs.folder import numbered_picture
from unmingle.jobs.outputs.base import Consumer, Output
from unmingle.jobs.placeholders import Placeholder
from unmingle.media import Clip, Image, write_image
from unmingle.media.image.codecs import image_suffix
from unmingle.media.video import writers
from unmingle.media.video.encoding import Writer
from unmingle.media.video.joining import join_videos
from unmingle.video import Frame
from unmingle.video.tracking.objects import Object

MASK_FOLDER = "mask/"

_COLUMNS = [field.name for field in fields(Object)]


@dataclass(frozen=True)
class Video(Output):
    attribute: str
    """The attribute of a `Frame` that is written, after which the file is named."""
    suffix: Callable[[Clip], str] = writers.video_suffix
    open_writer: Callable[[Path, Clip], Writer] = writers.open_video_writer

    def file_name(self, clip: Clip) -> str:
        return self.attribute + self.suffix(clip)

    @contextmanager
    def open_part(self, path: Path, clip: Clip, plate: Image | None) -> Iterator[Consumer]:
        with self.open_writer(path, clip) as writer:
            yield lambda frame: writer.write(getattr(frame, self.attribute), frame.time)

    def join(self, parts: Sequence[Path], path: Path, times: Iterable[float]) -> None:
        if len(parts) == 1:
            _link_or_copy(parts[0], path)
        else:
            join_videos(parts, path, times)


class MaskPictures(Output):
    def file_name(self, clip: Clip) -> str:
        return MASK_FOLDER

    @contextmanager
    def open_part(self, path: Path, clip: Clip, plate: Image | None) -> Iterator[Consumer]:
        def write(frame: Frame) -> None:
            if not isinstance(frame, Placeholder):  # Its name gives a picture its number.
                write_image(path / numbered_picture(MASK_FOLDER, frame.index), frame.mask)

        path.mkdir()
        yield write

    def join(self, parts: Sequence[Path], path: Path, times: Iterable[float]) -> None:
        path.mkdir(exist_ok=True)
        for picture in (picture for part in parts for picture in part.iterdir()):
            _link_or_copy(picture, path / picture.name)


class Plate(Output):
    def file_name(self, clip: Clip) -> str:
        return f"plate{image_suffix(np.empty(0, clip.dtype))}"

    @contextmanager
    def open_part(self, path: Path, clip: Clip, plate: Image | None) -> Iterator[None]:
        if plate is not None:
            write_image(path, plate, clip.colour)
        yield

    def join(self, parts: Sequence[Path], path: Path, times: Iterable[float]) -> None:
        _link_or_copy(parts[0], path)


class ObjectTable(Output):
    """A row for each connected region of each mask."""

    def file_name(self, clip: Clip) -> str:
        return "objects.csv"

    @contextmanager
    def open_part(self, path: Path, clip: Clip, plate: Image | None) -> Iterator[Consumer]:
        with path.open("w", newline="", encoding="utf-8") as file:
            table = csv.writer(file, lineterminator="\n")
            table.writerow(["frame", "time", *_COLUMNS])
            yield lambda frame: table.writerows(_rows(frame))

    def join(self, parts: Sequence[Path], path: Path, times: Iterable[float]) -> None:
        with path.open("wb") as table:
            for part in parts:
                with part.open("rb") as rows:
                    if table.tell():
                        rows.readline()  # The heading.
                    shutil.copyfileobj(rows, table)


def _rows(frame: Frame) -> Iterator[list[float]]:
    for found in frame.objects:
        sizes = (round(getattr(found, column), 2) for column in _COLUMNS)
        yield [frame.index, round(frame.time, 6), *sizes]


def _link_or_copy(file: Path, path: Path) -> None:
    path.unlink(missing_ok=True)
    try:
        path.hardlink_to(file)
    except OSError:  # Not every file system has links.
        shutil.copyfile(file, path)


MASK = Video("mask", lambda clip: writers.MASK_SUFFIX, writers.open_mask_writer)
BACKGROUND, FOREGROUND = Video("background"), Video("foreground")
CUTOUT = Video("cutout", writers.cutout_suffix, writers.open_cutout_writer)
MASK_PICTURES, OBJECTS, PLATE = MaskPictures(), ObjectTable(), Plate()
