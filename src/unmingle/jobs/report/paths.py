"""The report's pictures of tracks: their paths, and where they spent their time, on the plate."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.jobs.linking import Linked
from unmingle.jobs.report.colours import track_colour
from unmingle.jobs.report.highlights import Highlights
from unmingle.jobs.report.page import jpeg_url
from unmingle.video.camera.homography import Homography, Points, project, scaling
from unmingle.video.grid import Grid
from unmingle.video.tracking.sightings import by_track, in_order
from unmingle.video.tracking.tracks import Positions

Picture = NDArray[np.uint8]

SIDE = 960  # Pixels of the longer side, so that lines are as fine on a small plate as on a large.
SPREAD = 0.012  # The heat map's blur, as a share of that side.
FRACTION = 4  # Bits of OpenCV's fixed-point coordinates.
MARGIN = 20  # Pixels by which a centre may lie beyond the plate, as in a shake, and be drawn.
SMALLEST = 0.1  # Of the first frame's scale on the plate. A drive ends in a point there.


@dataclass(frozen=True)
class PathPictures:
    paths: str
    heat: str
    labels: dict[str, tuple[float, float]]
    """Where each region's name goes, in percent from the top left."""
    is_whole: bool
    """Whether the plate holds every position."""


def draw_tracks(linked: Linked, plate: Picture, highlights: Highlights) -> PathPictures:
    """`plate` is that of the highlights, as it is shown."""
    frame = linked.shape
    size = np.maximum(np.rint(np.array(plate.shape[1::-1]) * SIDE / max(plate.shape[:2])), 1)
    width, height = size.astype(int).tolist()
    grey = plate if plate.ndim == 2 else cv2.cvtColor(plate, cv2.COLOR_RGB2GRAY)
    ground = (0.6 * np.dstack([cv2.resize(grey, (width, height))] * 3)).astype(np.uint8)
    paths, heat = ground.copy(), np.zeros((height, width), np.float32)
    thickness = 2 if linked.track_count <= 50 else 1
    ends: dict[int, NDArray[np.float64]] = {}
    is_whole = True
    for rows, points in _placed(linked, highlights, Grid(height, width)):
        earlier, ends = ends, {}
        on_plate = ((points > -MARGIN) & (points < size + MARGIN)).all(axis=1)
        is_whole &= bool(on_plate.all())
        columns, lines = np.rint(points[on_plate]).clip(0, size - 1).astype(int).T
        np.add.at(heat, (lines, columns), 1)
        rows["track"] *= on_plate  # This divides a track that leaves the plate.
        for start, stop in zip(*by_track(rows), strict=True):
            if track := int(rows["track"][start]):
                own = np.vstack([earlier.pop(track, points[start]), points[start:stop]])
                line, ends[track] = (own * 2**FRACTION).astype(np.int32), own[-1]
                cv2.polylines(
                    paths, [line], False, track_colour(track), thickness, cv2.LINE_AA, FRACTION
                )
    pictures, labels = [paths, _glow(ground, heat)], {}
    # Regions stay with the frame, and so have no place on a panorama.
    regions = linked.regions.masks(frame) if highlights.placement is None else {}
    for name, mask in regions.items():
        shown = cv2.resize(mask.view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST)
        outlines = cv2.findContours(shown, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        for picture in pictures:
            cv2.drawContours(picture, outlines, -1, (255, 255, 255), 1, cv2.LINE_AA)
        if name:
            top = int(mask.any(1).argmax())
            middle = float(np.median(np.flatnonzero(mask[top])))
            labels[name] = round(100 * middle / frame[1], 1), round(100 * top / frame[0], 1)
    return PathPictures(jpeg_url(pictures[0]), jpeg_url(pictures[1]), labels, is_whole)


def _placed(
    linked: Linked, highlights: Highlights, onto: Grid
) -> Iterator[tuple[Positions, Points]]:
    """Blocks of positions, ordered by track, and their places on the plate at this size, or NaN."""
    assert highlights.plate is not None
    first = scaling(Grid(*linked.shape), onto)
    if highlights.placement is not None:
        first = scaling(Grid(*highlights.plate.shape[:2]), onto) @ highlights.placement
    poses, frame = _poses(linked, highlights, first), highlights.whole.start
    for block in linked.blocks():
        rows = in_order(block, then="frame")
        centres, own = np.c_[rows["centre_x"], rows["centre_y"]], first
        if highlights.placement is not None or linked.has_moved:
            start, stop = block["frame"][0], block["frame"][-1] + 1
            own = np.array(list(islice(poses, start - frame, stop - frame)))[rows["frame"] - start]
            frame = stop
        yield rows, project(own, centres[:, None])[:, 0]


def _poses(linked: Linked, highlights: Highlights, first: Homography) -> Iterator[Homography]:
    """From each frame to the plate. It is NaN if the frame has no place there."""
    pose, nowhere, cuts = first, np.full((3, 3), np.nan), set(highlights.cuts)
    middle = np.array([linked.shape[1] / 2, linked.shape[0] / 2, 1])
    least = SMALLEST**2 * np.linalg.det(first) / (first[2] @ middle) ** 3
    for frame, transform in zip(highlights.whole, linked.transforms(highlights.whole), strict=True):
        if frame in cuts:
            pose = first if highlights.placement is None else nowhere
        elif transform is not None:
            pose = pose @ transform
            pose /= np.abs(pose).max()
        depth = pose[2] @ middle  # It is below 0 behind the plate.
        yield pose if depth > 0 and np.linalg.det(pose) > least * depth**3 else nowhere


def _glow(ground: Picture, counts: NDArray[np.float32]) -> Picture:
    """On a square-root scale, so that one resting place does not hide the routes."""
    density = cv2.GaussianBlur(counts, (0, 0), SPREAD * SIDE)
    level = np.sqrt(density / (density.max() or 1))
    colours = cv2.applyColorMap((40 + 215 * level).astype(np.uint8), cv2.COLORMAP_INFERNO)[
        ..., ::-1
    ]
    cover = np.minimum(4 * level, 0.9)[..., None]
    return np.asarray(cover * colours + (1 - cover) * ground, np.uint8)
