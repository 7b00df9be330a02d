"""Run the inputs of a batch that are not finished, and note the outcome of each."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

from unmingle.errors import InputError, MissingExtraError, OutputError, UnmingleError
from unmingle.jobs.batch.inputs import folder_names
from unmingle.jobs.batch.summary import Outcome, Status, Summary
from unmingle.jobs.executors.workers import POLL, ClusterError, Workers
from unmingle.jobs.fingerprint import Fingerprint
from unmingle.jobs.job import Job, run_job
from unmingle.jobs.memory import is_out_of_memory
from unmingle.jobs.record import RECORD, RunRecord
from unmingle.jobs.text import printable
from unmingle.jobs.workspace import workspace
from unmingle.progress import Progress, silent

MOST_AT_ONCE = 512  # Inputs. Each holds a file open, and a process is often allowed 1,024.


def run_batch(
    job: Job,
    inputs: Sequence[Path],
    passed_over: Sequence[Path],
    out: Path,
    force: bool,
    workers: Workers,
    progress: Progress,
    tell: Callable[[Path, Path, Outcome], None],
) -> Summary:
    """Do every input that is not finished, and `tell` each with its folder and its outcome.

    With `force` the finished ones are done again, unless this takes up a batch that was stopped.
    """
    with workspace(out):
        folders = folder_names(inputs, out)
        summary = Summary(out, job.command, folders, passed_over, force)
        batch = _Batch(job, workers, force, skipping=summary.follows_unfinished or not force)
        places = {source: out / name for source, name in folders.items()}
        progress("Inputs", 0, len(inputs))
        try:
            with closing(batch.outcomes(places, progress)) as outcomes:
                for done, (source, outcome) in enumerate(outcomes, 1):
                    summary.add(source, outcome)
                    tell(source, places[source], outcome)
                    progress("Inputs", done, len(inputs))
        finally:
            summary.save()
    return summary


@dataclass(frozen=True)
class _Batch:
    job: Job
    workers: Workers
    force: bool
    skipping: bool

    def outcomes(
        self, places: dict[Path, Path], progress: Progress
    ) -> Generator[tuple[Path, Outcome]]:
        """As they come. With workers elsewhere, a thread here looks after each input under way."""
        if not self.workers.elsewhere:
            yield from (
                (source, self._try(source, out, progress)) for source, out in places.items()
            )
            return
        with ThreadPoolExecutor(MOST_AT_ONCE, "unmingle-input") as threads:
            waiting, running = deque(places.items()), dict[Future[Outcome], Path]()
            try:
                while waiting or running:
                    while waiting and len(running) < max(self.workers.count(), 1):
                        source, out = waiting.popleft()
                        running[threads.submit(self._try, source, out, silent)] = source
                    for future in wait(running, POLL, FIRST_COMPLETED).done:
                        yield running.pop(future), future.result()
            except BaseException:
                self.workers.stop()
                raise

    def _try(self, source: Path, out: Path, progress: Progress) -> Outcome:
        """Only what would fail every other input too is raised."""
        try:
            if self.skipping and (record := self._finished(source, out)):
                return _outcome(Status.SKIPPED, record)
            record = run_job(self.job, source, out, self.force, self.workers, progress)
        except (ClusterError, MissingExtraError):
            raise
        except Exception as error:
            return Outcome(Status.FAILED, printable(_cause(source, error)))
        return _outcome(Status.DONE, record)

    def _finished(self, source: Path, out: Path) -> RunRecord | None:
        try:
            record = RunRecord.read(out / RECORD)
        except InputError:
            return None
        fingerprint = Fingerprint.of(source, asdict(self.job))
        if record.fingerprint == fingerprint:
            return record if all((out / name).exists() for name in record.outputs) else None
        if self.force:
            return None
        how = (
            fingerprint.differences(record.fingerprint) if record.fingerprint else "another command"
        )
        raise OutputError(f"{out}: holds a result made with {how}; use --force to replace it")


def _outcome(status: Status, record: RunRecord) -> Outcome:
    return Outcome(status if record.complete else Status.INCOMPLETE, record.error, record.warnings)


def _cause(source: Path, error: Exception) -> str:
    """A line that names the input."""
    if is_out_of_memory(error):
        cause = "out of memory"
    else:
        cause = str(error) if isinstance(error, UnmingleError) else f"unexpected {error!r}"
    return cause if f"{source}: " in cause else f"{source}: {cause}"
