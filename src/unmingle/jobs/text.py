"""Words for people, in the terminal and in reports."""

import os
import unicodedata

_CONTROLS = {"Cc", "Cs", "Zl", "Zp"}
_DIRECTION_CHANGES = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def printable(text: str | os.PathLike[str]) -> str:
    """One inert line: control characters and a file name's undecodable bytes become escapes."""
    return "".join(map(_escape, os.fspath(text)))


def clock(seconds: float, decimals: int = 2) -> str:
    """A time as ``[h:]m:ss``, which ``--start`` and ``--end`` read back."""
    minutes, rest = divmod(round(seconds, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    head = f"{hours}:{minutes:02}" if hours else f"{minutes}"
    return f"{head}:{'0' if rest < 10 else ''}{rest:.{decimals}f}"


def _escape(character: str) -> str:
    if "\udc80" <= character <= "\udcff":
        return f"\\x{ord(character) - 0xDC00:02x}"
    if (
        unicodedata.category(character) in _CONTROLS
        or unicodedata.bidirectional(character) in _DIRECTION_CHANGES
    ):
        return character.encode("unicode_escape").decode()
    return character
