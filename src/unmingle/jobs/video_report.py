"""What the report of a video run shows."""

from pathlib import Path

import numpy as np

from unmingle.jobs.chart import TimeChart
from unmingle.jobs.highlights import Highlights, Moment
from unmingle.jobs.page import data_url, photograph, write_page
from unmingle.jobs.pictures import Levels
from unmingle.jobs.record import Record
from unmingle.media import encode_png

MOST_ROWS = 50
"""Of the lists of cuts and of activity."""


def write_video_report(path: Path, record: Record, highlights: Highlights) -> None:
    plate, moments, activity = highlights.plate, highlights.moments(), highlights.activity
    assert plate is not None
    levels = Levels.spanning([plate, *(moment.image for moment in moments)])
    write_page(
        path,
        "video.html",
        record,
        plate=photograph(levels.show(plate)),
        levels=None if levels == Levels() else levels,
        moments=[(moment, _panels(moment, levels)) for moment in moments],
        chart=TimeChart(highlights.times, activity),
        most_rows=MOST_ROWS,
        active=np.count_nonzero(activity) / len(activity),
    )


def _panels(moment: Moment, levels: Levels) -> dict[str, str]:
    image = levels.show(moment.image)
    foreground = image.copy()
    foreground[~moment.mask] = 0
    return {
        "Input": photograph(image),
        "Background": photograph(levels.show(moment.background)),
        "Foreground": photograph(foreground),
        "Mask": data_url("image/png", encode_png(moment.mask)),
    }
