"""Separate the video on standard input as it comes, until it ends or the run is stopped.

Nothing that a pipe has given can be had again. So the outputs grow in the output folder itself,
where they outlast a kill, and are not staged out of sight.
"""

import math
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from unmingle.errors import InputError, Loss
from unmingle.jobs.commands.video import Cut, VideoInput, VideoJob, VideoRecord
from unmingle.jobs.folder import StagingFolder, staged
from unmingle.jobs.job import Run
from unmingle.jobs.linking import Linking
from unmingle.jobs.outputs import load_outputs
from unmingle.jobs.outputs.base import Consumer, JoinedRun
from unmingle.jobs.outputs.feeding import feeding
from unmingle.jobs.outputs.tracking import TrackingTable, open_table
from unmingle.jobs.overlay.delayed import DelayedOverlay
from unmingle.jobs.placeholders import Placeholder, with_placeholders_between
from unmingle.jobs.report.display import Display
from unmingle.jobs.report.endless import EndlessHighlights
from unmingle.jobs.segments.tasks import working
from unmingle.jobs.signals import finishing_on_signals
from unmingle.jobs.workspace import flush
from unmingle.media import Clip, Image, open_clip
from unmingle.media.damage import damage_error
from unmingle.media.inflow import Inflow
from unmingle.media.video.pages import STACK_SUFFIX
from unmingle.media.video.pipe import VideoPipe
from unmingle.media.video.preview import PreviewWriter, preview_size
from unmingle.video import Frame, separate_video
from unmingle.video.tracking.observations import observe
from unmingle.video.tracking.tracker import Finished, Tracker

NAME = "standard input"
EXAMPLE = "ffmpeg -i CAMERA -c:v copy -an -f nut - | unmingle video - -o out"


@dataclass(frozen=True)
class PipeJob(VideoJob):
    """Its files are finished on Ctrl-C or SIGTERM, as at the end of the pipe."""

    def perform(self, run: Run) -> VideoRecord:
        run.input_name, config = NAME, self.tracking
        inflow = Inflow(_standard_input())
        pipe = VideoPipe(NAME, inflow, self.rate, self.channel)
        pictures = run.resources.enter_context(closing(pipe.pictures()))
        options = self.separation_options()
        options |= {name: getattr(self, name) for name in ("rate", "channel", "series")}
        separation = separate_video(pictures, **options, progress=run.progress)
        # A folder that is taken is refused before any reading, by the names that 8-bit frames give.
        run.stage(_file_names(self.outputs, open_clip(np.zeros((2, 1, 1), np.uint8))))
        _in_the_way(run)

        give_way = run.resources.enter_context(finishing_on_signals(inflow.stop))
        with working(run.log, self.threads), ExitStack() as stack:
            frames = stack.enter_context(closing(with_placeholders_between(separation)))
            try:
                first = list(islice(frames, 2))
            except InputError:
                give_way()  # If a signal ended the pipe this early, it is not the pipe's fault.
                raise
            tracker = Tracker(config, separation.regions, float(pipe.clip.pixel_aspect))
            recorder = Recorder(run, pipe.clip, tracker, first[0])
            last, error = recorder.write(chain(first, frames))
        if inflow.is_cut_off:
            run.log.warn(f"{NAME}: was stopped at {last.time:.2f} s, with more frames waiting")
        try:
            plate = separation.plate
        except InputError:  # No background has been fitted yet.
            plate = last.background
        return recorder.finish(plate, tuple(pipe.lost), error)


