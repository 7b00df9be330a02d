"""The outputs that each segment writes a part of: videos, pictures and the table of objects."""

import csv
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import partial
from operator import attrgetter
from pathlib import Path

import numpy as np

from unmingle.jobs.folder import numbered
from unmingle.jobs.outputs.base import Consumer, JoinedRun, OpenClip, Output, Revision
from unmingle.jobs.placeholders import Placeholder
from unmingle.media import Clip, Image, write_image
from unmingle.media.excerpts import end_of
from unmingle.media.image.codecs import image_suffix
from unmingle.media.soundtrack import open_soundtrack
from unmingle.media.video import writers
from unmingle.media.video.encoding import Writer
from unmingle.media.video.joining import join_videos
from unmingle.media.video.pages import STACK_SUFFIX
from unmingle.video import Frame
from unmingle.video.redrawing import Redrawn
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
            image_of = self.images(clip)
            yield lambda frame: writer.write(image_of(frame), frame.time)

    def images(self, clip: Clip) -> Callable[[Frame], Image]:
        """What gives the image of each of a part's frames, in turn."""
        return attrgetter(self.attribute)

    def join(self, parts: Sequence[Path], path: Path, times: Iterable[float]) -> None:
        if len(parts) == 1 and path.suffix != STACK_SUFFIX:
            _link_or_copy(parts[0], path)
        else:
            join_videos(parts, path, times)


class Backdrop(Video):
    def images(self, clip: Clip) -> Callable[[Frame], Image]:
        return Redrawn() if writers.is_lossy(clip) else super().images(clip)


class Residual(Video):
    def images(self, clip: Clip) -> Callable[[Frame], Image]:
        # As floats, since the difference of two signed integers may not fit in their type.
        dtype = writers.residual_dtype(clip)
        return lambda frame: np.subtract(frame.image, frame.background, dtype=dtype)


@dataclass(frozen=True)
class Cutout(Video):
    """A video with transparency, and with the input's sound."""

    stem: str = "cutout"

    def file_name(self, clip: Clip) -> str:
        return self.stem + self.suffix(clip)

    def revise(self, parts: Mapping[range, Path], run: JoinedRun) -> list[Path | Revision]:
        first, files = min(frames.start for frames in parts), list(parts.values())
        if files[0].suffix == STACK_SUFFIX:  # It has no room for sound.
            return [*files]
        join = partial(self._join_with_sound, files, range(first, first + len(run.highlights)))
        return [Revision(f"whole{files[0].suffix}", join)]

    def _join_with_sound(
        self, parts: Sequence[Path], frames: range, path: Path, open_clip: OpenClip
    ) -> None:
        clip = open_clip()
        times = clip.times[frames.start : frames.stop].tolist()
        with open_soundtrack(clip) as sound:
            if sound is None:
                self.join(parts, path, times)
            else:
                heard = sound.encoded("mov", times[0], end_of(clip, frames), at=times[0])
                join_videos(parts, path, times, heard)


@dataclass(frozen=True)
class Folder(Output):
    """Numbered files. Each part is a folder of some of them."""

    name: str

    def file_name(self, clip: Clip) -> str:
        return self.name

    def join(self, parts: Sequence[Path], path: Path, times: Iterable[float]) -> None:
        path.mkdir(exist_ok=True)
        for file in (file for part in parts for file in part.iterdir()):
            _link_or_copy(file, path / file.name)


@dataclass(frozen=True)
class Pictures(Folder):
    attribute: str
    """The attribute of a `Frame` that is written."""

    @contextmanager
    def open_part(self, path: Path, clip: Clip, plate: Image | None) -> Iterator[Consumer]:
        def write(frame: Frame) -> None:
            # Its name gives a mask its number. An editor needs a sequence without gaps.
            if not (isinstance(frame, Placeholder) and self.attribute == "mask"):
                image = getattr(frame, self.attribute)
                name = numbered(self.name, frame.index) + image_suffix(image)
                write_image(path / name, image, None if image.dtype == bool else clip.colour)

        path.mkdir(exist_ok=True)
        yield write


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


MASK = Video("mask", writers.mask_suffix, writers.open_mask_writer)
BACKGROUND, FOREGROUND = Backdrop("background"), Video("foreground")
RESIDUAL = Residual("residual", lambda clip: STACK_SUFFIX, writers.open_residual_writer)
CUTOUT = Cutout("cutout", writers.cutout_suffix, writers.open_cutout_writer)
CUTOUT_PRORES = Cutout("cutout", writers.prores_suffix, writers.open_prores_writer, "cutout-prores")
MASK_PICTURES, CUTOUT_PICTURES = Pictures(MASK_FOLDER, "mask"), Pictures("cutout/", "cutout")
OBJECTS, PLATE = ObjectTable(), Plate()
