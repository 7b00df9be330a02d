"""A worker's part in a video run: look a recording over, plan, separate a segment, join.

Each reads and writes files, and takes and returns only a few small values.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, field, replace
from fractions import Fraction
from functools import lru_cache, partial
from pathlib import Path
from uuid import UUID, uuid4

from unmingle.cpu import serial_blas
from unmingle.errors import Loss, TruncatedInputError
from unmingle.jobs.folder import Draft, staged
from unmingle.jobs.highlights import Highlights, saved_times
from unmingle.jobs.lanes import lane
from unmingle.jobs.options import Output, VideoSettings
from unmingle.jobs.outputs import join_output, open_frame_writer, output_names
from unmingle.jobs.placeholders import with_placeholders
from unmingle.jobs.plans import ShotStore
from unmingle.jobs.record import Journal, Notes, Record
from unmingle.jobs.regions import ignored_region
from unmingle.jobs.shelf import Segment, Shelf
from unmingle.jobs.text import printable
from unmingle.jobs.workspace import new_folder
from unmingle.media import open_clip, write_image
from unmingle.media.threads import serial_media
from unmingle.progress import Progress
from unmingle.video import Frame, Separation, separate_video

HIGHLIGHTS = "highlights.npz"

Consumer = Callable[[Frame], None]


@dataclass(frozen=True)
class Outline:
    """What opening a recording tells of its run."""

    names: dict[Output, str]
    frames: range
    segments: list[range]
    spans: list[range]
    """Of the backgrounds that have to be fitted."""
    pixel_aspect: Fraction
    facts: Record
    notes: Notes


@dataclass(frozen=True)
class Order:
    """What is to be made of a recording."""

    source: Path
    settings: VideoSettings
    outputs: frozenset[Output]
    run: UUID = field(default_factory=uuid4)
    """Keeps a worker that outlives this run from serving the next with what it has open."""

    def outline(self, progress: Progress) -> Outline:
        with self._working("opening", journal := Journal()):
            separation = _open(self, progress)
        clip = separation.clip
        return Outline(
            output_names(clip, self.outputs),
            separation.frames,
            separation.plan.segments(self.settings.segment),
            list(separation.plan.chunks) if separation.can_fit_ahead else [],
            clip.pixel_aspect,
            {
                "width": clip.shape[1],
                "height": clip.shape[0],
                "channels": math.prod(clip.shape[2:]),
                "dtype": clip.dtype.name,
                "frame_count": len(clip.times),
            },
            journal.notes,
        )

    def plan(self, draft: Draft, span: range, progress: Progress) -> Notes:
        """Fit a span's backgrounds for whichever workers will need them."""
        with self._working("planning", journal := Journal()):
            ShotStore(draft.staging).put(span, _open(self, progress).fit_chunk(span))
        return journal.notes

    def separate(self, draft: Draft, shelf: Shelf, frames: range, progress: Progress) -> Segment:
        """Write these frames of every output, and put them on the shelf."""
        journal, files = Journal(), new_folder(draft.staging)
        with self._working("opening", journal):
            separation = _open(self, progress)
        store = ShotStore(draft.staging)
        clip, whole = separation.clip, separation.frames
        names = output_names(clip, self.outputs)
        paths = {output: staged(files, name) for output, name in names.items()}
        plate_path, report_path = paths.pop(Output.PLATE, None), paths.pop(Output.REPORT, None)
        highlights = Highlights(whole, clip.pixel_aspect, pictured=report_path is not None)
        if frames.start == whole.start:
            with self._working("planning", journal):
                plate = separation.opening(store)[0].plate
                highlights.keep_plate(plate)
            if plate_path:
                with journal.timing("plate"):
                    write_image(plate_path, plate, clip.colour)
        with self._working(None, journal), ExitStack() as stack:
            consumers = {
                output.value: stack.enter_context(open_frame_writer(output, path, clip))
                for output, path in paths.items()
            }
            consumers["report"] = highlights.watch
            lost = self._stream(separation, store, frames, consumers, journal, progress)
            highlights.save(files / HIGHLIGHTS)
        segment = Segment(len(highlights), lost, journal.notes)
        shelf.put(frames, files, segment)
        return segment

    def _stream(
        self,
        separation: Separation,
        store: ShotStore,
        frames: range,
        consumers: dict[str, Consumer],
        journal: Journal,
        progress: Progress,
    ) -> tuple[Loss, ...]:
        """Give every frame to every consumer. Returns the frames that were lost."""
        timing, whole = journal.timing, separation.frames
        with ExitStack() as stack:
            lanes = [timing(task)(consume) for task, consume in consumers.items()]
            if self.settings.threads != 1:
                lanes = [stack.enter_context(lane(consume)) for consume in lanes]
            # Closing the stream stops its threads at once if an output fails.
            stream = stack.enter_context(closing(with_placeholders(separation, frames, store)))
            next_frame = timing("separating")(partial(next, stream, None))
            try:
                while frame := next_frame():
                    for finding in frame.findings:
                        journal.warn(finding.message)
                    with timing("waiting_for_outputs"):
                        for hand_over in lanes:
                            hand_over(frame)
                    progress("Separating", frame.index + 1 - whole.start, len(whole))
            except TruncatedInputError as error:
                return tuple(replace(x, files=tuple(map(printable, x.files))) for x in error.lost)
        return ()

    @contextmanager
    def _working(self, task: str | None, journal: Journal) -> Iterator[None]:
        """Note time and warnings. One thread means one core, so that workers do not crowd."""
        with journal.catching_warnings(), ExitStack() as stack:
            if task:
                stack.enter_context(journal.timing(task))
            if self.settings.threads == 1:
                stack.enter_context(serial_blas)
                stack.enter_context(serial_media())
            yield


def join(places: list[Path], draft: Draft, output: Output, name: str, progress: Progress) -> None:
    """Make one output of the segments in `places`."""
    _open.cache_clear()
    times = (time for place in places for time in saved_times(place / HIGHLIGHTS))
    join_output(output, [staged(place, name) for place in places], draft.path(name), times)


@lru_cache(maxsize=1)
def _open(order: Order, progress: Progress) -> Separation:
    """Kept from one segment to the next, with its index and its latest backgrounds."""

    def planning(stage: str, done: int, total: int) -> None:
        if stage == "Planning":  # Its count of separated frames starts again with each segment.
            progress(stage, done, total)

    options = asdict(order.settings)
    del options["segment"]
    reading = {name: options.pop(name) for name in ("rate", "channel", "series")}
    clip = open_clip(order.source, **reading)
    options["ignore"] = ignored_region(clip, order.settings.ignore)
    return separate_video(clip, **options, progress=planning)
