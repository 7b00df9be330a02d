"""Keeping on disk a few images that were costly to decode and will be wanted again."""

import weakref
from contextlib import suppress
from tempfile import TemporaryFile
from threading import Lock
from typing import IO

import numpy as np

from unmingle.media.clip import Image

_MOST_IMAGES = 48


class Spool:
    """Images by frame number, in a temporary file without a name."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._offsets: dict[int, int] = {}
        self._lock = Lock()

    def __contains__(self, frame: int) -> bool:
        return frame in self._offsets

    def __getitem__(self, frame: int) -> Image:
        assert self._file
        with self._lock:
            self._file.seek(self._offsets[frame])
            return np.asarray(np.load(self._file))

    def offer(self, frame: int, image: Image) -> None:
        """Keep an image if there is room. Without room it only has to be decoded again."""
        with self._lock, suppress(OSError):
            if frame not in self._offsets and len(self._offsets) < _MOST_IMAGES:
                if self._file is None:
                    self._file = TemporaryFile(buffering=0)  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                offset = self._file.seek(0, 2)
                np.save(self._file, image)
                self._offsets[frame] = offset
