"""``summary.json``: what happened to each input of a batch."""

import json
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path

from unmingle.errors import OutputError
from unmingle.jobs.record import encode_json, header
from unmingle.jobs.text import printable
from unmingle.storage import replacing

SUMMARY = "summary.json"

PAUSE = 10.0  # Seconds between saves, since one for each of many small inputs would add up.


class Status(StrEnum):
    DONE = "done"
    SKIPPED = "skipped"
    INCOMPLETE = "incomplete"
    FAILED = "failed"
    WAITING = "waiting"


@dataclass(frozen=True)
class Outcome:
    status: Status
    error: str | None = None
    warnings: list[str] = field(default_factory=list)


class Summary:
    """The outcomes so far. `folders` gives each input's folder in `out`."""

    def __init__(
        self,
        out: Path,
        command: str,
        folders: Mapping[Path, str],
        passed_over: Sequence[Path],
        force: bool,
    ) -> None:
        self.path, self.passed_over = out / SUMMARY, passed_over
        self._command, self._folders = command, folders
        self._outcomes = dict.fromkeys(folders, Outcome(Status.WAITING))
        self.follows_unfinished = self._earlier_is_unfinished(force)
        self.save()

    @property
    def counts(self) -> dict[Status, int]:
        counts = Counter(outcome.status for outcome in self._outcomes.values())
        return {status: counts[status] for status in Status}

    def add(self, source: Path, outcome: Outcome) -> None:
        self._outcomes[source] = outcome
        if time.monotonic() - self._saved > PAUSE:
            self.save()

    def save(self) -> None:
        inputs = [
            {"path": printable(source), "folder": self._folders[source], **asdict(outcome)}
            for source, outcome in self._outcomes.items()
        ]
        body = {"command": self._command, "counts": self.counts, "inputs": inputs}
        others = {"passed_over": list(map(printable, self.passed_over))}
        with replacing(self.path) as file:
            file.write(encode_json(header() | body | others))
        self._saved = time.monotonic()

    def _earlier_is_unfinished(self, force: bool) -> bool:
        if not self.path.exists():
            return False
        with suppress(ValueError):
            match json.loads(self.path.read_bytes()):
                case {"program": "unmingle", "counts": {"waiting": waiting}}:
                    return bool(waiting)
        if not force:
            raise OutputError(f"{self.path}: is not unmingle's; use --force to replace it")
        return False
