"""The two layers of the overlay: what a frame shows by itself, and what tracking adds."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from unmingle.jobs.overlay.canvas import draw_label, draw_lines, to_i420
from unmingle.jobs.placeholders import Placeholder
from unmingle.jobs.report.colours import track_colour
from unmingle.jobs.report.display import Display
from unmingle.jobs.text import clock
from unmingle.media import Image
from unmingle.media.video.preview import Size, preview_size
from unmingle.video import Frame
from unmingle.video.camera.homography import Homography, adjugate, project
from unmingle.video.filters import box_around
from unmingle.video.grid import Mask
from unmingle.video.regions import Regions
from unmingle.video.tracking.tracks import Position

TRAIL = 50
"""Frames. At most rates that is a second or two, and in a time lapse it is still a path."""
BEYOND = 3
"""Sides of the frame at which a trail ends, before a turning camera takes it over the horizon."""
MOST_LABELLED = 0.15
"""The share of the picture that the tracks' numbers may cover. More would hide what they number."""

OUTLINE, REGION, CAPTION = (0, 255, 64), (255, 0, 255), (0, 0, 0)


@dataclass(frozen=True)
class View:
    """Where a frame's pixels lie in the overlay."""

    shape: tuple[int, ...]
    pixel_aspect: Fraction = Fraction(1)

    @cached_property
    def size(self) -> Size:
        return preview_size(self.shape, self.pixel_aspect)

    @cached_property
    def letters(self) -> int:
        """Their height in pixels."""
        return 8 + max(self.size) // 200

    @cached_property
    def most_labels(self) -> int:
        """A number of three digits takes about four squares of its height."""
        return int(MOST_LABELLED * self.size[0] * self.size[1] / (2 * self.letters) ** 2)

    @cached_property
    def _scale(self) -> NDArray[np.float64]:
        return np.asarray(np.divide(self.size, self.shape[1::-1]))

    def place(self, points: ArrayLike) -> NDArray[np.float64]:
        """From (x, y) in the frame."""
        return np.asarray(np.add(points, 0.5) * self._scale - 0.5)

    def outlines(self, mask: Mask) -> list[NDArray[Any]]:
        """Around each region and each hole."""
        if not (box := box_around(mask, 1)):
            return []
        corner, pixels = (box[1].start, box[0].start), mask[box].view(np.uint8)
        found, _ = cv2.findContours(pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=corner)
        return [self.place(line[:, 0]) for line in found]


def draw_scene(frame: Frame, view: View, display: Display) -> Image:
    """A new I420 image of the frame, with the outlines of its mask, its time and its number."""
    image = to_i420(display.show(frame.image, view.size))
    draw_lines(image, view.outlines(frame.mask), OUTLINE, 1, closed=True)
    note = "  lost" if isinstance(frame, Placeholder) else ""
    caption = f"{clock(frame.time)}  frame {frame.index}{note}"
    draw_label(image, caption, 0, view.size[1], CAPTION, view.letters, recurs=False)
    return image


class TrackLayer:
    """Draws regions, identities and trails. It has to follow every frame, to know the trails."""

    def __init__(self, view: View, regions: Regions) -> None:
        self._view, self._trails = view, dict[int, deque[tuple[float, float]]]()
        masks = regions.masks(view.shape)
        self._regions = {name: view.outlines(mask) for name, mask in masks.items() if mask.any()}
        self._current: list[Position] = []
        self._counts = deque([0], TRAIL)
        """Of the tracks in the latest frames. The most decides on numbers, or they would blink."""

    def carry(self, transform: Homography | None) -> None:
        """Move the trails with the scene, by the next frame's transform."""
        if transform is None:
            return
        onward, farthest = adjugate(transform), BEYOND * max(self._view.shape)
        for trail in self._trails.values():
            points = project(onward, np.array(trail))
            gone = np.flatnonzero(np.abs(points).max(axis=1) > farthest).max(initial=-1)
            trail.clear()
            trail.extend(points[gone + 1 :].tolist())

    def follow(self, positions: Iterable[Position]) -> None:
        """Go on to the next frame, in which the tracks are at these positions."""
        self._current, earlier, self._trails = list(positions), self._trails, {}
        self._counts.append(len(self._current))
        for position in self._current:
            trail = self._trails[position.track] = earlier.get(position.track, deque(maxlen=TRAIL))
            trail.append((position.centre_x, position.centre_y))

    def draw(self, image: Image) -> None:
        """On what `draw_scene` made of the latest frame."""
        view = self._view
        for name, lines in self._regions.items():
            draw_lines(image, lines, REGION, 1, closed=True)
            if name:
                points = np.concatenate(lines)
                x, y = points[points.sum(axis=1).argmin()].tolist()  # Furthest to the top left.
                draw_label(image, name, x, y, REGION, view.letters)
        thickness = 1 + (max(view.size) > 480)
        for track, trail in self._trails.items():
            draw_lines(image, [view.place(trail)], track_colour(track), thickness, closed=False)
        for one in self._current if max(self._counts) <= view.most_labels else ():
            x, y = view.place((one.x, one.y)).tolist()
            draw_label(image, str(one.track), x, y - 2, track_colour(one.track), view.letters)
