"""Tables as people save them give the plain file's numbers, and come back as they were."""

import csv
import datetime
import io
import re
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pytest

from unmingle.errors import InputError, UnmingleWarning
from unmingle.media.table import delimited, numerals, workbook
from unmingle.media.table.reading import measured_columns, read_table
from unmingle.media.table.table import Options

HEADER = ["code", "day", "name", "price", "mass", "count"]
NUMBERS = [[1234.5, 0.25, 12], [-20.75, np.nan, 3400], [15300.25, 2.125, 7], [8.5, 1.5, 15]]
NAMES = ["Müller", "Smith, J", 'The "Duke"', "two\nlines"]


def rows(spell=lambda x: f"{x:.10g}", day=lambda n: f"2024-01-{n + 13}"):
    return [
        [f"0{7 * n}", day(n), NAMES[n], *("" if np.isnan(x) else spell(x) for x in NUMBERS[n])]
        for n in range(4)
    ]


def text(table=None, **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n"} | dialect).writerows(table or [HEADER, *rows()])
    return file.getvalue()


def german(x):
    return f"{x:,.10g}".translate(str.maketrans(",.", ".,"))


@pytest.fixture
def read(tmp_path):
    def read(content, name="in.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, Options(**options))

    return read


def numbers(table):
    return {table.names[at]: table.columns[at].values for at in measured_columns(table, ())}


def assert_plain(table):
    np.testing.assert_equal(
        numbers(table), dict(zip(HEADER[3:], np.transpose(NUMBERS), strict=True))
    )


def written(table, tmp_path, changes):
    table.write(path := tmp_path / f"out{table.path.suffix}", changes)
    return path


FILL = {4: np.array([np.nan, 0.75, np.nan, np.nan])}
SAVED = {
    "plain": text(),
    "windows": text(lineterminator="\r\n").encode("cp1252"),
    "old mac": text(lineterminator="\r\n").replace("\r\n", "\r"),
    "byte order mark": text().encode("utf-8-sig"),
    "unicode text": text(delimiter="\t").encode("utf-16"),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "spaces": text(delimiter="|").replace("|", "| ").rstrip(),
    "decimal commas": text([HEADER, *rows(german)], delimiter=";"),
    "quoted decimal commas": text([HEADER, *rows(german)]),
    "thousands": text([HEADER, *rows("{:,.10g}".format)]),
    "units": text([HEADER, *rows("{:.10g} kg".format)]),
    "accounts": text([HEADER, *rows(lambda x: f"(${-x})" if x < 0 else f"${x}")]),
    "title": text([["Stock, 2024"], ["Rows:", "", "", 4], [], HEADER, *rows()]),
    "groups": text([["Item", "", "", "Values", "", "More"], HEADER, *rows()]),
    "empty rows": text([HEADER, *rows()[:2], [], [""] * 6, *rows()[2:], [" "]]),
    "dotted dates": text([HEADER, *rows(day=lambda n: f"{n + 13}.01.2024")]),
    "serial dates": text([HEADER, *rows(day=lambda n: 45304 + 3 * n)]),
    "quoted word": '"Stock" in 2024\n' + text(),
    "compact dates": text([HEADER, *rows(day=lambda n: 20240113 + 3 * n)]),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_form_gives_the_plain_numbers_and_gets_only_its_gap_filled(form, read, tmp_path):
    table = read(SAVED[form])
    assert_plain(table)
    assert [table.text(row, 2) for row in range(4)] == NAMES
    assert written(table, tmp_path, {}).read_bytes() == table.path.read_bytes()
    filled = written(table, tmp_path, FILL).read_bytes()
    assert numbers(read(filled, "again.csv"))["mass"].tolist() == [0.25, 0.75, 2.125, 1.5]
    before, after = (x.decode(table.details["encoding"]) for x in (table.path.read_bytes(), filled))
    fills = "0.75", "0,75", '"0,75"', "$0.75", "0.75 kg"
    assert before in ["".join(after.rsplit(fill, 1)) for fill in fills]


@pytest.mark.parametrize(
    ("table", "line"),
    [
        ([HEADER, ["", "", "", "EUR", "kg", "-"], *rows()], 2),
        ([HEADER, *rows(), ["Total", "", "", 1, 2, 3]], 6),
        ([HEADER, *rows(), ["", "", "", 16522.5, 3.875, 3434]], 6),
        ([HEADER, *rows(), [], ["Source: the shop"]], 7),
        ([HEADER, *rows(), ["-----"]], 6),
        ([HEADER, *rows(), [], ["Max", "", "", 15300.25, 2.125, 3400]], 7),
        ([HEADER, ["", "", "Total", 16522.5, 3.875, 3434], *rows()], 2),
        ([HEADER, *rows()[:2], ["", "", "East total", 1213.75, 0.25, 3412], *rows()[2:]], 4),
        ([HEADER, *rows()[:2], HEADER, *rows()[2:]], 4),
        ([HEADER, *rows()[:2], [], HEADER, *rows()[2:]], 5),
    ],
)
def test_units_totals_and_notes_are_not_data(table, line, read):
    with pytest.warns(UnmingleWarning, match=f"left as they are: {line}$"):
        assert_plain(read(text(table)))


@pytest.mark.parametrize("delimiter", "\t;")
@pytest.mark.parametrize("names", [["size (m, s)", "mass (g, dry)"], ["size"]])
def test_a_decimal_comma_is_not_taken_for_the_delimiter(delimiter, names, read):
    cells = [f"{n},25" for n in (620, 554, 92, 289, 2364)]
    table = read(
        text([names, *([x] * len(names) for x in cells)], delimiter=delimiter, quotechar="'")
    )
    expected = [620.25, 554.25, 92.25, 289.25, 2364.25]
    np.testing.assert_equal(numbers(table), dict.fromkeys(names, expected))


def test_two_columns_of_whole_numbers_are_not_one_with_decimals(read):
    assert list(numbers(read("a,b\n1,5\n7,2\n4,9\n"))) == ["a", "b"]


@pytest.mark.parametrize("odd", ["05", "9999999999999999"])
def test_one_cell_does_not_make_a_column_of_codes(odd, read):
    assert numbers(read(f"a,b\n1,5\n{odd},2\n4,9\n"))["a"].tolist() == [1, float(odd), 4]


def test_a_field_may_be_long(read):
    assert read(f"a,b,c\n1,5,x\n7,2,{'y' * 140_000}\n").lines == [2, 3]


def test_a_name_that_sounds_like_a_summary_is_data(read):
    assert len(read("name,a,b\nAnn,1,5\nBo,3,3\nTotal Care,7,2\nMax,4,9\n").lines) == 4


def test_a_dated_row_without_numbers_is_data(read):
    assert read("day,a,b\n2024-01-01,,\n2024-01-02,1,5\n2024-01-03,7,2\n").lines == [2, 3, 4]


@pytest.mark.parametrize(
    ("content", "warning", "names", "count"),
    [
        ("1,5,2\n3,4,9\n7,6,1\n", "no header", ["column 1", "column 2", "column 3"], 3),
        ("2019,2020,2021\n3,4,9\n7,6,1\n", "taken for the header", ["2019", "2020", "2021"], 2),
        ("x,1990,2005\na,3,4\nb,7000,6000\n", "for the header", ["x", "1990", "2005"], 2),
        ("400,402.5,403\n3,4,9\n7,6,1\n", "for the header", ["400", "402.5", "403"], 2),
        ("2m,5m\n1,4\n7,6\n", "for the header", ["2m", "5m"], 2),
        ("a,b\nx,1,5\ny,7,2\n", "rows' names", ["Unnamed: 0", "a", "b"], 2),
        ("a,b,c\n1,5,2\n3,4\n7,6,1\n", "lack the last: 3", ["a", "b", "c"], 3),
    ],
)
def test_a_guess_at_the_layout_is_told(content, warning, names, count, read):
    with pytest.warns(UnmingleWarning, match=warning):
        table = read(content)
    assert (table.names, len(table.lines)) == (names, count)


def test_options_overrule_the_guesses(read):
    content = "Мера\n1,234\n5,678\n".encode("cp1251")
    table = read(content, delimiter=";", decimal=",", encoding="cp1251")
    np.testing.assert_equal(numbers(table), {"Мера": [1.234, 5.678]})
    assert read("1,5,2\n3,4,9\n7,6,1\n", header=1).names == ["1", "5", "2"]
    assert read("1,2,3\n3,4,9\n7,6,1\n", header=0).lines == [1, 2, 3]


@pytest.mark.parametrize("stray", ["<0.5", "inf", "3 lb", "1_0"])
def test_what_is_neither_a_number_nor_a_gap_is_named_and_not_filled(stray, read):
    table = read(f"a,b\n1,5\n{stray},2\nN/A,9\n4,6\n8,3\n")
    with pytest.warns(UnmingleWarning, match=f"'{stray}' on line 3"):
        np.testing.assert_equal(numbers(table)["a"], [1, np.nan, np.nan, 4, 8])
    assert table.columns[0].gaps.tolist() == [False, False, True, False, False]


def test_a_nearly_empty_column_is_not_filled(read):
    with pytest.warns(UnmingleWarning, match="nearly empty.*'b'"):
        assert list(numbers(read("a,b\n1,5\n" + "2,\n" * 20))) == ["a"]


@pytest.mark.parametrize(
    ("cell", "value"),
    [("−1.5", -1.5), ("1.5-", -1.5), ("１２", 12), ("1\u202f234.5", 1234.5), ("1'234", 1234)]
    + [("1,23,456", 123456), ("45 %", 45), ("1.5E3", 1500)]
    + [
        (cell, None) for cell in ("A12", "1.2.3", "12:30", "1/2", "2024-01", "5 Jan", "1e999", True)
    ],
)
def test_a_numeral(cell, value):
    numeral = numerals.parse(cell)
    assert (numeral and numeral.readings["."]) == value


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("a;b\n1.234;5\n2.500;7\n", "in.csv", "'1.234' on line 2, which may be 1.234 or 1234"),
        ('a,b\n"1,234",5\n"2,500",7\n', "in.csv", "pass --decimal"),
        ("a,b,c\nx,1,2\nSmith, J,3,4\ny,5,6\n", "in.csv", "line 3 has 4 fields and the header 3"),
        ('a,b,c\n1,2,x\n3,4,"open\n5,6,y\n', "in.csv", "line 3 has a quotation mark"),
        ("a\tb\n1.234\t5\n567\t7\n", "in.csv", "may be 1.234 or 1234"),
        ('a,b,c\n1,2,"x\n3,4,y\n5,6,"z"\n', "in.csv", "line 2 has a quotation mark"),
        ("a,b\n1,5\n7,2\n\nx,y\n30,1\n20,4\n", "in.csv", "line 5 is the header of a second table"),
        ("a,b\n", "in.csv", "no rows below a header"),
        ("a,b\nx,y\n", "in.csv", "no column of numbers, when read as with --delimiter ','"),
        ("a,b\n1,2\n", "in.csv", "fewer than two rows"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "in.csv", "is not text"),
        ("a,b\n", "in.xlsx", "is not an .xlsx workbook"),
        ("a,b\n", "in.xls", "save it as .xlsx"),
        pytest.param("a,b\n", "in.parquet", "not a Parquet", marks=pytest.mark.needs("pyarrow")),
    ],
)
def test_a_refusal_names_its_cause(content, name, cause, read):
    with pytest.raises(InputError, match=cause):
        read(content, name)


@pytest.mark.parametrize(
    ("module", "limit", "unit"),
    [
        (delimited, "MAX_CELLS", "cells"),
        (delimited, "MAX_BYTES", "bytes"),
        (workbook, "MAX_CELLS", "cells"),
        (workbook, "MAX_UNPACKED_BYTES", "unpacked bytes"),
    ],
)
def test_a_table_past_a_limit_is_refused(module, limit, unit, read, monkeypatch):
    monkeypatch.setattr(module, limit, 20)
    with pytest.raises(InputError, match=f"more than the 20 {unit}"):
        read(text()) if module is delimited else read(saved(book()), "in.xlsx")


def test_formulas_in_text_are_disarmed_unless_that_is_declined(read, tmp_path):
    content = '=a,b,c\n=1+1,-5,1\n"@SUM(1,2)",-6e-3,2\n -2+3,-,4\n-,+7,3\n'
    with pytest.warns(UnmingleWarning, match="on line 1, 2, 3, 4;"):
        path = written(read(content), tmp_path, {})
    assert path.read_text() == "'=a,b,c\n'=1+1,-5,1\n\"'@SUM(1,2)\",-6e-3,2\n '-2+3,-,4\n-,+7,3\n"
    assert numerals.as_text("-inf") == "-inf"
    assert written(read(content, escape=False), tmp_path, {}).read_text() == content


def book():
    made = openpyxl.Workbook()
    for row in [["Stock"], [], HEADER, *rows(float, lambda n: datetime.datetime(2024, 1, n + 13))]:
        made.active.append([None if cell == "" else cell for cell in row])
    return made


def saved(made):
    made.save(file := io.BytesIO())
    return file.getvalue()


def test_a_workbook_keeps_its_other_sheets_formats_formulas_and_text(read, tmp_path):
    made = book()
    sheet = made.active
    sheet["E4"].number_format, sheet["G4"], sheet["D5"] = "0%", "=D4*2", "-20,75"
    sheet["C4"] = "=text"
    sheet["C4"].data_type = "s"
    made.create_sheet("Notes", 0)["A1"] = "Read me"
    with pytest.warns(UnmingleWarning, match="--sheet chooses another: 'Notes'"):
        table = read(saved(made), "in.xlsx")
    assert_plain(table)
    back = openpyxl.load_workbook(written(table, tmp_path, FILL))
    sheet["E5"] = 0.75
    assert [list(x.values) for x in back] == [list(x.values) for x in made]
    assert (back["Sheet"]["E5"].number_format, back["Sheet"]["C4"].data_type) == ("0%", "s")
    with pytest.raises(InputError, match="no rows below a header"):
        read(saved(made), "in.xlsx", sheet="Notes")
    with pytest.raises(InputError, match="no sheet 'Sales', only Notes, Sheet"):
        read(saved(made), "in.xlsx", sheet="Sales")


def parts(content):
    with zipfile.ZipFile(io.BytesIO(content)) as file:
        return {name: file.read(name) for name in file.namelist()}


def edited(made, pattern, replacement):
    """As another program might have saved it, and with a part that openpyxl does not know."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        new.writestr("customXml/item1.xml", "<mine/>")
        for name, part in parts(saved(made)).items():
            new.writestr(name, re.sub(pattern, replacement, part) if "sheet1" in name else part)
    return file.getvalue()


def test_a_workbook_that_misstates_its_size_is_read_whole(read):
    assert_plain(read(edited(book(), b'ref="A1:F7"', b'ref="A1:A1"'), "in.xlsx"))


def test_a_workbook_keeps_the_values_of_its_formulas_and_all_its_parts(read, tmp_path):
    made = book()
    made.active["F4"], made.calculation.fullCalcOnLoad = "=3*4", False
    content = edited(made, rb"</f><v ?(/>|></v>)", b"</f><v>12</v>")
    path = written(read(content, "in.xlsx"), tmp_path, FILL)
    back = openpyxl.load_workbook(path, data_only=True)
    assert (back.active["F4"].value, back.active["E5"].value) == (12, 0.75)
    before, after = parts(content), parts(path.read_bytes())
    changed = {name for name in before if before[name] != after[name]}
    assert changed == {"xl/worksheets/sheet1.xml", "xl/workbook.xml"}
    assert b'fullCalcOnLoad="1"' in after["xl/workbook.xml"]


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (rb' r="\w+"', b""),
        (rb"<(/?)(?=\w)|(xmlns)=", lambda x: b"xmlns:x=" if x[2] else x[0] + b"x:"),
    ],
)
def test_a_sheet_without_references_or_with_prefixes_is_filled(
    pattern, replacement, read, tmp_path
):
    made = openpyxl.Workbook()
    for row in ["a", "b"], [1, "5 kg"], ["NA", "2 kg"], [7], [4, "9 kg"]:
        made.active.append(row)
    changes = {0: np.array([np.nan, 3, np.nan, np.nan]), 1: np.array([np.nan, np.nan, 6, np.nan])}
    path = written(read(edited(made, pattern, replacement), "in.xlsx"), tmp_path, changes)
    assert list(openpyxl.load_workbook(path).active.values)[2:4] == [(3, "2 kg"), (7, "6 kg")]


def test_formulas_and_merged_cells_are_not_filled(read, tmp_path):
    made = book()
    made.active["D6"] = '=IF(1,"")'
    made.active.merge_cells("E4:E5")
    changes = FILL | {3: np.array([np.nan, np.nan, 1, np.nan])}
    with pytest.warns(UnmingleWarning, match="left as they are: E5, D6"):
        path = written(read(saved(made), "in.xlsx"), tmp_path, changes)
    sheet = "xl/worksheets/sheet1.xml"
    assert parts(path.read_bytes())[sheet] == parts(saved(made))[sheet]


def test_parquet_keeps_its_schema_and_its_other_cells(tmp_path):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    columns = {
        "when": pa.array([1, 2, 3], pa.timestamp("ns")),
        "tags": [["a"], [], None],
        "count": [2**60 + 1, None, 5],
        "mass": pa.array([0.1, np.nan, 2], pa.float32()),
        "price": [Decimal("1.10"), None, Decimal("2.25")],
    }
    original = pa.table(columns, metadata={"by": "me"})
    pq.write_table(original, tmp_path / "in.parquet")
    table = read_table(tmp_path / "in.parquet", Options())
    assert list(numbers(table)) == ["count", "mass", "price"]
    assert [table.text(0, at) for at in (0, 3)] == ["1970-01-01 00:00:00.000000001", "0.1"]
    changes = dict.fromkeys(table.columns, np.array([np.nan, 7.0, np.nan]))
    back = pq.read_table(written(table, tmp_path, changes))
    assert back.take([0, 2]) == original.take([0, 2])
    assert back.schema.metadata == {b"by": b"me"}
    assert [back[name][1].as_py() for name in numbers(table)] == [7, 7, 7]
