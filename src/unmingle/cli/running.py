"""Run a job on one input or on a batch, and tell the user how it went."""

from pathlib import Path

import typer

from unmingle.cli.terminal import FAILED, TRUNCATED, complain, progress_bars, say
from unmingle.errors import TruncatedInputError, first_few
from unmingle.jobs.batch.inputs import find_batch, passed_over
from unmingle.jobs.batch.running import run_batch
from unmingle.jobs.batch.summary import Outcome, Status, Summary
from unmingle.jobs.executors.workers import Workers
from unmingle.jobs.job import Job, run_job
from unmingle.jobs.record import RECORD, RunRecord


def run(job: Job, sources: list[str] | str, out: Path, force: bool, workers: Workers) -> None:
    """Only a command that takes a list of sources can be given a batch."""
    arguments = [sources] if isinstance(sources, str) else sources
    paths = list(map(Path, arguments))
    if isinstance(sources, list) and (inputs := find_batch(paths, out, job.inputs_in)):
        others = passed_over(paths, inputs, out)
        with progress_bars() as progress:
            summary = run_batch(job, inputs, others, out, force, workers, progress, _tell)
        _conclude(summary)
    else:
        with progress_bars() as progress:
            record = run_job(job, arguments[0], out, force, workers, progress)
        summarise(record, out)


def summarise(record: RunRecord, out: Path) -> None:
    """Say what a run did and wrote. Raises if its input is damaged."""
    for warning in record.warnings:
        complain("warning", warning)
    for line in record.describe():
        say(line)
    say(f"Wrote to {out}: {', '.join(record.outputs)}, {RECORD}")
    if damage := record.describe_damage():
        raise TruncatedInputError(damage)


def _tell(source: Path, folder: Path, outcome: Outcome) -> None:
    say(f"{outcome.status:<10}  {source}" + f" -> {folder}" * (outcome.status != Status.FAILED))
    if outcome.status != Status.SKIPPED:
        for warning in outcome.warnings:
            complain("warning", warning if f"{source}: " in warning else f"{source}: {warning}")
    if outcome.error:
        complain("error", outcome.error)


def _conclude(summary: Summary) -> None:
    if summary.passed_over:
        say(f"Passed over {first_few(summary.passed_over)}.")
    counts = summary.counts
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
    say(f"{tally}. The list is in {summary.path}.")
    if counts[Status.FAILED] or counts[Status.INCOMPLETE]:
        raise typer.Exit(FAILED if counts[Status.FAILED] else TRUNCATED)
