"""Links each frame's blobs to the tracks so far."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from unmingle.video.tracking.observations import Observation, Records
from unmingle.video.tracking.sightings import SIGHTING


class Linker:
    def __init__(self, count: int | None) -> None:
        self._born = 0
        self.reset()

    def reset(self) -> None:
        self._last = np.zeros(0, SIGHTING)

    def update(self, observation: Observation, moment: np.void) -> Records:
        blobs, cells, last = observation.blobs, observation.cells, self._last
        rows = np.zeros(len(blobs), SIGHTING)
        for name in ("step", "frame", "time", "clock"):
            rows[name] = moment[name]
        if len(blobs):
            rows["area"] = np.add.reduceat(cells["area"], blobs["start"])
            for axis in "xy":
                total = np.add.reduceat(cells["area"] * cells[axis], blobs["start"])
                rows[f"seen_{axis}"] = rows[f"centre_{axis}"] = total / rows["area"]
            rows["x"], rows["y"], rows["size"] = blobs["left"], blobs["top"], np.sqrt(rows["area"])
            rows["width"], rows["height"] = blobs["right"] - rows["x"], blobs["bottom"] - rows["y"]
        apart = np.hypot(*(last[name][:, None] - rows[name] for name in ("seen_x", "seen_y")))
        apart = np.minimum(apart / (last["size"][:, None] + rows["size"]), 1)
        for old, new in zip(*linear_sum_assignment(apart), strict=True):
            if apart[old, new] < 1:
                rows["track"][new] = last["track"][old]
        for new in np.flatnonzero(rows["track"] == 0):
            rows["track"][new] = self._born = self._born + 1
        self._last = rows
        return rows

    def confirmed(self, rows: Records) -> Records:
        return rows
