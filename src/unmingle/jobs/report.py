"""``report.html``: one page that holds its own pictures and asks the network for nothing."""

from base64 import b64encode
from pathlib import Path, PurePath

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from unmingle.jobs.chart import TimeChart
from unmingle.jobs.highlights import Highlights, Moment
from unmingle.jobs.pictures import Levels, fit
from unmingle.jobs.record import Record
from unmingle.jobs.text import clock
from unmingle.media import Image, encode_jpeg, encode_png
from unmingle.video import Separation

PLATE = 1280
"""The longer side of the plate on the page, in pixels."""


def write_video_report(
    path: Path, record: Record, separation: Separation, highlights: Highlights
) -> None:
    plate = fit(separation.plate, PLATE, separation.clip.pixel_aspect)
    moments, activity = highlights.moments(), highlights.activity
    levels = Levels.spanning([plate, *(moment.image for moment in moments)])
    times = separation.clip.times[separation.frames.start :][: len(activity)]
    _write_page(
        path,
        "video.html",
        record,
        plate=_photograph(levels.show(plate)),
        levels=None if levels == Levels() else levels,
        moments=[(moment, _panels(moment, levels)) for moment in moments],
        chart=TimeChart(times, activity),
        active=np.count_nonzero(activity) / len(activity),
    )


def _panels(moment: Moment, levels: Levels) -> dict[str, str]:
    image = levels.show(moment.image)
    foreground = image.copy()
    foreground[~moment.mask] = 0
    return {
        "Input": _photograph(image),
        "Background": _photograph(levels.show(moment.background)),
        "Foreground": _photograph(foreground),
        "Mask": _data_url("image/png", encode_png(moment.mask)),
    }


def _write_page(path: Path, template: str, record: Record, **content: object) -> None:
    pages = Environment(
        loader=PackageLoader("unmingle.jobs"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"clock": clock, "percent": _percent}
    title = PurePath(record["input"]["path"]).name
    page = pages.get_template(template).render(content, run=record, title=title)
    path.write_text(page, encoding="utf-8")


def _percent(share: float) -> str:
    return np.format_float_positional(100 * share, 2, fractional=False, trim="-") + "%"


def _photograph(image: Image) -> str:
    return _data_url("image/jpeg", encode_jpeg(image))


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"
