"""The options and the help of each command. A command imports its job only when it runs."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Context, Option

from unmingle.cli import options
from unmingle.cli.terminal import complain, progress_bars, say
from unmingle.jobs.executors import open_workers
from unmingle.jobs.outputs import OUTPUTS, PIPE_OUTPUTS, USUAL_OUTPUTS

_ON_REQUEST = ", ".join(name for name in OUTPUTS if name not in USUAL_OUTPUTS)
_USUAL = ",".join(USUAL_OUTPUTS)

Command = Callable[..., None]


def runs(job_class: str) -> Callable[[Command], Command]:
    """Give a body to a command that only declares its options: it runs this ``module:Class``.

    Each option that `command` does not name becomes the job's field of the same name. A command
    that takes its `context` can also read a pipe.
    """
    path = f"unmingle.jobs.commands.{job_class}"

    def command(
        sources: list[str] | str,
        out: Path,
        force: bool,
        workers: int = 1,
        scheduler: str | None = None,
        context: Context | None = None,
        **fields: Any,
    ) -> None:
        if scheduler == "":  # As from a variable that is not set. Dask would try a default address.
            raise BadParameter("the address is empty", param_hint="'--scheduler'")
        if workers > 1 and scheduler is not None:
            raise BadParameter(
                "a cluster brings its own workers; leave this out", param_hint="'--workers'"
            )
        fields = {name: tuple(x) if isinstance(x, list) else x for name, x in fields.items()}
        job = path
        if context and "-" in sources:
            job, sources = "unmingle.jobs.commands.pipe:PipeJob", "-"
            fields["outputs"] = _outputs_of_pipe(context)
        # The workers start first, so that they load the job's libraries while this process does.
        with open_workers(workers, scheduler, preload=path.partition(":")[0]) as pool:
            from unmingle.cli.running import run

            run(resolve_name(job)(**fields), sources, out, force, pool)

    return lambda declaration: wraps(declaration)(command)


def _outputs_of_pipe(context: Context) -> frozenset[str]:
    """Refuses what needs an input that can be read more than once."""
    asked = context.params
    if len(asked["sources"]) > 1:
        raise BadParameter("- reads a pipe, and must be the only input", param_hint="'IN...'")
    for name in ("workers", "scheduler", "segment"):
        if asked[name] not in (None, 1 if name == "workers" else None):
            raise BadParameter("a pipe cannot be divided; leave this out", param_hint=f"'--{name}'")
    if "clips" in asked["outputs"]:
        raise BadParameter(
            "clips are cut from a file, and a pipe has none; record it with ffmpeg as well",
            param_hint="'--outputs'",
        )
    source = context.get_parameter_source("outputs")
    if source and source.name == "DEFAULT":
        return frozenset(PIPE_OUTPUTS)
    if "camera" in asked["outputs"]:
        raise BadParameter("a camera's motion cannot be followed live", param_hint="'--outputs'")
    return frozenset(asked["outputs"])


@runs("video:VideoJob")
def video(
    context: Context,
    sources: Annotated[
        list[str],
        Argument(
            metavar="IN...",
            help="Videos or TIFF stacks, folders of them, or folders of frames. - reads a pipe.",
        ),
    ],
    out: options.Out,
    method: Annotated[
        str, Option(metavar="NAME", help="refrpca-net, lowrank, corona, pcp, refrpca or rae.")
    ] = "refrpca-net",
    camera: options.Camera = "auto",
    quality: options.Quality = "normal",
    sensitivity: options.Sensitivity = 1.0,
    min_area: Annotated[
        int, Option(min=0, metavar="PIXELS", help="Drop objects that cover fewer pixels.")
    ] = 0,
    region: Annotated[
        list[Any],
        Option(
            parser=options.parse_named_region,
            metavar="[NAME=]REGION",
            help="Look only here: X,Y,W,H, circle:X,Y,R, polygon:X,Y,X,Y,X,Y,... or a picture's"
            " white part. May be repeated; tracks and events are reported by the names.",
        ),
    ] = [],  # noqa: B006 (Typer only reads it)
    ignore: Annotated[
        list[Any],
        Option(
            parser=options.parse_region,
            metavar="REGION",
            help="Report nothing in this region. May be repeated.",
        ),
    ] = [],  # noqa: B006 (Typer only reads it)
    keep_shadows: Annotated[
        bool, Option("--keep-shadows", help="Count shadows and translucent things as foreground.")
    ] = False,
    absorb_after: Annotated[
        float | None,
        options.TimeOption(help="What rests this long becomes background."),
    ] = None,
    background: Annotated[
        Path | None, Option(metavar="FILE", help="Apply a background that unmingle fit saved.")
    ] = None,
    start: options.Start = None,
    end: options.End = None,
    outputs: Annotated[
        Any, options.outputs(OUTPUTS, f"What to write. On request: {_ON_REQUEST}.")
    ] = _USUAL,
    rate: options.Rate = None,
    channel: options.Channel = None,
    series: options.Series = None,
    weights: Annotated[
        Path | None, Option(metavar="FILE", help="A network that unmingle train wrote.")
    ] = None,
    count: Annotated[
        int | None,
        options.TrackingOption(min=1, metavar="N", help="How many individuals there are."),
    ] = None,
    min_event: Annotated[float, options.EventOption(help="Drop shorter events.")] = 0,
    event_padding: Annotated[
        float, options.EventOption(help="Add this before and after each.")
    ] = 0,
    event_gap: Annotated[float, options.EventOption(help="Join events that are this close.")] = 1,
    device: options.Device = "cpu",
    threads: options.Threads = None,
    workers: options.WorkerCount = 1,
    scheduler: options.Scheduler = None,
    segment: Annotated[
        int | None,
        options.SpeedOption(
            min=1, metavar="FRAMES", help="Save the work this often; usually about 2,500."
        ),
    ] = None,
    force: options.Force = False,
) -> None:
    """Split video into background, foreground and masks; list tracks and events.

    One input is written straight into OUT; of several, each gets a folder there. If the run is
    stopped, the same command carries on from what it had finished. A pipe is separated live, and
    Ctrl-C finishes its files.

    \b
    Examples:
      unmingle video clip.mp4 -o out
      unmingle video clip.mp4 -o out --start 1:30 --end 2:00 --outputs mask,plate
      unmingle video clip.mp4 -o out --ignore 0,0,320,24 --min-area 50
      unmingle video mouse.mp4 -o out --count 1 --region arena=circle:320,240,200
      unmingle video frames/ -o out --rate 10 --sensitivity 2
      unmingle video recordings/ -o out --workers 4
      ffmpeg -i rtsp://camera -c:v copy -an -f nut - | unmingle video - -o out
    """


@runs("audio:AudioJob")
def audio(
    sources: Annotated[
        list[str],
        Argument(metavar="IN...", help="Sound files, videos with sound, or folders of them."),
    ],
    out: options.Out,
    method: Annotated[
        str, Option(metavar="NAME", help="melody, or the weaker pcp or rae.")
    ] = "melody",
    outputs: Annotated[
        Any, options.outputs(("voice", "music", "report"), "What to write.")
    ] = "voice,music,report",
    format: Annotated[
        str, Option(metavar="NAME", help="Of the stems: wav (float), flac (24-bit), ogg or mp3.")
    ] = "wav",
    device: options.Device = "cpu",
    threads: options.Threads = None,
    workers: options.WorkerCount = 1,
    scheduler: options.Scheduler = None,
    force: options.Force = False,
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


@runs("image:ImageJob")
def image(
    sources: Annotated[
        list[str],
        Argument(metavar="IN...", help="Pictures (PNG, TIFF, JPEG, ...), or folders of them."),
    ],
    out: options.Out,
    method: Annotated[
        str, Option(metavar="NAME", help="patches, or pcp or rae, which change every pixel.")
    ] = "patches",
    outputs: Annotated[
        Any,
        options.outputs(
            ("clean", "noise", "mask", "report"),
            "What to write. Add mask for the corrupted pixels.",
        ),
    ] = "clean,noise,report",
    format: Annotated[
        Literal["png", "tiff", "jpeg"] | None,
        Option(help="Of the clean picture; by default lossless, and TIFF for a TIFF."),
    ] = None,
    page: Annotated[
        int | None, Option(min=1, metavar="N", help="The picture to take from a file of several.")
    ] = None,
    device: options.Device = "cpu",
    threads: options.Threads = None,
    workers: options.WorkerCount = 1,
    scheduler: options.Scheduler = None,
    force: options.Force = False,
) -> None:
    """Remove salt and pepper, random values and hot pixels from a picture.

    One input is written straight into OUT. Of several, each gets a folder there, and those that
    are already finished are skipped.

    \b
    Examples:
      unmingle image photo.png -o out
      unmingle image night.tif -o out --outputs clean,mask
      unmingle image scan.tif -o out --page 2 --format png
      unmingle image photos/ -o out --workers 4
    """


@runs("table:TableJob")
def table(
    sources: Annotated[
        list[str],
        Argument(metavar="IN...", help="CSV, TSV, .xlsx or .parquet files, or folders of them."),
    ],
    out: options.Out,
    replace_outliers: Annotated[
        bool, Option("--replace-outliers", help="Put the expected values in their place.")
    ] = False,
    ignore: Annotated[
        list[str], Option(metavar="COLUMN", help="Leave it out of the model. May be repeated.")
    ] = [],  # noqa: B006 (Typer only reads it)
    period: Annotated[
        int | None, Option(min=2, metavar="ROWS", help="The cycle of one seasonal series.")
    ] = None,
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="Of a workbook; by default the largest.")
    ] = None,
    outputs: Annotated[
        Any,
        options.outputs(
            ("outliers", "cleaned", "rows", "report"), "What to write. Add rows for rows' scores."
        ),
    ] = "outliers,cleaned,report",
    escape: Annotated[
        bool, Option(help="Whether a CSV's text that looks like a formula gets an apostrophe.")
    ] = True,
    header: Annotated[
        int | None,
        options.ReadingOption(min=0, metavar="LINE", help="Where the names are; 0 for nowhere."),
    ] = None,
    delimiter: Annotated[
        str | None,
        options.ReadingOption(
            parser=options.parse_delimiter, metavar="CHARACTER", help="Such as ; or tab."
        ),
    ] = None,
    decimal: Annotated[
        Literal[".", ","] | None, options.ReadingOption(help="The decimal mark.")
    ] = None,
    encoding: Annotated[
        str | None, options.ReadingOption(metavar="NAME", help="Such as cp1251 or shift_jis.")
    ] = None,
    workers: options.WorkerCount = 1,
    scheduler: options.Scheduler = None,
    force: options.Force = False,
) -> None:
    """Find the wrong cells of a table, and fill its gaps.

    One input is written straight into OUT. Of several, each gets a folder there, and those that
    are already finished are skipped.

    \b
    Examples:
      unmingle table readings.csv -o out
      unmingle table sales.xlsx -o out --sheet 2024 --ignore region --replace-outliers
      unmingle table rides.csv -o out --period 336
      unmingle table exports/ -o out --workers 4
    """


@runs("fit:FitJob")
def fit(
    sources: Annotated[
        str, Argument(metavar="IN", help="A video file, a folder of frames or a TIFF stack.")
    ],
    out: options.Out,
    start: options.Start = None,
    end: options.End = None,
    camera: options.Camera = "auto",
    quality: options.Quality = "normal",
    sensitivity: options.Sensitivity = 1.0,
    rate: options.Rate = None,
    channel: options.Channel = None,
    series: options.Series = None,
    threads: options.Threads = None,
    force: options.Force = False,
) -> None:
    """Fit a background to a recording and save it, to apply it to others.

    \b
    Example:
      unmingle fit monday.mp4 -o arena --end 0:30
      unmingle video tuesday.mp4 -o out --background arena/background.npz
    """


def score(
    out: Annotated[Path, Argument(metavar="OUT", help="The folder that a video run wrote.")],
    truth: Annotated[
        Path, Argument(metavar="TRUTH", help="A truth.npz, or a folder in CDnet's layout.")
    ],
) -> None:
    """Give the precision, recall and F of a run against labelled masks.

    \b
    Examples:
      unmingle score out truth.npz
      unmingle score out dataset/baseline/highway
    """
    from unmingle.jobs.commands.score import score_run

    result = score_run(out, truth)
    if left_out := result.labelled_frames - result.scored_frames:
        complain("warning", f"{left_out} labelled frames lie outside the run and are not scored")
    say(f"Scored {result.scored_frames} frames.")
    say(f"precision  {result.score.precision:.4f}")
    say(f"recall     {result.score.recall:.4f}")
    say(f"F          {result.score.f_measure:.4f}")


def demo(out: options.Out, force: options.Force = False) -> None:
    """Render a street scene with known truth, separate it and score it.

    \b
    Example:
      unmingle demo -o demo
    """
    from unmingle.cli.running import summarise
    from unmingle.jobs.commands.demo import COMPARISON, TRUTH, run_demo
    from unmingle.synthetic import Street

    with progress_bars() as progress:
        record = run_demo(out, Street(), force=force, progress=progress)
    say(f"Rendered {record.input.path}, with its true masks in {out / TRUTH}.")
    summarise(record, out)
    score(out, out / TRUTH)
    say(f"Look at {out / COMPARISON}, or open {out / 'report.html'} in a browser.")
