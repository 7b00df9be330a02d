"""Fit a background to one recording, and save it."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar

from unmingle.jobs.job import Run
from unmingle.jobs.outputs.frames import PLATE
from unmingle.jobs.record import Input, RunRecord
from unmingle.media import open_clip, write_image
from unmingle.media.stack.folder import clips_in
from unmingle.video import fit_background


@dataclass(frozen=True)
class FitJob:
    """The options of `unmingle.fit_background`."""

    command: ClassVar[str] = "fit"
    distributes: ClassVar[bool] = False

    start: float | None
    end: float | None
    camera: str
    quality: str
    sensitivity: float
    rate: float | None
    channel: int | str | None
    series: int | str | None
    threads: int | None
    outputs: Collection[str] = ("background", "plate")

    def inputs_in(self, folder: Path) -> list[Path]:
        return clips_in(folder)

    def perform(self, run: Run) -> RunRecord:
        options = asdict(self)
        reading = {name: options.pop(name) for name in ("rate", "channel", "series")}
        del options["outputs"]
        with run.log.catching_warnings():
            clip = open_clip(run.source, **reading)
        paths = run.stage({"background": "background.npz", "plate": PLATE.file_name(clip)})
        with run.log.catching_warnings(), run.log.timing("planning"):
            background = fit_background(clip, **options, progress=run.progress)
        background.save(paths["background"])
        write_image(paths["plate"], background.plate, clip.colour)
        return RunRecord(input=Input(run.input_name))
