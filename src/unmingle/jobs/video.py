"""Separate one recording into an output folder."""

import math
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from dataclasses import asdict
from functools import partial
from pathlib import Path

from unmingle.errors import TruncatedInputError
from unmingle.jobs.activity import episodes
from unmingle.jobs.folder import Draft, OutputFolder
from unmingle.jobs.highlights import Highlights
from unmingle.jobs.lanes import lane
from unmingle.jobs.options import USUAL_OUTPUTS, Output, VideoSettings
from unmingle.jobs.outputs import open_frame_writer, output_names
from unmingle.jobs.record import Journal, Record
from unmingle.jobs.regions import ignored_region
from unmingle.jobs.text import printable
from unmingle.jobs.video_report import write_video_report
from unmingle.media import open_clip, write_image
from unmingle.progress import Progress
from unmingle.video import Frame, separate_video


def run_video(
    source: str | Path,
    out: Path,
    settings: VideoSettings,
    *,
    outputs: Collection[Output] = USUAL_OUTPUTS,
    force: bool = False,
    progress: Progress | None = None,
) -> Record:
    """Write the result and return its record. A truncated input gives one marked incomplete."""
    job = VideoJob(source, settings, outputs, progress)
    files = (*settings.ignore, settings.background, settings.weights)
    inputs = Path(source), *(file for file in files if isinstance(file, Path))
    with OutputFolder(out, tuple(job.names.values()), inputs, force).drafting() as draft:
        record = job.write(draft, printable(source))
        draft.publish(record)
    return record


class VideoJob:
    """A recording that has been opened and checked, and what is to be made of it."""

    def __init__(
        self,
        source: str | Path,
        settings: VideoSettings,
        outputs: Collection[Output],
        progress: Progress | None,
    ) -> None:
        self._settings = settings
        self._journal = Journal()
        with self._journal.catching_warnings(), self._journal.timing("opening"):
            options = asdict(settings)
            clip = open_clip(source, rate=options.pop("rate"))
            options["ignore"] = ignored_region(clip, settings.ignore)
            self._separation = separate_video(clip, **options, progress=progress)
        self.names = output_names(clip, outputs)

    def write(self, draft: Draft, input_path: str) -> Record:
        """Fill the draft, and return a record that calls the recording `input_path`."""
        paths = {output: draft.path(name) for output, name in self.names.items()}
        plate_path, report_path = paths.pop(Output.PLATE, None), paths.pop(Output.REPORT, None)
        journal, separation = self._journal, self._separation
        highlights = Highlights(separation, pictured=report_path is not None)
        with journal.catching_warnings():
            with journal.timing("planning"):
                plate = separation.plate
            if plate_path:
                with journal.timing("plate"):
                    write_image(plate_path, plate)
            with ExitStack() as stack:
                consumers = {
                    output.value: stack.enter_context(
                        open_frame_writer(output, path, separation.clip)
                    )
                    for output, path in paths.items()
                }
                consumers["report"] = highlights.watch
                count, damage = self._stream(consumers)
        facts = self._facts(input_path, count, damage, highlights)
        if report_path:
            with journal.timing("report"):
                write_video_report(report_path, journal.record(facts), separation, highlights)
        return journal.record(facts)

    def _stream(self, consumers: dict[str, Callable[[Frame], None]]) -> tuple[int, str | None]:
        """Give every frame to every consumer. Returns their number, and why they ended early."""
        timing, count = self._journal.timing, 0
        with ExitStack() as stack:
            lanes = [
                stack.enter_context(lane(timing(task)(consume)))
                for task, consume in consumers.items()
            ]
            # Closing the stream stops its threads at once if an output fails.
            frames = stack.enter_context(closing(frame for frame in self._separation))
            next_frame = timing("separating")(partial(next, frames, None))
            try:
                while frame := next_frame():
                    with timing("waiting_for_outputs"):
                        for hand_over in lanes:
                            hand_over(frame)
                    count += 1
            except TruncatedInputError as error:
                if not count:
                    raise
                return count, printable(str(error))
        return count, None

    def _facts(
        self, input_path: str, count: int, damage: str | None, highlights: Highlights
    ) -> Record:
        clip = self._separation.clip
        ignore = [
            printable(region) if isinstance(region, Path) else ",".join(map(str, region))
            for region in self._settings.ignore
        ]
        settings = asdict(self._settings)
        paths = {name: printable(x) for name, x in settings.items() if isinstance(x, Path)}
        first = self._separation.frames.start
        activity = episodes(first, clip.times[first:], highlights.activity)
        return {
            "command": "video",
            "input": {
                "path": input_path,
                "width": clip.shape[1],
                "height": clip.shape[0],
                "channels": math.prod(clip.shape[2:]),
                "dtype": clip.dtype.name,
                "frame_count": len(clip.times),
            },
            "settings": settings | paths | {"ignore": ignore},
            "first_frame": first,
            "frame_count": count,
            "cuts": [{"frame": cut, "time": float(clip.times[cut])} for cut in highlights.cuts],
            "activity": list(map(asdict, activity)),
            "complete": damage is None,
            "error": damage,
            "outputs": list(self.names.values()),
        }
