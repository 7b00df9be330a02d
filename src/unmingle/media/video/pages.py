"""A TIFF that grows by a page for each frame, and the stack for Fiji that is made of such parts.

That stack begins with the number and the times of its frames, which are known only at the end.
"""

import json
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from unmingle.media.clip import Image
from unmingle.media.files import FilePath
from unmingle.media.stack.calibration import Calibration
from unmingle.media.stack.imagej import write_imagej
from unmingle.media.stack.timing import TIME_LABEL
from unmingle.media.video.encoding import Writer

STACK_SUFFIX = ".tif"

_CALIBRATION = 65000  # The first of the tags that TIFF leaves free for use within one program.


class PageWriter(Writer):
    """Each page states its time, and the file can be read whenever the writing stops."""

    def __init__(
        self, path: FilePath, shape: tuple[int, ...], dtype: np.dtype[Any], calibration: Calibration
    ) -> None:
        super().__init__(path, shape, dtype)
        self._tags = [(_CALIBRATION, "s", 0, json.dumps(asdict(calibration)), True)]
        file = self._open.enter_context(self._path.open("wb"))
        self._tiff = self._open.enter_context(tifffile.TiffWriter(file, bigtiff=True, ome=False))

    def _write(self, image: Image, time: float) -> None:
        self._tiff.write(
            image,
            photometric="rgb" if image.ndim == 3 else "minisblack",
            description=f"{TIME_LABEL}{float(time)!r}",
            extratags=self._tags,
            metadata=None,
        )
        self._tags = []


def join_pages(parts: Sequence[Path], path: Path) -> None:
    """Write the frames of these files of a `PageWriter` as one stack."""
    with closing(_pages(parts)) as pages:
        calibration = Calibration(**json.loads(next(pages).tags.valueof(_CALIBRATION)))
    times = [float(page.description.removeprefix(TIME_LABEL)) for page in _pages(parts)]
    write_imagej(path, (page.asarray() for page in _pages(parts)), times, calibration)


def _pages(parts: Sequence[Path]) -> Generator[tifffile.TiffPage]:
    for part in parts:
        with part.open("rb") as file, tifffile.TiffFile(file) as tiff:
            yield from (page.aspage() for page in tiff.pages)
