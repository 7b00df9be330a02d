"""Separate one recording: hand out its segments, join them, and derive what needs them all."""

import math
from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from unmingle.errors import Loss
from unmingle.jobs.areas import Area, NamedArea, open_area, open_regions
from unmingle.jobs.executors.workers import Shared
from unmingle.jobs.folder import staged
from unmingle.jobs.job import Run
from unmingle.jobs.linking import Linked, Linking
from unmingle.jobs.outputs import USUAL_OUTPUTS, load_outputs
from unmingle.jobs.outputs.base import JoinedRun, Revision
from unmingle.jobs.record import Input, RunRecord
from unmingle.jobs.report.highlights import Highlights
from unmingle.jobs.segments.checkpoints import CheckpointStore, open_checkpoints
from unmingle.jobs.segments.schedule import Schedule
from unmingle.jobs.segments.tasks import HIGHLIGHTS, OBSERVATIONS, VideoTasks, join
from unmingle.media import Clip, open_clip
from unmingle.media.damage import damage_error
from unmingle.media.stack.folder import clips_in
from unmingle.progress import Progress
from unmingle.video import Separation, separate_video
from unmingle.video.findings import FLOODED, flooding
from unmingle.video.regions import Regions, Shape
from unmingle.video.tracking.events import Event
from unmingle.video.tracking.observations import read_observations
from unmingle.video.tracking.rehearsal import compiling_aside
from unmingle.video.tracking.tracker import Tracker, TrackingConfig

TRACKING_OPTIONS = [field.name for field in fields(TrackingConfig)]


@dataclass(frozen=True)
class VideoInput(Input):
    width: int
    height: int
    channels: int
    dtype: str
    frame_count: int


@dataclass(frozen=True)
class Cut:
    frame: int
    time: float


@dataclass(frozen=True, kw_only=True)
class VideoRecord(RunRecord):
    input: VideoInput
    first_frame: int
    frame_count: int
    """Of the outputs, with the placeholders of lost frames."""
    cuts: list[Cut]
    activity: list[Event]
    lost: tuple[Loss, ...] = ()
    segments: int
    resumed_frames: int

    def describe(self) -> list[str]:
        seconds, resumed = self.timings["total"], self.resumed_frames
        done = max(self.frame_count - resumed - self._placeholders, 0)
        lines = [f"Separated {done} frames in {seconds:.1f} s ({done / seconds:.0f} a second)."]
        if resumed:
            lines.insert(0, f"Carried on from {resumed} frames that an earlier run had finished.")
        return lines

    def describe_damage(self) -> str | None:
        note = ", with black ones in place of those lost" if self._placeholders else ""
        return self.error and f"{self.error}; the outputs hold {self.frame_count} frames{note}"

    @property
    def _placeholders(self) -> int:
        written = range(self.first_frame + self.frame_count)
        return sum(len(written[loss.first_frame : loss.last_frame + 1]) for loss in self.lost)


@dataclass(frozen=True)
class VideoJob:
    """The options of `unmingle.separate_video` and `unmingle.track`, with regions as `Area`s.

    If a run is stopped, the same job carries on from the segments that were finished.
    """

    command: ClassVar[str] = "video"
    distributes: ClassVar[bool] = True

    outputs: Collection[str] = USUAL_OUTPUTS
    method: str = "refrpca-net"
    sensitivity: float = 1.0
    min_area: int = 0
    region: tuple[NamedArea, ...] = ()
    ignore: tuple[Area, ...] = ()
    start: float | None = None
    end: float | None = None
    rate: float | None = None
    channel: int | str | None = None
    series: int | str | None = None
    threads: int | None = None
    camera: str = "auto"
    quality: str = "normal"
    keep_shadows: bool = False
    absorb_after: float | None = None
    background: Path | None = None
    weights: Path | None = None
    device: str = "cpu"
    count: int | None = None
    min_event: float = 0.0
    event_padding: float = 0.0
    event_gap: float = 1.0
    segment: int | None = None
    """The most frames in a segment. By default there is one segment for each chunk."""

    @property
    def tracking(self) -> TrackingConfig:
        return TrackingConfig(**{name: getattr(self, name) for name in TRACKING_OPTIONS})

    def regions(self) -> Regions:
        return open_regions(self.region)

    def ignored(self) -> list[Shape]:
        return list(map(open_area, self.ignore))

    def inputs_in(self, folder: Path) -> list[Path]:
        return clips_in(folder)

    def perform(self, run: Run) -> VideoRecord:
        video = VideoRun(self, run)
        run.stage(video.outline.file_names)
        checkpoints = open_checkpoints(run.staging, run.fingerprint, run.log)
        return video.write(run.resources.enter_context(checkpoints))

    def open_clip(self, source: Path) -> Clip:
        return open_clip(source, rate=self.rate, channel=self.channel, series=self.series)

    def open_separation(self, source: Path, progress: Progress) -> Separation:
        return separate_video(
            self.open_clip(source), **self.separation_options(), progress=progress
        )

    def separation_options(self) -> dict[str, Any]:
        """Those of `separate_video`, but for the ones that opening a clip takes."""
        options = asdict(self)
        for name in ("outputs", "segment", "rate", "channel", "series", *TRACKING_OPTIONS):
            del options[name]
        return options | {"region": self.regions(), "ignore": self.ignored()}


