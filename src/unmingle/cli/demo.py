"""``unmingle demo``."""

from unmingle.cli.arguments import Force, Out
from unmingle.cli.endings import summarise
from unmingle.cli.score import score
from unmingle.cli.terminal import progress_bars, say


def demo(out: Out, force: Force = False) -> None:
    """Render a street scene with known truth, separate it and score it.

    \b
    Example:
      unmingle demo -o demo
    """
    from unmingle.jobs.demo import COMPARISON, TRUTH, run_demo
    from unmingle.synthetic import Street

    with progress_bars() as progress:
        record = run_demo(out, Street(), force=force, progress=progress)
    say(f"Rendered {record['input']['path']}, with its true masks in {out / TRUTH}.")
    summarise(record, out)
    score(out, out / TRUTH)
    say(f"Look at {out / COMPARISON}, or open {out / 'report.html'} in a browser.")
