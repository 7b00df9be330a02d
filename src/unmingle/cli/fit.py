"""``unmingle fit``."""

from unmingle.cli.arguments import Force, Out
from unmingle.cli.terminal import complain, progress_bars, say
from unmingle.cli.video import End, Quality, Rate, Recording, Sensitivity, Start, Threads
from unmingle.jobs.options import FitSettings


def fit(
    source: Recording,
    out: Out,
    start: Start = None,
    end: End = None,
    quality: Quality = "normal",
    sensitivity: Sensitivity = 1.0,
    rate: Rate = None,
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Fit a background to a recording and save it, to apply it to others.

    \b
    Example:
      unmingle fit monday.mp4 -o arena --end 0:30
      unmingle video tuesday.mp4 -o out --background arena/background.npz
    """
    from unmingle.jobs.fit import run_fit

    settings = FitSettings(start, end, quality, sensitivity, rate, threads)
    with progress_bars() as progress:
        record = run_fit(source, out, settings, force=force, progress=progress)
    for warning in record["warnings"]:
        complain("warning", warning)
    say(f"Wrote to {out}: {', '.join(record['outputs'])}, run.json")
