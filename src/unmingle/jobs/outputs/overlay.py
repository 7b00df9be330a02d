"""``overlay.mp4``: the input with outlines, identities and trails, to check a run by eye.

Identities are known only once all segments are linked. So each segment writes a small video with
its outlines, and the rest is drawn on that, which costs far less than decoding the input again.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import groupby, islice
from operator import attrgetter
from pathlib import Path

import numpy as np

from unmingle.jobs.linking import Linked
from unmingle.jobs.outputs.base import Consumer, JoinedRun, OpenClip, Output, Revision
from unmingle.jobs.overlay.drawing import TRAIL, TrackLayer, View, draw_scene
from unmingle.jobs.report.display import Display
from unmingle.media import Clip, Image
from unmingle.media.video.preview import PreviewWriter, join_previews, played_times, read_preview
from unmingle.video.tracking.tracks import Position

OVERLAY_FILE = "overlay.mp4"


class Overlay(Output):
    def file_name(self, clip: Clip) -> str:
        return OVERLAY_FILE

    @contextmanager
    def open_part(self, path: Path, clip: Clip, plate: Image | None) -> Iterator[Consumer]:
        view, display = View(clip.shape, clip.pixel_aspect), Display.of(clip)
        with PreviewWriter(path, view.size) as writer:
            yield lambda frame: writer.append(draw_scene(frame, view, display))

    def revise(self, parts: Mapping[range, Path], run: JoinedRun) -> list[Path | Revision]:
        linked = run.linked
        view = View(linked.shape, run.highlights.pixel_aspect)
        return [
            Revision(f"{frames.start}.mp4", partial(_draw_tracks, part, frames, view, linked))
            if linked.regions.shapes or any(map(len, linked.blocks(frames)))
            else part
            for frames, part in parts.items()
        ]

    def join(self, parts: Sequence[Path], path: Path, times: Iterable[float]) -> None:
        join_previews(parts, path, played_times(np.fromiter(times, np.float64)))


def _draw_tracks(
    part: Path, frames: range, view: View, linked: Linked, path: Path, _: OpenClip
) -> None:
    layer = TrackLayer(view, linked.regions)
    followed = range(frames.start - TRAIL, frames.stop)
    steps = zip(linked.transforms(followed), _by_frame(linked, followed), strict=True)
    for transform, earlier in islice(steps, TRAIL):
        layer.carry(transform)
        layer.follow(earlier)
    with closing(read_preview(part)) as images, PreviewWriter(path, view.size) as writer:
        for image, (transform, present) in zip(images, steps, strict=False):
            layer.carry(transform)
            layer.follow(present)
            layer.draw(image)
            writer.append(image)


def _by_frame(linked: Linked, frames: range) -> Iterator[list[Position]]:
    """The positions in each of these frames, even if it has none."""
    following = frames.start
    for frame, positions in groupby(linked.positions(frames), attrgetter("frame")):
        yield from ([] for _ in range(following, frame))
        yield list(positions)
        following = frame + 1
    yield from ([] for _ in range(following, frames.stop))


OVERLAY = Overlay()
