"""``tracks.csv`` and ``events.csv``, which can be written while the tracker is still at work."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from unmingle.jobs.outputs.base import JoinedRun, Output
from unmingle.media import Clip
from unmingle.media.table.numerals import as_text
from unmingle.video.regions import SEPARATOR
from unmingle.video.tracking.tracker import Finished
from unmingle.video.tracking.tracks import Position

DECIMALS = {"time": 6, "centre_x": 2, "centre_y": 2, "distance": 2}

Rows = Iterable[Sequence[object]]


@dataclass(frozen=True)
class TrackingTable(Output):
    name: str
    columns: Sequence[str]
    rows: Callable[[Finished], Rows]
    replay: Callable[[JoinedRun], Iterable[Finished]]

    def file_name(self, clip: Clip) -> str:
        return self.name

    def derive(self, path: Path, run: JoinedRun) -> None:
        with open_table(path, self) as write:
            for done in self.replay(run):
                write(done)


@contextmanager
def open_table(path: Path, table: TrackingTable) -> Iterator[Callable[[Finished], None]]:
    """Give a function that appends what a tracker has finished. Each call is flushed."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")

        def write(rows: Rows) -> None:
            writer.writerows(rows)
            file.flush()

        write([table.columns])
        yield lambda done: write(table.rows(done))


def _track_rows(done: Finished) -> Rows:
    if not len(positions := done.positions):
        return []
    columns = {name: positions[name] for name in Position._fields}
    columns |= {name: positions[name].round(places) for name, places in DECIMALS.items()}
    *numbers, regions = (column.tolist() for column in columns.values())
    return zip(*numbers, map(cache(as_text), regions), strict=True)


def _event_rows(done: Finished) -> Rows:
    for event in done.events:
        span = event.start, event.end, event.first_frame, event.last_frame
        yield *span, event.peak, event.tracks, as_text(SEPARATOR.join(event.regions))


TRACKS = TrackingTable(
    "tracks.csv", Position._fields, _track_rows, lambda run: map(Finished, run.linked.blocks())
)
EVENTS = TrackingTable(
    "events.csv",
    ("start", "end", "first_frame", "last_frame", "peak", "tracks", "region"),
    _event_rows,
    lambda run: [Finished(np.empty(0, np.void), events=tuple(run.linked.events))],
)