class Recorder:
    """Writes the outputs of frames that have the format of `clip`."""

    def __init__(self, run: Run, clip: Clip, tracker: Tracker, first: Frame) -> None:
        self._run, self._clip, self._tracker, self._first = run, clip, tracker, first
        self._outputs, names = load_outputs(run.job.outputs), _file_names(run.job.outputs, clip)
        run.folder = replace(run.folder, names=tuple(names.values()))
        for file in _in_the_way(run):
            file.unlink()
        out = run.folder.path
        # A table that is flushed row by row, or a folder of pictures, is whole at any time.
        self._paths = {
            name: out / file
            if file.endswith("/") or isinstance(self._outputs[name], TrackingTable)
            else staged(out, file)
            for name, file in names.items()
        }
        unnamed = tuple(file for name, file in names.items() if self._paths[name] != out / file)
        self._scratch = run.staging.root
        self._linking = Linking(tracker, self._scratch, clip.shape)
        run.staging = StagingFolder(replace(run.folder, names=unnamed), out)
        self._cuts: list[Cut] = []
        self._highlights = EndlessHighlights(first.index, clip.pixel_aspect, "report" in names)

    def write(self, frames: Iterator[Frame]) -> tuple[Frame, str | None]:
        """Returns the last frame, and why no more could be separated if the pipe had not ended."""
        run, last, error = self._run, self._first, None
        with ExitStack() as stack:
            consumers = {"linking": stack.enter_context(self._open_tracking())}
            for name, output in self._outputs.items():
                if name not in ("overlay", "plate"):
                    part = output.open_part(self._paths[name], self._clip, None)
                    if consume := stack.enter_context(part):
                        consumers[name] = consume
            consumers["report"] = self._highlights.watch
            shape, threads = last.mask.shape, run.job.threads
            fed = stack.enter_context(feeding(consumers, frames, shape, run.log, threads))
            try:
                for frame in fed:
                    last = frame
            except InputError as refusal:
                error = str(refusal)
        return last, error

    def finish(self, plate: Image, lost: tuple[Loss, ...], error: str | None) -> VideoRecord:
        run, clip, highlights, first = self._run, self._clip, self._highlights, self._first.index
        if "plate" in self._outputs:
            with self._outputs["plate"].open_part(self._paths["plate"], clip, plate):
                pass
        for name, pages in self._paths.items():
            if pages.suffix == STACK_SUFFIX:
                self._outputs[name].join([pages], stack := self._scratch / pages.name, ())
                stack.replace(pages)
        highlights.keep_plate(plate)
        height, width, *colour = clip.shape
        count, linked = len(highlights), self._linking.result
        lost = tuple(loss for loss in lost if first <= loss.first_frame <= first + count)
        record = VideoRecord(
            input=VideoInput(
                NAME, width, height, math.prod(colour), clip.dtype.name, first + count
            ),
            fingerprint=run.fingerprint,
            first_frame=first,
            frame_count=count,
            cuts=self._cuts,
            activity=linked.events,
            error=error or (str(damage_error(NAME, lost)) if lost else None),
            lost=lost,
            segments=1,
            resumed_frames=0,
        )
        if "report" in self._outputs:
            stamped, display = run.stamp(record), Display.fixed(clip, piped=True)
            joined = JoinedRun(stamped, highlights, linked, self._paths, lambda: clip, display)
            with run.log.timing("report"):
                self._outputs["report"].derive(self._paths["report"], joined)
        return record

    @contextmanager
    def _open_tracking(self) -> Iterator[Consumer]:
        """Link each frame, and write what has become final."""
        clip, paths, tracker, overlay = self._clip, self._paths, self._tracker, None
        with ExitStack() as stack:
            tables = {
                paths[name]: stack.enter_context(open_table(paths[name], output))
                for name, output in self._outputs.items()
                if isinstance(output, TrackingTable)
            }
            if "overlay" in paths:
                size = preview_size(clip.shape, clip.pixel_aspect)
                writer = stack.enter_context(PreviewWriter(paths["overlay"], size, clip.times))
                overlay = DelayedOverlay(writer, clip, tracker.regions, self._first.time)

            def keep(done: Finished) -> None:
                for path, write in tables.items():
                    write(done)
                    if done.events or done.tracks:
                        flush(path)
                if overlay:
                    overlay.settle(done.positions, tracker.first_open_frame)

            def link(frame: Frame) -> None:
                if frame.cut:
                    self._cuts.append(Cut(frame.index, frame.time))
                if overlay:
                    overlay.add(frame)
                if not isinstance(frame, Placeholder):
                    keep(self._linking.add(observe(frame)))

            try:
                yield link
            finally:  # Even if another output has failed, the last event is worth having.
                keep(self._linking.finish())


def _standard_input() -> int:
    try:
        if not sys.stdin.isatty():
            return sys.stdin.fileno()
    except (AttributeError, OSError, ValueError):
        raise InputError(f"{NAME}: is closed; pipe a video in, as in {EXAMPLE}") from None
    raise InputError(f"{NAME}: is a terminal; pipe a video in, as in {EXAMPLE}")


def _file_names(outputs: Iterable[str], clip: Clip) -> dict[str, str]:
    return {name: output.file_name(clip) for name, output in load_outputs([*outputs]).items()}


def _in_the_way(run: Run) -> list[Path]:
    """The files that this result replaces, with those of a killed run. Raises unless forced."""
    names = run.folder.names
    partial_names = (staged(Path(), name).name for name in names if not name.endswith("/"))
    return replace(run.folder, names=(*names, *partial_names)).displaced(run.job.command)
