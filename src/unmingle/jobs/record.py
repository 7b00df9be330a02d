"""``run.json``: what a run was asked, what it wrote, and how it went."""

import json
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import unmingle
from unmingle.errors import InputError, UnmingleWarning
from unmingle.jobs.text import printable

RECORD = "run.json"
FORMAT = 1

Record = dict[str, Any]


@dataclass(frozen=True)
class Notes:
    """What one journal hands to another, which may be on another machine."""

    seconds: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


class Journal:
    """Gathers the timings and warnings of a run."""

    def __init__(self) -> None:
        self._began = time.perf_counter()
        self._seconds: dict[str, float] = {}
        self._warnings: list[str] = []

    @property
    def notes(self) -> Notes:
        return Notes(dict(self._seconds), list(self._warnings))

    def add(self, notes: Notes) -> None:
        for task, spent in notes.seconds.items():
            self._seconds[task] = self._seconds.get(task, 0) + spent
        self._warnings += notes.warnings

    def warn(self, message: str) -> None:
        if (line := printable(message)) not in self._warnings:
            self._warnings.append(line)

    @contextmanager
    def timing(self, task: str) -> Iterator[None]:
        """Add the time in a block or a function to `task`. Threads must not share a task."""
        began = time.perf_counter()
        try:
            yield
        finally:
            self.add(Notes({task: time.perf_counter() - began}))

    @contextmanager
    def catching_warnings(self) -> Iterator[None]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UnmingleWarning)
            yield
        self._warnings += [printable(str(warning.message)) for warning in caught]

    def record(self, facts: Record) -> Record:
        """The run so far."""
        seconds = {"total": time.perf_counter() - self._began, **self._seconds}
        longest_first = sorted(seconds.items(), key=lambda item: -item[1])
        return {
            "program": "unmingle",
            "version": unmingle.__version__,
            "format": FORMAT,
            **facts,
            "timings": {task: round(spent, 3) for task, spent in longest_first},
            "warnings": list(dict.fromkeys(self._warnings)),
        }


def write_record(path: Path, record: Record) -> None:
    path.write_text(json.dumps(record, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def read_record(folder: Path, name: str = RECORD) -> Record:
    path = folder / name
    try:
        record = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{folder}: holds no result ({name}: {error.strerror})") from error
    except ValueError as error:
        raise InputError(f"{path}: is not valid JSON") from error
    match record:
        case {"program": "unmingle", "format": found, "outputs": list()} if found == FORMAT:
            return dict(record)
    raise InputError(f"{path}: is not a record that this version of unmingle can read")
