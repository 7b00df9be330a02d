"""An output folder that receives a whole result or nothing, and loses only what it should."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from unmingle.errors import InputError, OutputError
from unmingle.jobs.record import RECORD, Record, read_record, write_record

_STAGING = ".unmingle-partial-"
_NAME = re.compile(r"\w+(\.\w+|/)")


@dataclass(frozen=True)
class OutputFolder:
    """Where a run writes.

    Attributes
    ----------
    names
        The outputs: files such as ``plate.png``, and folders of numbered pictures such as
        ``mask/``.
    inputs
        Files and folders that the run reads, which not even `force` may touch.
    force
        Replace files that bear these names, and delete the other outputs of an earlier run.
    """

    path: Path
    names: tuple[str, ...]
    inputs: tuple[Path, ...] = ()
    force: bool = False

    @contextmanager
    def drafting(self) -> Iterator["Draft"]:
        """Write under temporary names. Unless the draft is published, no trace of it remains."""
        try:
            self.displaced()
            with ExitStack() as undo:
                for folder in reversed((self.path, *self.path.parents)):
                    if not folder.exists():
                        folder.mkdir(exist_ok=True)
                        undo.callback(_remove_if_empty, folder)
                staging = Path(tempfile.mkdtemp(prefix=_STAGING, dir=self.path))
                undo.callback(shutil.rmtree, staging, ignore_errors=True)
                yield Draft(self, staging)
        except OSError as error:
            raise OutputError(f"{self.path}: cannot write: {error.strerror or error}") from error

    def displaced(self) -> list[Path]:
        """The files that have to go to make room. Raises `OutputError` if one of them may not."""
        if self.path.exists() and not self.path.is_dir():
            raise OutputError(f"{self.path}: is a file, not a folder")
        names = dict.fromkeys([*self.names, *self._earlier_names(), RECORD])
        files = [file for name in names for file in self._files(name)]
        folders = [self.path, *(self.path / name for name in self.names if name.endswith("/"))]
        self._spare_inputs([*folders, *files])
        if files and not self.force:
            raise OutputError(f"{files[0]}: already exists; use --force to replace the result")
        return files

    def _earlier_names(self) -> list[str]:
        try:
            names = read_record(self.path)["outputs"]
        except InputError:
            return []
        # The record is only a file: it must not be able to point outside the folder.
        return [name for name in names if isinstance(name, str) and _NAME.fullmatch(name)]

    def _files(self, name: str) -> list[Path]:
        path = self.path / name
        if not os.path.lexists(path):
            return []
        if (path.is_dir() and not path.is_symlink()) != name.endswith("/"):
            raise OutputError(f"{path}: is in the way of an output; move it, or write elsewhere")
        if not name.endswith("/"):
            return [path]
        numbered = re.compile(rf"{path.name}_\d{{6,}}\.png")
        return sorted(file for file in path.iterdir() if numbered.fullmatch(file.name))

    def _spare_inputs(self, paths: Iterable[Path]) -> None:
        frames = [file for path in self.inputs if path.is_dir() for file in path.iterdir()]
        inputs = {_identity(path) for path in (*self.inputs, *frames) if path.is_file()}
        inputs |= {_identity(path) for path in self.inputs if path.is_dir()}
        for path in paths:
            if path.exists() and _identity(path) in inputs:
                raise OutputError(f"{path}: is an input of this run; choose another output folder")


@dataclass(frozen=True)
class Draft:
    """A result in the making, in a hidden folder on the same disk as its destination."""

    folder: OutputFolder
    staging: Path

    def path(self, name: str) -> Path:
        """Where to write the output `name`. The suffix is kept, since it chooses the format."""
        return self.staging / f"partial-{name}"

    def publish(self, record: Record) -> None:
        """Give every output its name. The old record goes before any comes, the new one last."""
        out = self.folder.path
        write_record(self.path(RECORD), record)
        displaced = self.folder.displaced()
        for file in displaced:
            file.unlink()
        for emptied in {file.parent for file in displaced} - {out}:
            _remove_if_empty(emptied)
        for name in (*self.folder.names, RECORD):
            if (out / name).is_dir():
                for picture in self.path(name).iterdir():
                    picture.replace(out / name / picture.name)
            else:
                self.path(name).replace(out / name)
        # Any other draft was left by a killed run, or belongs to one that has lost the race.
        for draft in out.glob(f"{_STAGING}*"):
            shutil.rmtree(draft, ignore_errors=True)


def numbered_picture(name: str, index: int) -> str:
    """What frame `index` is called in the output folder `name`."""
    return f"{name.removesuffix('/')}_{index:06}.png"


def _identity(path: Path) -> tuple[int, int]:
    """The same for every link to a file and every spelling of its name."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
