"""The finished segments of a video run, kept in its output folder until the result is whole."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

from unmingle.errors import Loss, OutputError
from unmingle.jobs.fingerprint import Fingerprint
from unmingle.jobs.folder import Draft
from unmingle.jobs.record import Journal, Notes, write_record
from unmingle.jobs.workspace import HIDDEN, remove_if_empty

_PREFIX = f"{HIDDEN}segments-"
_LABEL = "segment.json"


@dataclass(frozen=True)
class Segment:
    """What became of some consecutive frames."""

    count: int
    """Of the frames that were written, with the placeholders of lost ones."""
    lost: tuple[Loss, ...]
    notes: Notes


@dataclass(frozen=True)
class Shelf:
    """A folder with a folder for each segment. One appears whole or not at all."""

    path: Path

    def place(self, frames: range) -> Path:
        return self.path / f"{frames.start}-{frames.stop - 1}"

    def put(self, frames: range, files: Path, segment: Segment) -> None:
        """Move in the folder `files`, which lies on the same disk."""
        lost = list(map(asdict, segment.lost))
        label = {"count": segment.count, "lost": lost, "bytes": _weigh(files)}
        write_record(files / _LABEL, label | {"warnings": segment.notes.warnings})
        try:
            files.rename(self.place(frames))
        except OSError:
            # A worker that was given up for lost may have finished the same frames after all.
            if not self.place(frames).is_dir():
                raise

    def find(self, frames: range) -> Segment | None:
        """A segment from an earlier run. One that has lost bytes, as in a power cut, is dropped."""
        place = self.place(frames)
        with suppress(OSError, ValueError, KeyError):
            label = json.loads((place / _LABEL).read_bytes())
            if label["bytes"] == _weigh(place):
                lost = tuple(
                    Loss(**loss | {"files": tuple(loss["files"])}) for loss in label["lost"]
                )
                return Segment(label["count"], lost, Notes({}, label["warnings"]))
        shutil.rmtree(place, ignore_errors=True)
        return None


@contextmanager
def open_shelf(draft: Draft, fingerprint: Fingerprint, journal: Journal) -> Iterator[Shelf]:
    """The shelf of this input with these settings. It outlives a block that fails, and no other.

    The fingerprint is in its name, so not even a worker left over from another run can add to it.
    """
    out = draft.folder.path
    path = out / (_PREFIX + "-".join(astuple(fingerprint)))
    for other in set(out.glob(f"{_PREFIX}*-*-*")) - {path}:
        if any(other.iterdir()):
            earlier = Fingerprint(*other.name.removeprefix(_PREFIX).rsplit("-", 2))
            stale = f"an unfinished run with {fingerprint.differences(earlier)}"
            if not draft.folder.force:
                raise OutputError(f"{out}: holds {stale}; use --force to start again")
            journal.warn(f"{out}: {stale} was discarded")
        other.rename(draft.staging / other.name)
    path.mkdir(exist_ok=True)
    try:
        yield Shelf(path)
        path.rename(draft.staging / path.name)  # In one step; it is deleted with the draft.
    finally:
        remove_if_empty(path)


def _weigh(folder: Path) -> int:
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != _LABEL)
    return sum(file.stat().st_size for file in files)
