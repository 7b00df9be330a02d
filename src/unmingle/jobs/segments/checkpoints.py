"""The finished segments of a video run, kept in its output folder until the result is whole."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

from unmingle.errors import Loss, OutputError
from unmingle.jobs.fingerprint import Fingerprint
from unmingle.jobs.folder import StagingFolder
from unmingle.jobs.record import RunLog, encode_json, from_json
from unmingle.jobs.workspace import HIDDEN, flush, remove_if_empty

_PREFIX = f"{HIDDEN}segments-"
_LABEL = "segment.json"


@dataclass(frozen=True)
class Segment:
    """What became of some consecutive frames."""

    count: int
    """Of the frames that were written, with the placeholders of lost ones."""
    lost: tuple[Loss, ...]
    log: RunLog


@dataclass(frozen=True)
class CheckpointStore:
    """A folder with a folder for each segment. One appears whole or not at all."""

    path: Path

    def folder(self, frames: range) -> Path:
        return self.path / f"{frames.start}-{frames.stop - 1}"

    def put(self, frames: range, files: Path, segment: Segment) -> None:
        """Move in the folder `files`, which lies on the same disk."""
        lost = list(map(asdict, segment.lost))
        label = {"count": segment.count, "lost": lost, "bytes": _size(files)}
        (files / _LABEL).write_bytes(encode_json(label | {"warnings": segment.log.warnings}))
        _move(files, self.folder(frames))

    def revision(self, output: str, name: str) -> Path:
        """Where a part of the second pass lies, once it is whole."""
        return self.path / f"{output}-{name}"

    def put_revision(self, output: str, part: Path) -> None:
        """Move in a file or a folder of files, which lies on the same disk."""
        for file in part.iterdir() if part.is_dir() else [part]:
            flush(file)
        _move(part, self.revision(output, part.name))

    def find(self, frames: range) -> Segment | None:
        """A segment from an earlier run. One that has lost bytes, as in a power cut, is dropped."""
        folder = self.folder(frames)
        with suppress(OSError, ValueError, KeyError, TypeError):
            label = json.loads((folder / _LABEL).read_bytes())
            if label["bytes"] == _size(folder):
                log = RunLog()
                log.warn(*label["warnings"])
                return Segment(label["count"], from_json(tuple[Loss, ...], label["lost"]), log)
        shutil.rmtree(folder, ignore_errors=True)
        return None


@contextmanager
def open_checkpoints(
    staging: StagingFolder, fingerprint: Fingerprint, log: RunLog
) -> Iterator[CheckpointStore]:
    """The store of this input with these settings. It outlives a block that fails, and no other.

    The fingerprint is in its name, so not even a worker left over from another run can add to it.
    """
    out = staging.destination.path
    path = out / (_PREFIX + "-".join(astuple(fingerprint)))
    for other in set(out.glob(f"{_PREFIX}*-*-*")) - {path}:
        if any(other.iterdir()):
            earlier = Fingerprint(*other.name.removeprefix(_PREFIX).rsplit("-", 2))
            stale = f"an unfinished run with {fingerprint.differences(earlier)}"
            if not staging.destination.force:
                raise OutputError(f"{out}: holds {stale}; use --force to start again")
            log.warn(f"{out}: {stale} was discarded")
        other.rename(staging.root / other.name)
    path.mkdir(exist_ok=True)
    try:
        yield CheckpointStore(path)
        path.rename(staging.root / path.name)  # In one step; the staging folder is deleted next.
    finally:
        remove_if_empty(path)


def _move(source: Path, target: Path) -> None:
    try:
        source.rename(target)
    except OSError:
        # A worker that was given up for lost may have finished the same work after all.
        if not target.exists():
            raise


def _size(folder: Path) -> int:
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != _LABEL)
    return sum(file.stat().st_size for file in files)
