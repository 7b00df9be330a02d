"""Decides identities with a few seconds of hindsight."""

import numpy as np

from unmingle.video.tracking.observations import Records
from unmingle.video.tracking.sightings import by_track


class Stitcher:
    def __init__(self, count: int | None) -> None:
        self.numbers: dict[int, int] = {}
        self._given = 0

    def revise(self, rows: Records, first: int, stop: int, final: bool) -> Records:
        for start, end in zip(*by_track(rows), strict=True):
            track = int(rows["track"][start])
            if track not in self.numbers and end - start > 4 and rows["step"][start] < stop:
                self.numbers[track] = self._given = self._given + 1
        return rows[np.isin(rows["track"], list(self.numbers)) | (rows["step"] >= stop)]

    def retire(self, present: set[int], final: bool) -> list[int]:
        gone = [track for track in self.numbers if track not in present]
        return [self.numbers.pop(track) for track in gone]
