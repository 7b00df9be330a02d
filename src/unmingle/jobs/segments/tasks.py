"""A worker's part in a video run: outline it, fit a chunk, separate a segment, revise, join.

Each task reads and writes files, and takes and returns only a few small values.
"""

from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import BinaryIO
from uuid import UUID, uuid4

from unmingle.cpu import release_memory, serial_blas
from unmingle.errors import Loss, TruncatedInputError
from unmingle.jobs.executors.workers import Worker
from unmingle.jobs.folder import staged
from unmingle.jobs.outputs import load_outputs
from unmingle.jobs.outputs.base import Consumer, Revision
from unmingle.jobs.outputs.feeding import feeding
from unmingle.jobs.placeholders import Placeholder, with_placeholders
from unmingle.jobs.record import RunLog
from unmingle.jobs.report.display import Display
from unmingle.jobs.report.highlights import Highlights, saved_times
from unmingle.jobs.segments.checkpoints import CheckpointStore, Segment
from unmingle.jobs.segments.shots import ShotStore
from unmingle.jobs.text import printable
from unmingle.jobs.workspace import new_folder
from unmingle.media.threads import serial_media
from unmingle.progress import Progress
from unmingle.video import Frame, Separation
from unmingle.video.tracking.observations import observe

HIGHLIGHTS, OBSERVATIONS = "highlights.npz", "observations.bin"


@dataclass(frozen=True)
class Outline:
    """What opening a recording tells of its run."""

    file_names: dict[str, str]
    frames: range
    segments: list[range]
    chunks: Sequence[range]
    """Those that one worker can fit ahead for the others."""
    shape: tuple[int, ...]
    """Of the whole recording, with the number of its frames first."""
    dtype: str
    pixel_aspect: Fraction
    display: Display | None
    log: RunLog


@dataclass(frozen=True)
class VideoTasks:
    """The tasks of one run. A worker keeps the recording open from one of them to the next."""

    open_separation: Callable[[Progress], Separation]
    outputs: Collection[str]
    threads: int | None
    run: UUID = field(default_factory=uuid4)
    """Keeps a worker that outlives this run from serving the next with what it has open."""

    def outline(self, segment_length: int | None, worker: Worker) -> Outline:
        with working(log := RunLog(), self.threads), log.timing("opening"):
            separation = self._open(worker)
        clip = separation.clip
        return Outline(
            {name: output.file_name(clip) for name, output in load_outputs(self.outputs).items()},
            separation.frames,
            separation.plan.segments(segment_length),
            separation.plan.chunks if separation.can_fit_ahead else (),
            (len(clip.times), *clip.shape),
            clip.dtype.name,
            clip.pixel_aspect,
            Display.fixed(clip),
            log,
        )

    def fit(self, staging: Path, chunk: range, worker: Worker) -> RunLog:
        """Fit a chunk's backgrounds for whichever workers will need them."""
        with working(log := RunLog(), self.threads), log.timing("planning"):
            ShotStore(staging).put(chunk, self._open(worker).fit_chunk(chunk))
        return log

    def separate(
        self, staging: Path, checkpoints: CheckpointStore, frames: range, worker: Worker
    ) -> Segment:
        """Write these frames of every output, and keep them as a checkpoint."""
        log, folder, shots, plate = RunLog(), new_folder(staging), ShotStore(staging), None
        with working(log, self.threads), ExitStack() as parts:
            with log.timing("opening"):
                separation = self._open(worker)
            clip, whole = separation.clip, separation.frames
            highlights = Highlights(whole, clip.pixel_aspect, pictured="report" in self.outputs)
            if frames.start == whole.start:
                with log.timing("planning"):
                    opening = separation.opening(shots)
                    highlights.keep_plate(plate := opening.plate, opening.transform)
            consumers: dict[str, Consumer] = {}
            for name, output in load_outputs(self.outputs).items():
                part = output.open_part(staged(folder, output.file_name(clip)), clip, plate)
                with log.timing(name):
                    if consume := parts.enter_context(part):
                        consumers[name] = consume
            observations = parts.enter_context((folder / OBSERVATIONS).open("wb"))
            consumers["observing"] = partial(_save_observation, observations)
            consumers["report"] = highlights.watch
            stream = with_placeholders(separation, frames, shots)
            lost = self._write(stream, separation, consumers, log, worker.progress)
            highlights.save(folder / HIGHLIGHTS)
        release_memory()  # The next segment's threads would not reuse what these have freed.
        segment = Segment(len(highlights), lost, log)
        checkpoints.put(frames, folder, segment)
        return segment

    def revise(
        self,
        staging: Path,
        checkpoints: CheckpointStore,
        output: str,
        revision: Revision,
        worker: Worker,
    ) -> RunLog:
        """Write a part of an output's second pass, and keep it as a checkpoint."""
        path = new_folder(staging) / revision.name
        with working(log := RunLog(), self.threads), log.timing(output):
            revision.write(path, lambda: self._open(worker).clip)
            checkpoints.put_revision(output, path)
        return log

    def _write(
        self,
        stream: Generator[Frame],
        separation: Separation,
        consumers: dict[str, Consumer],
        log: RunLog,
        progress: Progress,
    ) -> tuple[Loss, ...]:
        """Give every frame to every consumer. Returns the frames that were lost."""
        whole, shape = separation.frames, separation.clip.shape
        # Closing the stream stops its threads at once if an output fails.
        with feeding(consumers, stream, shape, log, self.threads) as fed, closing(stream):
            try:
                for frame in fed:
                    for finding in frame.findings:
                        log.warn(finding.message)
                    progress("Separating", frame.index + 1 - whole.start, len(whole))
            except TruncatedInputError as error:
                return tuple(replace(x, files=tuple(map(printable, x.files))) for x in error.lost)
        return ()

    def _open(self, worker: Worker) -> Separation:
        def planning(stage: str, done: int, total: int) -> None:
            if stage == "Planning":  # Its count of separated frames starts again with each segment.
                worker.progress(stage, done, total)

        return worker.keep_open(self.run, partial(self.open_separation, planning))


@contextmanager
def working(log: RunLog, threads: int | None) -> Iterator[None]:
    """Note warnings. One thread means one core, so that workers do not crowd each other."""
    with log.catching_warnings(), ExitStack() as stack:
        if threads == 1:
            stack.enter_context(serial_blas)
            stack.enter_context(serial_media())
        yield


def join(name: str, parts: list[Path], segments: list[Path], path: Path, worker: Worker) -> None:
    """Make one output of its parts. The folders `segments` have the times of the frames."""
    worker.release()
    times = (time for segment in segments for time in saved_times(segment / HIGHLIGHTS))
    load_outputs([name])[name].join(parts, path, times)


def _save_observation(file: BinaryIO, frame: Frame) -> None:
    if not isinstance(frame, Placeholder):
        observe(frame).write(file)
