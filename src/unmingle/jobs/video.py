"""Separate one recording into an output folder: hand out its segments, then join them."""

from collections.abc import Collection
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from unmingle.errors import TruncatedInputError
from unmingle.jobs.activity import episodes
from unmingle.jobs.dispatch import Dispatch
from unmingle.jobs.fingerprint import Fingerprint
from unmingle.jobs.folder import Draft, OutputFolder
from unmingle.jobs.highlights import Highlights
from unmingle.jobs.options import USUAL_OUTPUTS, Output, VideoSettings
from unmingle.jobs.record import Journal, Record
from unmingle.jobs.segments import HIGHLIGHTS, Order, join
from unmingle.jobs.shelf import Shelf, open_shelf
from unmingle.jobs.text import printable
from unmingle.jobs.video_report import write_video_report
from unmingle.jobs.workers import Shared, Workers
from unmingle.media.damage import damage_error
from unmingle.progress import Progress, silent
from unmingle.video.findings import FLOODED, flooding


def run_video(
    source: str | Path,
    out: Path,
    settings: VideoSettings,
    *,
    outputs: Collection[Output] = USUAL_OUTPUTS,
    force: bool = False,
    progress: Progress = silent,
    workers: Workers | None = None,
) -> Record:
    """Write the result and return its record. A damaged input gives one marked incomplete.

    If this is stopped, the same call carries on from the segments that were finished.
    """
    job = VideoJob(Path(source), settings, outputs, progress, workers or Workers())
    with (
        OutputFolder(out, job.names, job.inputs, force).drafting() as draft,
        open_shelf(draft, job.fingerprint, job.journal) as shelf,
    ):
        record = job.write(draft, shelf, printable(source))
        draft.publish(record)
    return record


class VideoJob:
    """A recording that has been opened and checked, and what is to be made of it."""

    def __init__(
        self,
        source: Path,
        settings: VideoSettings,
        outputs: Collection[Output],
        progress: Progress,
        workers: Workers,
    ) -> None:
        self.journal = Journal()
        self.inputs = source, *settings.files
        self.fingerprint = Fingerprint.of(source, settings, outputs)
        self._order = Order(source, settings, frozenset(outputs))
        self._progress, self._workers, self._shared = progress, workers, Shared.of(*self.inputs)
        self._outline = workers.call(self._order.outline, self._shared, progress)
        self.journal.add(self._outline.notes)
        self.names = tuple(self._outline.names.values())

    def write(self, draft: Draft, shelf: Shelf, input_path: str) -> Record:
        """Fill the draft, and return a record that calls the recording `input_path`."""
        outline, journal = self._outline, self.journal
        dispatch = Dispatch(self._order, outline, draft, shelf)
        segments = dispatch.run(self._workers, self._shared, journal, self._progress)
        places = [shelf.place(frames) for frames, segment in segments.items() if segment.count]
        lost = [loss for segment in segments.values() for loss in segment.lost]
        damage = damage_error(input_path, lost) if lost else None
        if damage and sum(len(loss.frames) for loss in damage.lost) == len(outline.frames):
            raise damage
        with journal.timing("joining"):
            highlights = self._join(draft, places)
        flooded = int(np.count_nonzero(highlights.activity > FLOODED))
        if doubt := flooding(input_path, flooded, len(highlights)):
            journal.warn(doubt.message)
        facts = self._facts(input_path, damage, highlights) | {
            "segments": len(places),
            "resumed_frames": sum(segments[part].count for part in dispatch.kept & set(segments)),
        }
        if name := outline.names.get(Output.REPORT):
            with journal.timing("report"):
                write_video_report(draft.path(name), journal.record(facts), highlights)
        return journal.record(facts)

    def _join(self, draft: Draft, places: list[Path]) -> Highlights:
        outline = self._outline
        joins = [
            (name, partial(join, places, draft, output, name))
            for output, name in outline.names.items()
            if output != Output.REPORT
        ]
        for _, future in list(self._workers.each(joins, Shared.of(draft.staging))):
            future.result()
        highlights = Highlights(outline.frames, outline.pixel_aspect)
        for place in places:
            highlights.extend(place / HIGHLIGHTS)
        return highlights

    def _facts(
        self, input_path: str, damage: TruncatedInputError | None, highlights: Highlights
    ) -> Record:
        settings, first = asdict(self._order.settings), self._outline.frames.start
        paths = {name: printable(x) for name, x in settings.items() if isinstance(x, Path)}
        ignore = [
            printable(region) if isinstance(region, Path) else ",".join(map(str, region))
            for region in settings["ignore"]
        ]
        times = highlights.times
        return {
            "command": "video",
            "input": {"path": input_path, **self._outline.facts},
            "settings": settings | paths | {"ignore": ignore},
            "fingerprint": asdict(self.fingerprint),
            "first_frame": first,
            "frame_count": len(highlights),
            "cuts": [{"frame": cut, "time": float(times[cut - first])} for cut in highlights.cuts],
            "activity": list(map(asdict, episodes(first, times, highlights.activity))),
            "complete": damage is None,
            "error": damage and str(damage),
            "lost": [asdict(loss) for loss in damage.lost] if damage else [],
            "outputs": list(self.names),
        }
