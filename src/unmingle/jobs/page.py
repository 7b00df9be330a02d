"""``report.html``: one page that holds its own pictures and asks the network for nothing."""

from base64 import b64encode
from pathlib import Path, PurePath

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from unmingle.jobs.record import Record
from unmingle.jobs.text import clock
from unmingle.media import Image, encode_jpeg


def write_page(path: Path, template: str, record: Record, **content: object) -> None:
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


def photograph(image: Image) -> str:
    return data_url("image/jpeg", encode_jpeg(image))


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"
