"""What ``video``, ``audio`` and ``image`` do once their options are read."""

from collections.abc import Collection, Sequence
from pathlib import Path

import typer

from unmingle.cli.endings import FAILED, TRUNCATED, summarise
from unmingle.cli.terminal import complain, progress_bars, say
from unmingle.jobs.options import Settings
from unmingle.jobs.summary import Outcome, Status, Summary

MOST_NAMED = 5  # Of the files that a batch passed over, so that they fit a line.


def run(
    settings: Settings,
    outputs: Collection[str],
    sources: Sequence[str],
    out: Path,
    *,
    force: bool,
    workers: int,
    scheduler: str | None,
) -> None:
    if scheduler == "":  # As from a variable that is not set. Dask would try a default address.
        raise typer.BadParameter("the address is empty", param_hint="'--scheduler'")
    if workers > 1 and scheduler is not None:
        raise typer.BadParameter(
            "a cluster brings its own workers; leave this out", param_hint="'--workers'"
        )

    from unmingle.jobs.batch import run_batch
    from unmingle.jobs.inputs import find_batch, passed_over
    from unmingle.jobs.job import Job, open_workers

    job = Job(settings, frozenset(outputs))
    arguments = list(map(Path, sources))
    batch = find_batch(arguments, out, job.inputs_in)
    with open_workers(settings.command, workers, scheduler) as hands, progress_bars() as progress:
        if batch:
            summary = run_batch(
                job,
                batch,
                out,
                passed_over=passed_over(arguments, batch, out),
                force=force,
                workers=hands,
                progress=progress,
                tell=_tell,
            )
        else:
            record = job.run(sources[0], out, force, hands, progress)
    if batch:
        _conclude(summary)
    else:
        summarise(record, out)


def _tell(source: Path, folder: Path, outcome: Outcome) -> None:
    say(f"{outcome.status:<10}  {source}" + f" -> {folder}" * (outcome.status != Status.FAILED))
    if outcome.status != Status.SKIPPED:
        for warning in outcome.warnings:
            complain("warning", warning if f"{source}: " in warning else f"{source}: {warning}")
    if outcome.error:
        complain("error", outcome.error)


def _conclude(summary: Summary) -> None:
    if others := summary.passed_over:
        rest = f" and {len(others) - MOST_NAMED:,} more" if len(others) > MOST_NAMED else ""
        say(f"Passed over {', '.join(map(str, others[:MOST_NAMED]))}{rest}.")
    counts = summary.counts
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
    say(f"{tally}. The list is in {summary.path}.")
    if counts[Status.FAILED] or counts[Status.INCOMPLETE]:
        raise typer.Exit(FAILED if counts[Status.FAILED] else TRUNCATED)
