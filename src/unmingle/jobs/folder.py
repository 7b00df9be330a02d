"""An output folder that receives a whole result or nothing, and loses only what it should."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from unmingle.errors import InputError, OutputError
from unmingle.jobs.record import RECORD, Record, read_record, write_record
from unmingle.jobs.workspace import flush, remove_if_empty, workspace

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
        Replace files that bear these names, and delete the other outputs of an earlier run
        of the same command.
    """

    path: Path
    names: tuple[str, ...]
    inputs: tuple[Path, ...] = ()
    force: bool = False

    @contextmanager
    def drafting(self) -> Iterator["Draft"]:
        """Write under temporary names. Unless the draft is published, no trace of it remains."""
        with workspace(self.path, self._withdraw) as staging:
            self._files_to_go(self.names)
            yield Draft(self, staging)

    def displaced(self, command: str | None) -> list[Path]:
        """The files that go for a result of `command`. Raises `OutputError` if one may not."""
        earlier = _read(self.path / RECORD)
        superseded = _outputs(earlier) if _writer(earlier) == command else []
        return self._files_to_go([*self.names, *superseded])

    def _files_to_go(self, names: Iterable[str]) -> list[Path]:
        files = [file for name in dict.fromkeys([*names, RECORD]) for file in self._files(name)]
        folders = [self.path, *(self.path / name for name in self.names if name.endswith("/"))]
        self._spare_inputs([*folders, *files])
        if files and not self.force:
            raise OutputError(f"{files[0]}: already exists; use --force to replace the result")
        return files

    def _withdraw(self, staging: Path) -> None:
        """If a draft was stopped while it was being published, take back what it had moved."""
        if not (self.path / RECORD).exists():
            names = listed_outputs(staged(staging, RECORD))
            files = [file for name in names for file in self._files(name)]
            self._spare_inputs(files)
            _delete(files, self.path)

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
        return staged(self.staging, name)

    def publish(self, record: Record) -> None:
        """Give every output its name. The old record goes before any comes, the new one last."""
        out, displaced = self.folder.path, self.folder.displaced(_writer(record))
        for name in self.folder.names:
            if not name.endswith("/"):
                flush(self.path(name))
        write_record(self.path(RECORD), record)
        flush(self.path(RECORD))
        _delete(displaced, out)
        for name in (*self.folder.names, RECORD):
            if (out / name).is_dir():
                for picture in self.path(name).iterdir():
                    picture.replace(out / name / picture.name)
            else:
                self.path(name).replace(out / name)


def staged(folder: Path, name: str) -> Path:
    """Where the output `name` lies in a hidden folder. Even there it does not bear its name."""
    return folder / f"partial-{name}"


def numbered_picture(name: str, index: int) -> str:
    """What frame `index` is called in the output folder `name`."""
    return f"{name.removesuffix('/')}_{index:06}.png"


def _identity(path: Path) -> tuple[int, int]:
    """The same for every link to a file and every spelling of its name."""
    status = path.stat()
    return status.st_dev, status.st_ino


def listed_outputs(record: Path) -> list[str]:
    """The outputs that the record in this file names."""
    return _outputs(_read(record))


def _read(record: Path) -> Record:
    try:
        return read_record(record.parent, record.name)
    except InputError:
        return {"outputs": []}


def _outputs(record: Record) -> list[str]:
    """A record is only a file: it must not point outside the folder."""
    return [name for name in record["outputs"] if isinstance(name, str) and _NAME.fullmatch(name)]


def _writer(record: Record) -> str | None:
    """The command that wrote a record. The demo's is otherwise that of a video run."""
    return "demo" if record.get("demo") else record.get("command")


def _delete(files: list[Path], out: Path) -> None:
    for file in files:
        file.unlink()
    for emptied in {file.parent for file in files} - {out}:
        remove_if_empty(emptied)
