"""``unmingle audio``."""

from typing import Annotated

from typer import Argument, BadParameter, Option

from unmingle.cli.arguments import Force, Out
from unmingle.cli.terminal import complain, progress_bars, say
from unmingle.errors import TruncatedInputError
from unmingle.jobs.audio_options import AudioOutput, AudioSettings
from unmingle.jobs.text import clock


def audio(
    source: Annotated[str, Argument(metavar="IN", help="A sound file, or a video with sound.")],
    out: Out,
    method: Annotated[
        str, Option(metavar="NAME", help="melody, or the weaker pcp or rae.")
    ] = "melody",
    outputs: Annotated[str, Option(metavar="LIST", help="What to write.")] = ",".join(AudioOutput),
    format: Annotated[
        str, Option(metavar="NAME", help="Of the stems: wav (float), flac (24-bit), ogg or mp3.")
    ] = "wav",
    threads: Annotated[
        int | None, Option(min=1, metavar="N", help="Threads; by default one a core, up to 8.")
    ] = None,
    device: Annotated[str, Option(metavar="NAME", help="Where rae runs, such as cuda.")] = "cpu",
    force: Force = False,
) -> None:
    """Split a song into the singing voice and the music.

    \b
    Examples:
      unmingle audio song.mp3 -o out
      unmingle audio concert.mp4 -o out --format flac
      unmingle audio song.wav -o karaoke --outputs music --format mp3
    """
    wanted = _parse_outputs(outputs)
    settings = AudioSettings(method, format, device, threads)

    from unmingle.jobs.audio import run_audio

    with progress_bars() as progress:
        record = run_audio(source, out, settings, outputs=wanted, force=force, progress=progress)
    for warning in record["warnings"]:
        complain("warning", warning)
    say(f"Separated {clock(record['duration'])} of sound in {record['timings']['total']:.1f} s.")
    say(f"Wrote to {out}: {', '.join(record['outputs'])}, run.json")
    if not record["complete"]:
        raise TruncatedInputError(f"{record['error']}; the outputs hold all before that")


def _parse_outputs(text: str) -> list[AudioOutput]:
    try:
        return [AudioOutput(name.strip()) for name in text.split(",")]
    except ValueError:
        raise BadParameter(
            f"{text!r} is not a list of some of {','.join(AudioOutput)}", param_hint="'--outputs'"
        ) from None
