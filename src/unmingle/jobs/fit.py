"""Fit a background to one recording, and save it in an output folder."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from unmingle.jobs.folder import OutputFolder
from unmingle.jobs.options import FitSettings
from unmingle.jobs.record import Journal, Record
from unmingle.jobs.text import printable
from unmingle.media import image_suffix, open_clip, write_image
from unmingle.progress import Progress
from unmingle.video import fit_background

BACKGROUND = "background.npz"


def run_fit(
    source: str | Path,
    out: Path,
    settings: FitSettings,
    *,
    force: bool = False,
    progress: Progress | None = None,
) -> Record:
    journal, options = Journal(), asdict(settings)
    reading = {name: options.pop(name) for name in ("rate", "channel", "series")}
    with journal.catching_warnings():
        clip = open_clip(source, **reading)
    names = BACKGROUND, f"plate{image_suffix(np.empty(0, clip.dtype))}"
    with OutputFolder(out, names, (Path(source),), force).drafting() as draft:
        with journal.catching_warnings(), journal.timing("planning"):
            background = fit_background(clip, **options, progress=progress)
        background.save(draft.path(BACKGROUND))
        write_image(draft.path(names[1]), background.plate, clip.colour)
        facts = {"command": "fit", "input": {"path": printable(source)}}
        record = journal.record({**facts, "settings": asdict(settings), "outputs": list(names)})
        draft.publish(record)
    return record
