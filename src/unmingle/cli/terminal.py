"""All that is printed. Text from outside never passes through Rich, so it has no markup."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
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

    @_unless_gone(sys.stderr)
    def advance(stage: str, done: int, total: int) -> None:
        if stage not in stages:
            stages[stage] = display.add_task(
                stage, total=total or None, left="left" if total else ""
            )
        if done < display.tasks[stages[stage]].completed:  # The next input has begun.
            display.reset(stages[stage])
        display.update(stages[stage], completed=done, total=total or None)

    with ExitStack() as stack:
        if console.is_interactive:  # Rich 13 prints an empty line even for a disabled display.
            display.start()
            stack.callback(_unless_gone(sys.stderr)(display.stop))
        yield advance


def _write(stream: TextIO, line: str) -> None:
    encoding = stream.encoding or "utf-8"
    with _unless_gone(stream):
        stream.write(printable(line).encode(encoding, "backslashreplace").decode(encoding) + "\n")
        stream.flush()  # The log of a job that is killed should say how far it got.


@contextmanager
def _unless_gone(stream: TextIO) -> Iterator[None]:
    """A terminal that has been closed, or a reader that has left, is no failure of the run."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EIO, errno.EPIPE):
            raise
        with Path(os.devnull).open("wb") as nowhere:  # Python flushes the stream again at its exit.
            os.dup2(nowhere.fileno(), stream.fileno())
