"""The table of commands, and how each way of ending becomes one line and an exit code."""

import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import unmingle
from unmingle.cli.commands import audio, demo, fit, image, score, table, video
from unmingle.cli.help import PlainCommand
from unmingle.cli.terminal import FAILED, MISUSED, TRUNCATED, complain
from unmingle.cli.train import train
from unmingle.errors import TruncatedInputError, UnmingleError
from unmingle.jobs.memory import plain_memory_errors
from unmingle.jobs.signals import handling, leave

COMMANDS = (video, audio, image, table, fit, score, demo, train)

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in COMMANDS:
    app.command(cls=PlainCommand)(command)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"unmingle {unmingle.__version__}")
        raise typer.Exit


@app.callback()
def _unmingle(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Split video, songs, photographs and tables into what stays and what stands out.

    \b
    Examples:
      unmingle demo -o demo
      unmingle video clip.mp4 -o out
      unmingle video recordings/ -o out --workers 4
      unmingle audio song.mp3 -o stems
      unmingle image photo.png -o clean
      unmingle table readings.csv -o checked
      unmingle score out truth.npz
      unmingle train clip.mp4 -o run
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command with `arguments`, by default ``sys.argv[1:]``, and return its exit code."""
    # Typer expands wildcards on Windows only if it is left to read the command line itself.
    if not (sys.argv[1:] if arguments is None else arguments):
        arguments = ["--help"]
    try:
        with handling([signal.SIGTERM], leave), plain_memory_errors():
            return int(app(arguments, prog_name="unmingle", standalone_mode=False) or 0)
    except typer.TyperException as error:
        complain("error", error.format_message())
        return MISUSED
    except TruncatedInputError as error:
        complain("error", str(error))
        return TRUNCATED
    except UnmingleError as error:
        complain("error", str(error))
        return FAILED
    except MemoryError:
        complain("error", "out of memory; try fewer --threads or --outputs")
        return FAILED
