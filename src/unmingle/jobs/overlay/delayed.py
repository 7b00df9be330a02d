"""A stream's overlay in one pass. Each frame waits a few seconds for its final identities."""

from collections import defaultdict, deque

from unmingle.jobs.overlay.drawing import TrackLayer, View, draw_scene
from unmingle.jobs.report.display import Display
from unmingle.media import Clip, Image
from unmingle.media.video.encoding import Writer
from unmingle.video import Frame
from unmingle.video.regions import Regions
from unmingle.video.tracking.tracks import Position, Positions, each_position


class DelayedOverlay:
    def __init__(self, writer: Writer, clip: Clip, regions: Regions, start: float) -> None:
        self._writer, self._start = writer, start
        self._view = View(clip.shape, clip.pixel_aspect)
        self._display = Display.of(clip, piped=True)
        self._layer = TrackLayer(self._view, regions)
        self._waiting = deque[tuple[int, float, Image]]()

    def add(self, frame: Frame) -> None:
        image = draw_scene(frame, self._view, self._display)
        self._waiting.append((frame.index, frame.time - self._start, image))

    def settle(self, positions: Positions, stop: float) -> None:
        """Write the frames before the number `stop`, which have these positions."""
        present = defaultdict[int, list[Position]](list)
        for position in each_position(positions):
            present[position.frame].append(position)
        while self._waiting and self._waiting[0][0] < stop:
            index, time, image = self._waiting.popleft()
            self._layer.follow(present[index])
            self._layer.draw(image)
            self._writer.write(image, time)
