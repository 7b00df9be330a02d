"""What an output of a video run has to provide."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from unmingle.errors import Loss
from unmingle.jobs.linking import Linked
from unmingle.jobs.record import RunRecord
from unmingle.jobs.report.display import Display
from unmingle.jobs.report.highlights import Highlights
from unmingle.media import Clip, Image
from unmingle.video import Frame

Consumer = Callable[[Frame], None]
OpenClip = Callable[[], Clip]


@dataclass(frozen=True)
class JoinedRun:
    """A run whose segments have all been separated, and whose tracks have been linked."""

    record: RunRecord
    highlights: Highlights
    linked: Linked
    paths: Mapping[str, Path]
    """Where each output that was asked for lies."""
    open_clip: OpenClip
    """Opens the input again."""
    display: Display | None
    """None if it depends on the values."""
    lost: Sequence[Loss] = ()


@dataclass(frozen=True)
class Revision:
    """A part that a worker has yet to write. Once written, it outlasts a stop as a segment does."""

    name: str
    """Tells it from the output's others. It ends in the suffix that the part needs."""
    write: Callable[[Path, OpenClip], None]
    """Makes a file or a folder at the path. It is pickled."""


class Output(Protocol):
    """An output is made in up to four steps, and a subclass overrides those that it needs."""

    def file_name(self, clip: Clip) -> str:
        """A name such as ``plate.png``, or one such as ``mask/`` for a folder of numbered files."""

    def open_part(
        self, path: Path, clip: Clip, plate: Image | None
    ) -> AbstractContextManager[Consumer | None]:
        """On a worker, write one segment's part. The consumer is given each frame in turn.

        Only the first segment has the `plate`, the empty scene at the start of the recording.
        """
        return nullcontext()

    def revise(self, parts: Mapping[range, Path], run: JoinedRun) -> Sequence[Path | Revision]:
        """The parts to join, given those of the segments with these frames."""
        return list(parts.values())

    def join(self, parts: Sequence[Path], path: Path, times: Iterable[float]) -> None:
        """On a worker, join the parts. They must stay as they are, since this may be killed."""
        return

    def derive(self, path: Path, run: JoinedRun) -> None:
        """Write what needs the whole run. It may read the outputs above it in the table."""
        return
