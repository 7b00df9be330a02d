"""What every writer of frames has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import av
import numpy as np

from unmingle.errors import OutputError
from unmingle.media.clip import Image
from unmingle.media.files import FilePath


class Writer(ABC):
    """Takes images in order of time. A failure to write raises `OSError` or `OutputError`."""

    def __init__(self, path: FilePath, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._path, self._shape, self._dtype = Path(path), shape, dtype
        self._open = ExitStack()

    def write(self, image: Image, time: float) -> None:
        """Add the image shown at `time` seconds. The caller may reuse the array afterwards."""
        if (image.shape, image.dtype) != (self._shape, self._dtype):
            raise ValueError(
                f"expected {self._dtype} {self._shape}, not {image.dtype} {image.shape}"
            )
        with reporting(self._path):
            self._write(image, time)

    def close(self) -> None:
        """Finish the file. Only after this returns is it whole."""
        with reporting(self._path):
            self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            self.close()
        except (OSError, OutputError):
            if kind is None:  # A second failure must not hide the first.
                raise

    @abstractmethod
    def _write(self, image: Image, time: float) -> None: ...


@contextmanager
def reporting(path: Path) -> Iterator[None]:
    """Turn FFmpeg's failure to write `path` into an `OutputError`."""
    try:
        yield
    except av.FFmpegError as error:
        raise OutputError(f"{path}: cannot be written: {error.strerror}") from error
