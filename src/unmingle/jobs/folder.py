"""Outputs are written in a staging folder, and then published by moving them into place."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from unmingle.errors import InputError, OutputError
from unmingle.jobs.record import RECORD, RunRecord
from unmingle.jobs.workspace import flush, remove_if_empty, workspace

_NAME = re.compile(r"\w[\w-]*(\.\w+|/)")

_SUFFIXES = {"clips/": "mp4|mov|tif", "cutout/": "png|tif"}
"""Of the numbered files in the folders that hold others than PNG."""


@dataclass(frozen=True)
class OutputFolder:
    """Where a run writes.

    Attributes
    ----------
    names
        The outputs: files such as ``plate.png``, and folders of numbered files such as ``mask/``.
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
    def stage(self) -> Iterator["StagingFolder"]:
        """Write under temporary names. Unless the result is published, no trace of it remains."""
        with workspace(self.path, self._withdraw) as staging:
            self._files_to_go(self.names)
            yield StagingFolder(self, staging)

    def displaced(self, command: str) -> list[Path]:
        """The files that go for a result of `command`. Raises `OutputError` if one may not."""
        earlier = earlier_record(self.path / RECORD)
        superseded = earlier.outputs if earlier.writer == command else []
        return self._files_to_go([*self.names, *superseded])

    def _files_to_go(self, names: Iterable[str]) -> list[Path]:
        files = [file for name in dict.fromkeys([*names, RECORD]) for file in self._files(name)]
        folders = [self.path, *(self.path / name for name in self.names if name.endswith("/"))]
        self._spare_inputs([*folders, *files])
        if files and not self.force:
            raise OutputError(f"{files[0]}: already exists; use --force to replace the result")
        return files

    def _withdraw(self, staging: Path) -> None:
        """If a result was stopped while it was being published, take back what it had moved."""
        if not (self.path / RECORD).exists():
            names = earlier_record(staged(staging, RECORD)).outputs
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
        own = re.compile(rf"{path.name}_\d{{6,}}\.({_SUFFIXES.get(name, 'png')})")
        return sorted(file for file in path.iterdir() if own.fullmatch(file.name))

    def _spare_inputs(self, paths: Iterable[Path]) -> None:
        frames = [file for path in self.inputs if path.is_dir() for file in path.iterdir()]
        inputs = {_identity(path) for path in (*self.inputs, *frames) if path.is_file()}
        inputs |= {_identity(path) for path in self.inputs if path.is_dir()}
        for path in paths:
            if path.exists() and _identity(path) in inputs:
                raise OutputError(f"{path}: is an input of this run; choose another output folder")


@dataclass(frozen=True)
class StagingFolder:
    """A result in the making, in a hidden folder on the same disk as its destination."""

    destination: OutputFolder
    root: Path

    def path(self, name: str) -> Path:
        """Where to write the output `name`. The suffix is kept, since it chooses the format."""
        return staged(self.root, name)

    def publish(self, record: RunRecord) -> None:
        """Give every output its name. The old record goes before any comes, the new one last."""
        out, displaced = self.destination.path, self.destination.displaced(record.writer)
        for name in self.destination.names:
            if not name.endswith("/"):
                flush(self.path(name))
        record.write(self.path(RECORD))
        flush(self.path(RECORD))
        _delete(displaced, out)
        for name in (*self.destination.names, RECORD):
            if (out / name).is_dir():
                for file in self.path(name).iterdir():
                    file.replace(out / name / file.name)
            else:
                self.path(name).replace(out / name)


def staged(folder: Path, name: str) -> Path:
    """Where the output `name` lies in a hidden folder. Even there it does not bear its name."""
    return folder / f"partial-{name}"


def numbered(name: str, index: int) -> str:
    """What frame `index` is called in the output folder `name`, without a suffix."""
    return f"{name.removesuffix('/')}_{index:06}"


def numbered_picture(name: str, index: int) -> str:
    return f"{numbered(name, index)}.png"


def _identity(path: Path) -> tuple[int, int]:
    """The same for every link to a file and every spelling of its name."""
    status = path.stat()
    return status.st_dev, status.st_ino


def earlier_record(path: Path) -> RunRecord:
    """The record at `path`, or an empty one. It is only a file, so it may not point elsewhere."""
    try:
        record = RunRecord.read(path)
    except InputError:
        return RunRecord()
    return replace(record, outputs=list(filter(_NAME.fullmatch, record.outputs)))


def _delete(files: list[Path], out: Path) -> None:
    for file in files:
        file.unlink()
    for emptied in {file.parent for file in files} - {out}:
        remove_if_empty(emptied)
