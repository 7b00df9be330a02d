"""Numbers as people write them, with either decimal mark, groups of thousands and units."""

import math
import re
import unicodedata
from dataclasses import dataclass

import numpy as np

GAPS = frozenset(
    ["", "-", "--", "–", "—", ".", "..", "?", "na", "n/a", "n.a.", "<na>", "nan", "null", "none"]
) | {"missing", "\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}

_NUMERAL = re.compile(
    r"(?P<sign>[-+]?)(?P<prefix>(?:[A-Z]{0,2}\$|[€£¥₹₩]) ?)?(?P<inner>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?[.,]?)(?P<exponent>[eE][-+]?\d+)?"
    r"(?! ?(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|[ap]m$))"  # Not units.
    r"(?P<suffix> ?(?:[^\W\d_]|[%°$€£¥₹₩])(?:[^\W\d_]|[/°23]){0,7})?(?P<trailing>-?)"
)
_DIGITS = {  # Thousands are grouped in threes, or as in India.
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,'’ ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.'’ ]\d{3})+)(,\d*)?"),
}
_FORMULA = re.compile(r"(?i)\s*(?!-([\d.,]+(e[-+]?\d+)?|inf(inity)?|nan)$)[=+\-@]")
_MINUSES = str.maketrans("−–", "--")


@dataclass(frozen=True)
class Numeral:
    readings: dict[str, float]
    """The value under each decimal mark that makes sense of the digits. 1,234 has two."""
    unit: tuple[str, str]
    """What stands before and after the digits, such as $ or kg."""

    @property
    def mark(self) -> str | None:
        """The decimal mark that it proves, if it has only one reading."""
        return next(iter(self.readings)) if len(self.readings) == 1 else None


def is_gap(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and cell.strip().lower() in GAPS)


def parse(cell: object) -> Numeral | None:
    """The finite number in a cell, if it holds one."""
    if not isinstance(cell, str):
        if isinstance(cell, bool) or not isinstance(cell, int | float) or not math.isfinite(cell):
            return None
        return Numeral(dict.fromkeys(".,", cell), ("", ""))
    text = unicodedata.normalize("NFKC", cell).translate(_MINUSES).strip()
    bracketed = text.startswith("(") and text.endswith(")")  # Accountants' minus.
    if not (match := _NUMERAL.fullmatch(text[1:-1] if bracketed else text)):
        return None
    sign = "-" if bracketed or "-" in match.group("sign", "inner", "trailing") else ""
    readings = {}
    for mark, pattern in _DIGITS.items():
        if pattern.fullmatch(match["digits"]):
            digits = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(mark, ".")
            if math.isfinite(value := float(f"{sign}{digits}{match['exponent'] or ''}")):
                readings[mark] = value
    return Numeral(readings, (match["prefix"] or "", match["suffix"] or "")) if readings else None


def plain_value(cell: object, mark: str | None) -> float:
    """A number with neither groups nor a unit, many times faster than by `parse`; else NaN."""
    if not isinstance(cell, str) or "_" in cell or (mark != "." and "." in cell):
        return cell if type(cell) is float or type(cell) is int else math.nan
    try:
        return float(cell.replace(",", ".") if mark == "," else cell)
    except ValueError:
        return math.nan


def spell(value: float, mark: str = ".", unit: tuple[str, str] = ("", "")) -> str:
    digits = np.format_float_positional(abs(value), trim="-").replace(".", mark)
    return f"{'-' * (value < 0)}{unit[0]}{digits}{unit[1]}"


def as_text(text: str) -> str:
    """With an apostrophe in front, if a spreadsheet would take it for a formula."""
    return f"'{text}" if _FORMULA.match(text) and not (is_gap(text) or parse(text)) else text
