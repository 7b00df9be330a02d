"""``unmingle audio``."""

from typing import Annotated

from typer import Argument, Option

from unmingle.cli.arguments import (
    Device,
    Force,
    Out,
    Scheduler,
    Threads,
    WorkerCount,
    parse_outputs,
)
from unmingle.cli.running import run
from unmingle.jobs.options import AudioOutput, AudioSettings


def audio(
    sources: Annotated[
        list[str],
        Argument(metavar="IN...", help="Sound files, videos with sound, or folders of them."),
    ],
    out: Out,
    method: Annotated[
        str, Option(metavar="NAME", help="melody, or the weaker pcp or rae.")
    ] = "melody",
    outputs: Annotated[str, Option(metavar="LIST", help="What to write.")] = ",".join(AudioOutput),
    format: Annotated[
        str, Option(metavar="NAME", help="Of the stems: wav (float), flac (24-bit), ogg or mp3.")
    ] = "wav",
    device: Device = "cpu",
    threads: Threads = None,
    workers: WorkerCount = 1,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Split a song into the singing voice and the music.

    One input is written straight into OUT. Of several, each gets a folder there, and those that
    are already finished are skipped.

    \b
    Examples:
      unmingle audio song.mp3 -o out
      unmingle audio concert.mp4 -o out --format flac
      unmingle audio song.wav -o karaoke --outputs music --format mp3
      unmingle audio album/ -o out --workers 4
    """
    wanted = parse_outputs(outputs, AudioOutput)
    settings = AudioSettings(method, format, device, threads)
    run(settings, wanted, sources, out, force=force, workers=workers, scheduler=scheduler)
