"""The encoding of a text table, which has few words among its numbers to tell it by."""

import re
from contextlib import suppress
from itertools import islice

import chardet

WESTERN = "cp1252"
UNICODE = "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"
OTHER_SCRIPTS = "cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "cp949", "gb18030", "big5"
"""The code pages in which spreadsheets save text that is not in Latin letters."""
MOST_WORDS = 2000

_ASCII = bytes(range(128))
_WORD = re.compile(rb"[@-{}-\xff]*[\x80-\xff][@-{}-\xff]*")  # A second byte may be ASCII.
_LINE = re.compile(rb"[^\r\n]{1,2000}")
_RUN = re.compile(rb"[\x80-\xff]{3,}")


def detect_encoding(content: bytes) -> str | None:
    """None if it is not text. What is decoded is encoded to the same bytes again."""
    candidates = *UNICODE, WESTERN
    found = chardet.detect(content, max_bytes=len(content), include_encodings=candidates)
    if not found["encoding"] or found["encoding"].lower() in UNICODE:
        return found["encoding"]
    lines = (line[0] for line in _LINE.finditer(content) if not line[0].isascii())
    words = (word for line in islice(lines, MOST_WORDS) for word in _WORD.findall(line))
    text = b" ".join(islice(dict.fromkeys(words), MOST_WORDS))
    # Accents come singly among Latin letters, while other scripts have no ASCII for whole words.
    if 2 * sum(map(len, _RUN.findall(text))) > len(text.translate(None, _ASCII)):
        other = chardet.detect(text, include_encodings=(*OTHER_SCRIPTS, WESTERN))["encoding"]
        with suppress(UnicodeError):
            if other and content.decode(other).encode(other) == content:
                return other
    return found["encoding"]
