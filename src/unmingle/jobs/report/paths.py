"""The report's pictures of tracks: their paths, and where they spent their time, on the plate."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.jobs.linking import Linked
from unmingle.jobs.report.colours import track_colour
from unmingle.jobs.report.page import jpeg_url
from unmingle.video.tracking.sightings import by_track, in_order

Picture = NDArray[np.uint8]

SIDE = 960  # Pixels of the longer side, so that lines are as fine on a small plate as on a large.
SPREAD = 0.012  # The heat map's blur, as a share of that side.
FRACTION = 4  # Bits of OpenCV's fixed-point coordinates.


@dataclass(frozen=True)
class PathPictures:
    paths: str
    heat: str
    labels: dict[str, tuple[float, float]]
    """Where each region's name goes, in percent from the top left."""


def draw_tracks(linked: Linked, plate: Picture) -> PathPictures:
    """`plate` may have any size, and has square pixels."""
    frame = linked.shape
    size = np.maximum(np.rint(np.array(plate.shape[1::-1]) * SIDE / max(plate.shape[:2])), 1)
    width, height = size.astype(int).tolist()
    grey = plate if plate.ndim == 2 else cv2.cvtColor(plate, cv2.COLOR_RGB2GRAY)
    ground = (0.6 * np.dstack([cv2.resize(grey, (width, height))] * 3)).astype(np.uint8)
    paths, heat = ground.copy(), np.zeros((height, width), np.float32)
    thickness = 2 if linked.track_count <= 50 else 1
    ends: dict[int, NDArray[np.float64]] = {}
    for block in linked.blocks():
        rows, earlier, ends = in_order(block, then="frame"), ends, {}
        points = (np.c_[rows["centre_x"], rows["centre_y"]] + 0.5) * size / frame[::-1]
        columns, lines = points.clip(0, size - 1).astype(int).T
        np.add.at(heat, (lines, columns), 1)
        for start, stop in zip(*by_track(rows), strict=True):
            track, own = int(rows["track"][start]), points[start:stop] - 0.5
            line = (np.vstack([earlier.get(track, own[0]), own]) * 2**FRACTION).astype(np.int32)
            cv2.polylines(
                paths, [line], False, track_colour(track), thickness, cv2.LINE_AA, FRACTION
            )
            ends[track] = own[-1]
    pictures, labels = [paths, _glow(ground, heat)], {}
    for name, mask in linked.regions.masks(frame).items():
        shown = cv2.resize(mask.view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST)
        outlines = cv2.findContours(shown, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        for picture in pictures:
            cv2.drawContours(picture, outlines, -1, (255, 255, 255), 1, cv2.LINE_AA)
        if name:
            top = int(mask.any(1).argmax())
            middle = float(np.median(np.flatnonzero(mask[top])))
            labels[name] = round(100 * middle / frame[1], 1), round(100 * top / frame[0], 1)
    return PathPictures(jpeg_url(pictures[0]), jpeg_url(pictures[1]), labels)


def _glow(ground: Picture, counts: NDArray[np.float32]) -> Picture:
    """On a square-root scale, so that one resting place does not hide the routes."""
    density = cv2.GaussianBlur(counts, (0, 0), SPREAD * SIDE)
    level = np.sqrt(density / (density.max() or 1))
    colours = cv2.applyColorMap((40 + 215 * level).astype(np.uint8), cv2.COLORMAP_INFERNO)[
        ..., ::-1
    ]
    cover = np.minimum(4 * level, 0.9)[..., None]
    return np.asarray(cover * colours + (1 - cover) * ground, np.uint8)
