"""All that is printed. Text from outside never passes through Rich, so it has no markup."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TextIO

from rich import progress as bars
from rich.console import Console

from unmingle.jobs.text import printable
from unmingle.progress import Progress

FAILED, MISUSED, TRUNCATED = 1, 2, 3
"""Exit codes."""


def say(line: str) -> None:
    _write(sys.stdout, line)


def complain(kind: str, message: str) -> None:
    _write(sys.stderr, f"unmingle: {kind}: {message}")


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage, with the time remaining. Shown only on a terminal, and then erased."""
    console = Console(stderr=True)
    display = bars.Progress(
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("{task.fields[left]}"),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    stages: dict[str, bars.TaskID] = {}

    def advance(stage: str, done: int, total: int) -> None:
        if stage not in stages:
            stages[stage] = display.add_task(
                stage, total=total or None, left="left" if total else ""
            )
        if done < display.tasks[stages[stage]].completed:  # The next input has begun.
            display.reset(stages[stage])
        display.update(stages[stage], completed=done, total=total or None)

    # Rich 13 prints an empty line even for a display that is disabled.
    with display if console.is_interactive else nullcontext():
        yield advance


def _write(stream: TextIO, line: str) -> None:
    encoding = stream.encoding or "utf-8"
    stream.write(printable(line).encode(encoding, "backslashreplace").decode(encoding) + "\n")
    stream.flush()  # The log of a job that is killed should say how far it got.
