"""``run.json``, which says what a run was asked and how it went, and the log that feeds it."""

import json
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from types import UnionType
from typing import Any, Self, TypeVar, cast, get_args, get_origin

import unmingle
from unmingle.errors import InputError, UnmingleWarning
from unmingle.jobs.fingerprint import Fingerprint
from unmingle.jobs.text import printable

RECORD = "run.json"
FORMAT = 1


@dataclass(frozen=True)
class Input:
    """What a run read. A command's subclass describes it further."""

    path: str


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """The keys that all commands write. Each adds its own in a subclass."""

    command: str = ""
    input: object = None
    settings: dict[str, Any] = field(default_factory=dict)
    fingerprint: Fingerprint | None = None
    """Only of the commands that take batches, which skip what is already done."""
    error: str | None = None
    """How the input is damaged, if it is."""
    outputs: list[str] = field(default_factory=list)
    timings: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    demo: bool = False

    @property
    def complete(self) -> bool:
        return self.error is None

    @property
    def writer(self) -> str:
        """The command that the user gave. The demo's record is otherwise that of a video run."""
        return "demo" if self.demo else self.command

    def describe(self) -> list[str]:
        """Sentences that tell the user what the run did."""
        return []

    def describe_damage(self) -> str | None:
        return self.error

    def write(self, path: Path) -> None:
        values = asdict(self) | {"complete": self.complete}
        for key in ("complete", "error", "outputs", "timings", "warnings", "demo"):
            values[key] = values.pop(key)  # These follow the command's own keys.
        if self.fingerprint is None:
            del values["fingerprint"], values["complete"], values["error"]
        if not self.demo:
            del values["demo"]
        path.write_bytes(encode_json(header() | values))

    @classmethod
    def read(cls, path: Path) -> Self:
        """Keys that only a subclass knows are left out. Raises `InputError`."""
        try:
            values = json.loads(path.read_bytes())
        except OSError as error:
            cause = f"{path.name}: {error.strerror}"
            raise InputError(f"{path.parent}: holds no result ({cause})") from error
        except ValueError as error:
            raise InputError(f"{path}: is not valid JSON") from error
        match values:
            case {"program": "unmingle", "format": found, "outputs": _} if found == FORMAT:
                with suppress(TypeError):
                    return cast(Self, from_json(cls, values))
        raise InputError(f"{path}: is not a record that this version of unmingle can read")


def header() -> dict[str, object]:
    """The keys that say what wrote a file."""
    return {"program": "unmingle", "version": unmingle.__version__, "format": FORMAT}


Record = TypeVar("Record", bound=RunRecord)


class RunLog:
    """A worker keeps a log for each task, and the run adds it to its own."""

    def __init__(self) -> None:
        self._began = time.perf_counter()
        self._seconds = defaultdict[str, float](float)
        self.warnings: list[str] = []

    def add(self, other: Self) -> None:
        for stage, seconds in other._seconds.items():
            self._seconds[stage] += seconds
        self.warn(*other.warnings)

    def warn(self, *messages: str) -> None:
        """Note these messages, each only once."""
        self.warnings = list(dict.fromkeys([*self.warnings, *map(printable, messages)]))

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Add the time in a block or a function to `stage`. Threads must not share a stage."""
        began = time.perf_counter()
        try:
            yield
        finally:
            self._seconds[stage] += time.perf_counter() - began

    @contextmanager
    def catching_warnings(self) -> Iterator[None]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UnmingleWarning)
            yield
        self.warn(*(str(warning.message) for warning in caught))

    def stamp(self, record: Record) -> Record:
        """The record with the timings and the warnings so far."""
        seconds = {"total": time.perf_counter() - self._began, **self._seconds}
        longest_first = sorted(seconds.items(), key=lambda item: -item[1])
        timings = {stage: round(spent, 3) for stage, spent in longest_first}
        return replace(record, timings=timings, warnings=self.warnings)


def encode_json(values: object) -> bytes:
    return (json.dumps(values, indent=2, ensure_ascii=False) + "\n").encode()


def from_json(kind: Any, value: object) -> Any:
    """Turn parsed JSON into the type `kind`, or raise `TypeError`. Unknown keys are ignored."""
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin is UnionType:  # Only as in ``str | None``.
        return None if value is None else from_json(arguments[0], value)
    if is_dataclass(kind) and isinstance(value, dict):
        present = (field for field in fields(kind) if field.name in value)
        return origin(**{field.name: from_json(field.type, value[field.name]) for field in present})
    if origin in (list, tuple) and isinstance(value, list):
        return origin(from_json(arguments[0], item) for item in value)
    if isinstance(value, int | float if kind is float else origin):
        return value
    raise TypeError(f"{value!r} is not of the type {kind}")
