"""One of the three commands with its options, ready to be applied to any input."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from unmingle.errors import InputError, require_extra
from unmingle.jobs.fingerprint import Fingerprint
from unmingle.jobs.folder import OutputFolder
from unmingle.jobs.options import AudioSettings, Settings, VideoSettings
from unmingle.jobs.processes import Processes
from unmingle.jobs.record import Record
from unmingle.jobs.workers import Shared, Workers
from unmingle.jobs.workspace import token
from unmingle.media.listing import BARE_VIDEOS, IMAGES, SOUNDS, VIDEOS, files_in
from unmingle.media.stack.folder import clips_in
from unmingle.progress import Progress


@dataclass(frozen=True)
class Job:
    """The kind of `settings` chooses the command, whose code is loaded only where it runs."""

    settings: Settings
    outputs: frozenset[Any]

    def inputs_in(self, folder: Path) -> list[Path]:
        if isinstance(self.settings, VideoSettings):
            return clips_in(folder)
        is_audio = isinstance(self.settings, AudioSettings)
        return files_in(folder, SOUNDS | (VIDEOS - BARE_VIDEOS) if is_audio else IMAGES)

    def made(self, record: Record, source: Path) -> bool:
        """Whether `record` is of this job on `source` as it is now."""
        fingerprint = Fingerprint.of(source, self.settings, self.outputs)
        return record.get("fingerprint") == asdict(fingerprint)

    def run(
        self, source: str | Path, out: Path, force: bool, workers: Workers, progress: Progress
    ) -> Record:
        settings = replace(self.settings, threads=self.settings.threads or workers.threads)
        if workers.remote:  # They have working folders of their own.
            source, out = Path(source).absolute(), out.absolute()
        if force:
            # Publishing would refuse to delete an input too, but only after all the work.
            inputs = Path(source), *(settings.files if isinstance(settings, VideoSettings) else ())
            with suppress(OSError):
                OutputFolder(out, (), inputs, force).displaced(settings.command)
        if isinstance(settings, VideoSettings):
            from unmingle.jobs.video import run_video

            settings = settings.absolute() if workers.remote else settings
            options: dict[str, Any] = {"outputs": self.outputs, "force": force}
            return run_video(source, out, settings, **options, progress=progress, workers=workers)
        if Path(source).is_dir():
            kind = "sound files" if isinstance(settings, AudioSettings) else "images"
            raise InputError(f"{source}: the folder holds no {kind}")
        task = partial(replace(self, settings=settings)._run_whole, source, out, force)
        with token(out) if workers.remote else nullcontext(out.parent) as proof:
            return workers.call(task, Shared.of(Path(source), proof), progress)

    def _run_whole(self, source: str | Path, out: Path, force: bool, progress: Progress) -> Record:
        options: dict[str, Any] = {"outputs": self.outputs, "force": force, "progress": progress}
        assert not isinstance(self.settings, VideoSettings)
        if isinstance(self.settings, AudioSettings):
            from unmingle.jobs.audio import run_audio

            return run_audio(source, out, self.settings, **options)
        from unmingle.jobs.image import run_image

        return run_image(source, out, self.settings, **options)


@contextmanager
def open_workers(command: str, count: int = 1, scheduler: str | None = None) -> Iterator[Workers]:
    """The workers of the Dask scheduler at this address, or else `count` on this machine."""
    if scheduler is not None:
        require_extra("cluster", "distributed")
        from unmingle.jobs.cluster import Cluster

        with Cluster(scheduler) as cluster:
            yield Workers(cluster, cluster.count, threads=1, remote=True)
    elif count > 1:
        with Processes(count, f"unmingle.jobs.{command}") as processes:
            from unmingle.cpu import default_threads

            yield Workers(processes, lambda: count, default_threads(count))
    else:
        yield Workers()
