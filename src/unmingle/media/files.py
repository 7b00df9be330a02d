"""The checks that every input file passes before a codec library sees it."""

import os
import re
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from unmingle.errors import InputError, UnmingleWarning

FilePath = str | os.PathLike[str]

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/")  # `Path` folds the two slashes into one.
_SHORTEST_READ, _LONGEST_READ = 2**12, 2**22  # Bytes at a time, in search of the end of zeros.


@contextmanager
def open_input(path: Path) -> Iterator[BinaryIO]:
    """Open a file that can be read more than once, or say in one line why not."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
            raise InputError(f"{path}: is {kind}, not a file")
        if status.st_size == 0:
            raise InputError(f"{path}: the file is empty")
        file = path.open("rb")
    except OSError as error:
        if _URL.match(str(path)):
            raise InputError(f"{path}: is a URL; download the file first") from None
        raise refusal(path, error) from error
    with file:
        yield file


def refusal(path: Path, error: OSError) -> InputError:
    """The operating system's reason, as an input error."""
    return InputError(f"{path}: {(error.strerror or 'cannot be read').lower()}")


def first_bytes(file: BinaryIO, count: int = 64) -> bytes:
    """The start of a file, where formats sign their name. Leaves the file rewound."""
    file.seek(0)
    start = file.read(count)
    file.seek(0)
    return start


def count_zeros_before(file: BinaryIO, stop: int, most: int | None = None) -> int:
    """The length of the run of zero bytes that ends at `stop`, if need be only up to `most`."""
    start = 0 if most is None else max(stop - most, 0)
    at, step = stop, _SHORTEST_READ
    while at > start:
        step = min(2 * step, _LONGEST_READ, at - start)
        file.seek(at := at - step)
        if kept := len(file.read(step).rstrip(b"\0")):
            return stop - at - kept
    return stop - start


def warn(source: FilePath, message: str) -> None:
    """Give a reason to doubt what is read from `source`."""
    warnings.warn(f"{source}: {message}", UnmingleWarning, stacklevel=2)
