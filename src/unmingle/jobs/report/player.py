"""What the report's player needs: which time in the overlay shows which frame of the input."""

import json
from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from importlib.resources import files
from typing import Self

import numpy as np
from numpy.typing import NDArray

from unmingle.jobs.report.chart import TimeChart
from unmingle.media.video.preview import Size

INSIDE = 0.001  # Seconds into a frame at which it is sought. Its very start may round to before.


@dataclass(frozen=True)
class Player:
    file: str
    aspect: float
    """The picture's width over its height."""
    stops: str
    """JSON. For each frame that a click can reach: its `time`, its `x` and where to `seek`."""
    retimed: bool
    """Whether the overlay has another pace than the input."""

    @classmethod
    def of(
        cls,
        file: str,
        size: Size,
        chart: TimeChart,
        played: NDArray[np.float64],
        places: Iterable[int],
    ) -> Self:
        """A click reaches the frames that the chart draws, and those at these places in it."""
        times = chart.times
        sought = played + np.minimum(np.diff(played, append=np.inf) / 2, INSIDE)
        chosen = np.union1d(chart.peaks, [0, len(times) - 1, *places])
        stops = {
            "time": times[chosen].round(6).tolist(),
            "x": [chart.x(time) for time in times[chosen]],
            "seek": sought[chosen].round(6).tolist(),
        }
        retimed = not np.isclose(played[-1], times[-1] - times[0])
        return cls(file, size[0] / size[1], json.dumps(stops, separators=(",", ":")), retimed)

    @property
    def script(self) -> str:
        return files("unmingle.jobs.report").joinpath("templates/player.js").read_text("utf-8")

    @property
    def digest(self) -> str:
        """By which the page allows this script and no other."""
        return "sha256-" + b64encode(sha256(self.script.encode()).digest()).decode()
