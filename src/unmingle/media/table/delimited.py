"""CSV and TSV. What is written back is the file's own text, with the changed fields spliced in."""

import csv
import io
import re
from collections import defaultdict
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path

import chardet
from clevercsv.consistency import ConsistencyDetector
from clevercsv.dialect import SimpleDialect

from unmingle.errors import InputError, first_few
from unmingle.media.files import open_input, warn
from unmingle.media.table.grid import Grid
from unmingle.media.table.layout import is_blank
from unmingle.media.table.numerals import as_text
from unmingle.media.table.table import MAX_CELLS, Changes, Options, changed_cells, check_size
from unmingle.progress import Progress

MAX_BYTES = 400_000_000
DIALECTS = [SimpleDialect(delimiter, '"', "") for delimiter in ",;\t|"]
# CleverCSV favours whatever gives more fields, so it is not shown a field such as 12,5.
DECIMAL_COMMA = re.compile(r"(?<![^\t;|\r\n])[-+ ]*[\d.]+,\d+(?![^\t;|\r\n])")
SNIFFED_LINES, SNIFFED_CHARACTERS = 200, 50_000
# A table has too little text to tell one code page from another. Under the wrong one, its bytes
# are still written back as they were.
ENCODINGS = "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"


class Delimited(Grid):
    format = "CSV"

    def __init__(self, path: Path, options: Options, progress: Progress) -> None:
        self.path, self._escape = path, options.escape
        with open_input(path) as file:
            check_size(path, path.stat().st_size, MAX_BYTES, "bytes")
            lines = self._decode(file.read(), options.encoding)
        self._delimiter = options.delimiter or _sniff(path, lines)
        check_size(path, sum(x.count(self._delimiter) + 1 for x in lines), MAX_CELLS, "cells")
        self._split(lines)
        self.details = {"delimiter": self._delimiter, "encoding": self._encoding}
        super().__init__(path, self._fields, options, progress)

    def write(self, path: Path, changes: Changes) -> None:
        edits = self._escapes() if self._escape else defaultdict[int, dict[int, str]](dict)
        for row, column, value in changed_cells(changes):
            edits[self.lines[row] - 1][column] = self._notations[column].spell(value)
        with path.open("w", encoding=self._encoding, errors="surrogateescape", newline="") as file:
            for at, record in enumerate(self._records):
                file.write(self._spliced(at, edits[at]) if at in edits else record)

    def _decode(self, content: bytes, encoding: str | None) -> list[str]:
        detect = partial(chardet.detect, max_bytes=len(content), include_encodings=ENCODINGS)
        if not (encoding := encoding or detect(content)["encoding"]):
            raise InputError(f"{self.path}: is not text; tables are CSV, TSV, .xlsx or .parquet")
        self._encoding = encoding
        try:
            return list(io.TextIOWrapper(io.BytesIO(content), encoding, "surrogateescape", ""))
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{self.path}: cannot be read as {encoding}: {error}") from error

    def _split(self, lines: list[str]) -> None:
        """A record is a row's own text, of several lines if a field has line breaks."""
        self._fields, self._records, start = list[tuple[str, ...]](), list[str](), 0
        csv.field_size_limit(MAX_BYTES)
        read = partial(csv.reader, delimiter=self._delimiter, skipinitialspace=True)
        try:
            for fields in (reader := read(lines)):
                record = lines[start : reader.line_num]
                if len(record) > 1:  # A stray quotation mark must not swallow the rows below it.
                    next(read(record, strict=True))
                self._fields.append(tuple(fields))  # Unlike a list, it costs the collector nothing.
                self._records.append("".join(record))
                start = reader.line_num
        except csv.Error as error:
            cause = f"line {start + 1} has a quotation mark that is not paired ({error})"
            raise InputError(f"{self.path}: {cause}") from error

    def _align(self, header: list[object]) -> list[object]:
        rows = {line: self._fields[line - 1] for line in self.lines}
        if not (width := len(header)):
            return super()._align(header)
        longer = [line for line, row in rows.items() if not all(map(is_blank, row[width:]))]
        if (
            width > 1
            and len(longer) == len(rows)
            and {len(x) for x in rows.values()} == {width + 1}
        ):
            warn(self.path, "the header lacks a field; the first column is taken for rows' names")
            return [None, *header]
        if longer:
            raise InputError(
                f"{self.path}: line {longer[0]} has {len(rows[longer[0]])} fields and the header"
                f" {width}; quote any field that holds {self._delimiter!r}, or pass --delimiter"
            )
        named = max(at for at, name in enumerate(header) if not at or not is_blank(name)) + 1
        if shorter := [line for line, row in rows.items() if len(row) < named]:
            warn(
                self.path,
                f"lines that lack fields are taken to lack the last: {first_few(shorter)}",
            )
        return header

    def _presumed_mark(self, cells: list[object]) -> str | None:
        return {",": ".", ";": None}.get(self._delimiter, super()._presumed_mark(cells))

    def _escapes(self) -> defaultdict[int, dict[int, str]]:
        edits = defaultdict[int, dict[int, str]](dict)
        for at, fields in enumerate(self._fields):
            for column, field in enumerate(fields):
                if (safe := as_text(field)) != field:
                    edits[at][column] = safe
        if edits:
            lines = first_few([at + 1 for at in edits])
            warn(
                self.path,
                f"text that a spreadsheet would run as a formula is written with an apostrophe in"
                f" front, on line {lines}; --no-escape leaves it as it is",
            )
        return edits

    def _spliced(self, at: int, edits: dict[int, str]) -> str:
        """The other fields keep their quotes and spaces, and the record its line end."""
        record, delimiter = self._records[at], self._delimiter
        body = record.rstrip("\r\n")
        pieces = body.split(delimiter)
        ends = [0, *accumulate(field.count(delimiter) + 1 for field in self._fields[at])]
        written = [delimiter.join(pieces[a:b]) for a, b in pairwise(ends)]
        written += [""] * (max(edits) + 1 - len(written))
        for column, text in edits.items():
            old = written[column].lstrip(" ")
            if old.startswith('"') or delimiter in text:
                text = '"' + text.replace('"', '""') + '"'
            written[column] = written[column].removesuffix(old) + text
        return delimiter.join(written) + record[len(body) :]


def _sniff(path: Path, lines: list[str]) -> str:
    start = "".join(lines[:SNIFFED_LINES])[:SNIFFED_CHARACTERS].replace("\0", "")  # It refuses NUL.
    if path.suffix.lower() in (".tsv", ".tab") and "\t" in start:
        return "\t"
    shown = DECIMAL_COMMA.sub("0", start)
    scores = ConsistencyDetector().compute_consistency_scores(shown, DIALECTS)
    delimiter = max(DIALECTS, key=lambda dialect: scores[dialect].Q or 0).delimiter
    if delimiter == "," and (first := DECIMAL_COMMA.search(start)):
        header = start[: first.start()].strip().splitlines()[-1:]
        if header and "," not in header[0] + shown[first.start() :]:
            return "\t"  # There is one column, and its commas are decimal.
    return delimiter or ","
