"""Sole use of an output folder, and a hidden place in it to work in."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from unmingle.errors import OutputError
from unmingle.jobs.memory import is_out_of_memory

HIDDEN = ".unmingle-"
"""Starts the name of everything in an output folder that is not a result."""

_LOCK, _STAGING = f"{HIDDEN}lock", f"{HIDDEN}partial-"


@contextmanager
def workspace(out: Path, withdraw: Callable[[Path], None] = lambda staging: None) -> Iterator[Path]:
    """Lock `out`, making it if need be, and give a new folder inside it that goes afterwards.

    Such folders of killed runs go too, each after a call to `withdraw`. An `OSError` in the block
    becomes an `OutputError`.
    """

    def clear() -> None:
        for staging in list(out.glob(f"{_STAGING}*")):
            withdraw(staging)
            shutil.rmtree(staging, ignore_errors=True)

    with _writing(out), ExitStack() as undo:
        if out.exists() and not out.is_dir():
            raise OutputError(f"{out}: is a file, not a folder")
        for folder in reversed((out, *out.parents)):
            if not folder.exists():
                folder.mkdir(exist_ok=True)
                undo.callback(remove_if_empty, folder)
        undo.enter_context(_locked(out))
        clear()
        undo.callback(clear)
        yield new_folder(out, _STAGING)


def new_folder(parent: Path, prefix: str = "") -> Path:
    """A folder with a name of its own, and with the permissions that `parent` hands down.

    `tempfile` makes private ones, and on Windows a file stays private when it is moved out.
    """
    folder = parent / f"{prefix}{uuid4().hex[:12]}"
    folder.mkdir()
    return folder


@contextmanager
def marker(out: Path) -> Iterator[Path]:
    """A new name in `out`, or as near as exists: only a machine that shares it can see that."""
    nearest = next(folder for folder in (out, *out.parents) if folder.is_dir())
    with _writing(out), tempfile.TemporaryDirectory(prefix=_STAGING, dir=nearest) as folder:
        yield Path(folder)


@contextmanager
def _writing(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if is_out_of_memory(error):
            raise
        raise OutputError(f"{out}: cannot write: {error.strerror or error}") from error


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    """The system lifts this lock when its process ends, however that happens."""
    lock = FileLock(out / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise OutputError(f"{out}: another run is writing here") from None
    try:
        yield
    finally:
        # While it is held: a rival that has opened it then sees that it is gone.
        with suppress(OSError):
            (out / _LOCK).unlink()
        lock.release()


def flush(file: Path) -> None:
    """Put a file on the disk, so that a power cut cannot leave its name without its content."""
    with file.open("r+b") as opened:
        os.fsync(opened.fileno())


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
