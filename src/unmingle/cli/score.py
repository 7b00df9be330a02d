"""``unmingle score``."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from unmingle.cli.terminal import complain, say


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
    from unmingle.jobs.score import score_run

    result = score_run(out, truth)
    if left_out := result.labelled_frames - result.scored_frames:
        complain("warning", f"{left_out} labelled frames lie outside the run and are not scored")
    say(f"Scored {result.scored_frames} frames.")
    say(f"precision  {result.score.precision:.4f}")
    say(f"recall     {result.score.recall:.4f}")
    say(f"F          {result.score.f_measure:.4f}")
