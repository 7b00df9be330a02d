"""The `Job` protocol, and the steps that every run takes around a job's own work."""

from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import asdict, astuple, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Protocol

from unmingle.jobs.executors.workers import Shared, Worker, Workers
from unmingle.jobs.fingerprint import Fingerprint
from unmingle.jobs.folder import OutputFolder, StagingFolder
from unmingle.jobs.record import Record, RunLog, RunRecord
from unmingle.jobs.text import printable
from unmingle.jobs.workspace import marker
from unmingle.progress import Progress, silent


@dataclass(frozen=True, match_args=False)
class Job(Protocol):
    """A command with its options, ready to be applied to any input.

    It is a frozen dataclass whose fields are the options. They are recorded and fingerprinted,
    and any `Path` among them counts as an input, which is never replaced.
    """

    command: ClassVar[str]
    distributes: ClassVar[bool]
    """Whether it hands tasks to workers itself. Otherwise one worker performs all of it."""
    outputs: Collection[str]
    threads: int | None

    def inputs_in(self, folder: Path) -> list[Path]:
        """The inputs of a batch that this folder holds."""

    def perform(self, run: "Run") -> RunRecord:
        """Check the input, call `Run.stage`, write the outputs, and return the command's keys."""


@dataclass
class Run:
    """One job on one input, as `Job.perform` sees it."""

    job: Job
    source: Path
    input_name: str
    """What the record and the messages call the source."""
    folder: OutputFolder
    workers: Workers
    progress: Progress

    def __post_init__(self) -> None:
        self.log, self.fingerprint = RunLog(), Fingerprint.of(self.source, asdict(self.job))
        self.resources = ExitStack()
        """What is entered here stays open until the result is published."""
        self.staging: StagingFolder

    def stage(self, file_names: Mapping[str, str]) -> dict[str, Path]:
        """Claim the output folder. Returns where to write those outputs that were asked for."""
        wanted = {key: name for key, name in file_names.items() if key in self.job.outputs}
        self.folder = replace(self.folder, names=tuple(wanted.values()))
        self.staging = self.resources.enter_context(self.folder.stage())
        return {output: self.staging.path(name) for output, name in wanted.items()}

    def stamp(self, record: Record) -> Record:
        """The record with the keys that all commands share, as they now stand."""
        settings = {name: _as_typed(value) for name, value in asdict(self.job).items()}
        del settings["outputs"]
        record = replace(record, command=self.job.command, settings=settings)
        return self.log.stamp(replace(record, outputs=list(self.folder.names)))


def run_job(
    job: Job,
    source: str | Path,
    out: Path,
    force: bool = False,
    workers: Workers | None = None,
    progress: Progress = silent,
) -> RunRecord:
    """Write the result and return its record. A damaged input gives one marked incomplete."""
    workers = workers or Workers()
    job = replace(job, threads=job.threads or workers.threads)
    if workers.remote:  # They have working folders of their own.
        source, out = Path(source).absolute(), out.absolute()
        job = replace(job, **{name: _absolute(value) for name, value in asdict(job).items()})
    folder = OutputFolder(out, (), (Path(source), *_paths(astuple(job))), force)
    if force:
        with suppress(OSError):  # Publishing would refuse to delete an input only after the work.
            folder.displaced(job.command)
    begin = partial(Run, job, Path(source), printable(source), folder)
    if job.distributes:
        return _perform(begin(workers, progress))
    with marker(out) if workers.remote else nullcontext(out.parent) as proof:
        return workers.call(partial(_perform_on, begin), Shared.of(Path(source), proof), progress)


def _perform(run: Run) -> RunRecord:
    with run.resources:
        record = run.stamp(run.job.perform(run))
        run.staging.publish(record)
    return record


def _perform_on(begin: Callable[[Workers, Progress], Run], worker: Worker) -> RunRecord:
    return _perform(begin(Workers(), worker.progress))


def _paths(option: object) -> list[Path]:
    if isinstance(option, tuple):
        return [path for item in option for path in _paths(item)]
    return [option] if isinstance(option, Path) else []


def _absolute(option: Any) -> Any:
    if isinstance(option, tuple):
        return tuple(map(_absolute, option))
    return option.absolute() if isinstance(option, Path) else option


def _as_typed(option: object) -> object:
    """A path or a region is recorded as the user types it, and a repeated option as a list."""
    match option:
        case (int(), *_):
            return ",".join(map(str, option))
        case (str(kind), int(), *_):
            return f"{kind}:{_as_typed(option[1:])}"
        case (str(name), tuple() | Path() as area):
            return f"{printable(name)}={_as_typed(area)}"
        case tuple():
            return list(map(_as_typed, option))
    return printable(option) if isinstance(option, Path) else option