class VideoRun:
    """A run whose recording a worker has opened and checked."""

    def __init__(self, job: VideoJob, run: Run) -> None:
        self._job, self._run, self._shared = job, run, Shared.of(*run.folder.inputs)
        self._tasks = VideoTasks(partial(job.open_separation, run.source), job.outputs, job.threads)
        task = partial(self._tasks.outline, job.segment)
        self.outline = run.workers.call(task, self._shared, run.progress)
        run.log.add(self.outline.log)
        self._tracker = Tracker(job.tracking, job.regions(), float(self.outline.pixel_aspect))

    def write(self, checkpoints: CheckpointStore) -> VideoRecord:
        """Fill the run's staging folder."""
        run, outline, staging = self._run, self.outline, self._run.staging.root
        schedule = Schedule(self._tasks, outline, staging, checkpoints)
        with nullcontext() if self._job.threads == 1 else compiling_aside():
            segments = schedule.run(run.workers, self._shared.also(staging), run.log, run.progress)
        lost = [loss for segment in segments.values() for loss in segment.lost]
        damage = damage_error(run.input_name, lost) if lost else None
        if damage and sum(len(loss.frames) for loss in damage.lost) == len(outline.frames):
            raise damage
        folders = {each: checkpoints.folder(each) for each in segments if segments[each].count}
        highlights = Highlights(outline.frames, outline.pixel_aspect)
        for folder in folders.values():
            highlights.extend(folder / HIGHLIGHTS)
        with run.log.timing("linking"):
            linked = self._link(list(folders.values()))
        flooded = int(np.count_nonzero(highlights.activity > FLOODED))
        if finding := flooding(run.input_name, flooded, len(highlights)):
            run.log.warn(finding.message)
        length, height, width, *colour = outline.shape
        first, times = outline.frames.start, highlights.times
        record = VideoRecord(
            input=VideoInput(
                run.input_name, width, height, math.prod(colour), outline.dtype, length
            ),
            fingerprint=run.fingerprint,
            first_frame=first,
            frame_count=len(highlights),
            cuts=[Cut(frame, float(times[frame - first])) for frame in highlights.cuts],
            activity=linked.events,
            error=str(damage) if damage else None,
            lost=damage.lost if damage else (),
            segments=len(folders),
            resumed_frames=sum(segment.count for segment in schedule.resumed),
        )
        paths = {name: run.staging.path(file) for name, file in outline.file_names.items()}
        reopen = partial(self._job.open_clip, run.source)
        joined = JoinedRun(record, highlights, linked, paths, reopen, outline.display, record.lost)
        with run.log.timing("revising"):
            parts = self._revise(joined, folders, checkpoints)
        with run.log.timing("joining"):
            self._join(parts, list(folders.values()), paths)
        for name, output in load_outputs(paths).items():
            with run.log.timing(name):
                output.derive(paths[name], replace(joined, record=run.stamp(record)))
        return record

    def _revise(
        self, joined: JoinedRun, folders: dict[range, Path], checkpoints: CheckpointStore
    ) -> dict[str, list[Path]]:
        """Each output's final parts. Workers write those that no earlier attempt has left."""
        run, staging = self._run, self._run.staging.root
        parts, tasks = {name: list[Path]() for name in joined.paths}, []
        for name, output in load_outputs(parts).items():
            own = {
                x: staged(folder, self.outline.file_names[name]) for x, folder in folders.items()
            }
            for part in output.revise(own, joined):
                path = part if isinstance(part, Path) else checkpoints.revision(name, part.name)
                parts[name].append(path)
                if isinstance(part, Revision) and not path.exists():
                    task = partial(self._tasks.revise, staging, checkpoints, name, part)
                    tasks.append((name, task))
        futures = []  # A failure is raised only when no worker is writing any more.
        for _, future in run.workers.each(tasks, self._shared.also(staging)):
            futures.append(future)
            run.progress("Finishing", len(futures), len(tasks))
        for future in futures:
            run.log.add(future.result())
        return parts

    def _join(
        self, parts: dict[str, list[Path]], folders: list[Path], paths: dict[str, Path]
    ) -> None:
        joins = [(name, partial(join, name, parts[name], folders, paths[name])) for name in parts]
        for _, future in list(self._run.workers.each(joins, Shared.of(self._run.staging.root))):
            future.result()

    def _link(self, folders: list[Path]) -> Linked:
        linking = Linking(self._tracker, self._run.staging.root, self.outline.shape[1:])
        for folder in folders:
            with (folder / OBSERVATIONS).open("rb") as file:
                for observation in read_observations(file):
                    linking.add(observation)
        linking.finish()
        return linking.result
