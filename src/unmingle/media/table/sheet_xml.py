"""Change some cells in a sheet's XML, and leave every other byte.

Saving through openpyxl would drop the stored values of formulas, shapes, and much of each chart.
"""

import re
from collections.abc import Iterator, Mapping
from xml.sax.saxutils import escape

from openpyxl.utils import coordinate_to_tuple, get_column_letter, range_boundaries

Edits = dict[int, dict[int, float | str]]
"""New values by row and column, both counted from 1."""

_ELEMENT = (
    r"<(?P<prefix>(?:\w+:)?){0}\b(?P<attributes>[^>]*?)(?:/>|>(?P<body>.*?)</(?P=prefix){0}>)"
)
_ROW, _CELL, _MERGED = (re.compile(_ELEMENT.format(x), re.S) for x in ("row", "c", "mergeCell"))
_FORMULA = re.compile(r"<(\w+:)?f\b")


def spliced(content: bytes, edits: Edits, models: Mapping[int, int]) -> tuple[bytes, list[str]]:
    """Also names the cells that cannot take a value.

    A cell without a format takes that of its column in the row that `models` names.
    """
    xml = content.decode()
    rows, hidden = dict(_numbered(_ROW, xml)), _hidden_by_merging(xml, edits)
    styles = {
        column: _attribute(dict(_numbered(_CELL, rows[row]["body"]))[column], "s")
        for column, row in models.items()
    }
    pieces, kept, done = [], [], 0
    for row in sorted(edits):
        found = rows[row]
        old = dict(_numbered(_CELL, found["body"]))
        cells = {column: cell[0] for column, cell in old.items()}
        for column, value in edits[row].items():
            name = f"{get_column_letter(column)}{row}"
            if (row, column) in hidden or _FORMULA.search(cells.get(column, "")):
                kept.append(name)
            else:
                style = _attribute(old[column], "s") if column in old else None
                cells[column] = _cell(found["prefix"], name, style or styles[column], value)
        pieces += [xml[done : found.start("body")], *(cells[at] for at in sorted(cells))]
        done = found.start("body") + max(cell.end() for cell in old.values())
    return "".join([*pieces, xml[done:]]).encode(), kept


def recalculating(workbook: bytes) -> bytes:
    """The workbook's own part, which now asks for the formulas to be worked out on opening."""
    workbook = re.sub(rb'\sfullCalcOnLoad="\w+"', b"", workbook)
    return re.sub(rb"<(\w+:)?calcPr\b", rb'\g<0> fullCalcOnLoad="1"', workbook)


def _numbered(elements: re.Pattern[str], xml: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Rows, or a row's cells. One that does not state its place follows the one before."""
    number = 0
    for found in elements.finditer(xml):
        place = _attribute(found, "r") or str(number + 1)
        number = int(place) if place.isdecimal() else coordinate_to_tuple(place)[1]
        yield number, found


def _attribute(element: re.Match[str], name: str) -> str | None:
    found = re.search(rf"""\s{name}=["']([^"']*)""", element["attributes"])
    return found[1] if found else None


def _hidden_by_merging(xml: str, edits: Edits) -> set[tuple[int, int]]:
    areas = (range_boundaries(_attribute(found, "ref")) for found in _MERGED.finditer(xml))
    return {
        (row, column)
        for left, top, right, bottom in areas
        for row in range(top, bottom + 1)
        for column in edits.get(row, ())
        if left <= column <= right and (row, column) != (top, left)
    }


def _cell(prefix: str, name: str, style: str | None, value: float | str) -> str:
    def element(tag: str, body: str, attributes: str = "") -> str:
        return f"<{prefix}{tag}{attributes}>{body}</{prefix}{tag}>"

    attributes = f' r="{name}" s="{style or 0}"'
    if isinstance(value, str):
        return element(
            "c", element("is", element("t", escape(value))), f'{attributes} t="inlineStr"'
        )
    return element("c", element("v", repr(value)), attributes)
