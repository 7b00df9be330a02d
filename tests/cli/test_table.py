"""``unmingle table``, as a user runs it."""

import csv
import json
import re
from base64 import b64decode
from datetime import datetime, timedelta
from pathlib import Path

import imagecodecs
import numpy as np
import pytest

from unmingle.cli import main

RNG = np.random.default_rng(0)
SIZE = RNG.uniform(5, 10, (80, 1))
TRUTH = (SIZE * [1, 30, 400, 7] * RNG.normal(1, 0.01, (80, 4))).round(2)
TRUTH[:, 2] = TRUTH[:, 2].round()
WRONG, GAP = (20, 1), (50, 2)


def write(name="in.csv", label="{:03}", names=("a", "b", "c", "d")):
    cells = [[f"{x:g}" for x in row] for row in TRUTH]
    cells[WRONG[0]][WRONG[1]], cells[GAP[0]][GAP[1]] = f"{10 * TRUTH[WRONG]:g}", "NA"
    rows = [[label.format(3 * n), *row] for n, row in enumerate(cells)]
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows([["Sizes"], ["code", *names], *rows])


def read(name):
    with Path(name).open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def differences():
    """The new text of each cell of the numbers that has changed."""
    pairs = enumerate(zip(read("in.csv"), read("out/cleaned.csv"), strict=True), -2)
    return {(r, c - 1): x for r, (old, new) in pairs for c, x in enumerate(new) if x != old[c]}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write()
    return lambda *options, source="in.csv": main(["table", source, "-o", "out", *options])


def test_the_wrong_cell_is_listed_and_only_the_gap_is_changed(run, capsys):
    assert run() == 0
    header, worst, *_ = read("out/outliers.csv")
    assert header == ["row", "column", "value", "expected", "score", "line", "label"]
    assert worst[:3] + worst[5:] == ["20", "b", f"{10 * TRUTH[WRONG]:g}", "23", "060"]
    assert float(worst[3]) == pytest.approx(TRUTH[WRONG], rel=0.05)
    ((place, fill),) = differences().items()
    assert (place, int(fill)) == (GAP, pytest.approx(TRUTH[GAP], rel=0.05))
    record = json.loads(Path("out/run.json").read_bytes())
    assert record["outputs"] == ["cleaned.csv", "outliers.csv", "report.html"]
    assert (record["modelled"], record["carried"], record["gaps"]) == (list("abcd"), ["code"], 1)
    assert "1 gap among 80 rows and 4 columns" in capsys.readouterr().out


def test_outliers_are_replaced_and_rows_scored_on_request(run):
    assert run("--replace-outliers", "--outputs", "cleaned,rows") == 0
    assert float(differences()[WRONG]) == pytest.approx(TRUTH[WRONG], rel=0.05)
    rows = read("out/rows.csv")
    assert (len(rows), rows[1][0]) == (81, "20")


def test_an_ignored_column_is_left_alone(run):
    assert run("--ignore", "b", "--ignore", "c", "--replace-outliers") == 0
    assert not {WRONG, GAP} & set(differences())


def test_the_map_shows_the_outlier_and_the_gap_where_they_are(run):
    assert run() == 0
    page = Path("out/report.html").read_text("utf-8")
    picture = imagecodecs.png_decode(b64decode(page.split("base64,")[1].split('"')[0]))
    red, green, blue = picture.T.astype(int)
    assert red[WRONG] > 2 * blue[WRONG]
    assert np.argwhere((red == green) & (red == blue)).tolist() == [list(GAP)]
    assert f"b on line 23 is {10 * TRUTH[WRONG]:g}" in page


def test_text_stays_text_in_the_report_and_in_a_spreadsheet(run):
    write(label="=<i>{}", names=("a", "@<i>b", "c", "d"))
    assert run("--outputs", "outliers,cleaned,rows,report") == 0
    assert "<i>" not in Path("out/report.html").read_text("utf-8")
    assert read("out/outliers.csv")[1][1::5] == ["'@<i>b", "'=<i>60"]
    cells = [cell for path in Path("out").glob("*.csv") for row in read(path) for cell in row]
    assert not [cell for cell in cells if cell.startswith(("=", "@"))]


def test_a_seasonal_series_takes_its_period(run, capsys):
    values = (50 + 20 * np.sin(np.arange(240) * np.pi / 6) + RNG.normal(size=240)).round(1)
    values[100] -= 25  # Within the series' range, but not at this point of its cycle.
    lines = ["rides", *map(str, values[:30]), "NA", "", *map(str, values[31:])]
    Path("in.csv").write_text("\n".join(lines))
    assert run("--period", "12") == 0
    assert read("out/outliers.csv")[1][:2] == ["100", "rides"]
    assert float(read("out/cleaned.csv")[31][0]) == pytest.approx(50, abs=3)
    assert not capsys.readouterr().err
    marked = re.search(
        r'<circle cx="(.*?)%" cy="(.*?)%"', Path("out/report.html").read_text("utf-8")
    )
    height = (values.max() - values[100]) / np.ptp(values)
    assert list(map(float, marked.groups())) == pytest.approx([100 / 2.39, 100 * height], abs=0.5)


def test_the_curve_of_a_series_is_broken_at_a_wide_gap(run):
    values = 1e9 + np.sin(np.arange(240) * np.pi / 12)
    cells = ["NA" if 120 <= n < 180 or n == 30 else value for n, value in enumerate(values)]
    Path("series.csv").write_text("\n".join(map(str, ["level", *cells])), "utf-8")
    assert main(["table", "series.csv", "-o", "out", "--period", "24"]) == 0
    page = Path("out/report.html").read_text("utf-8")
    pieces = [re.findall(r"(\S+),", one) for one in re.findall('<polyline points="(.*?)"', page)]
    assert [round(float(piece[end])) for piece in pieces for end in (0, -1)] == [0, 50, 75, 100]
    assert "<div>1000000001</div><div>999999999</div>" in page


HOURS = [datetime(2024, 1, 8) + timedelta(hours=n) for n in range(24 * 9)]
STAMPS = {
    "iso": lambda x: x.isoformat(),
    "offset": lambda x: f"{x}+01:00",
    "day first": lambda x: f"{x:%d.%m.%Y %H:%M}",
    "american": lambda x: f"{x:%m/%d/%y %I:%M} {'AP'[x.hour >= 12]}M",
    "two columns": lambda x: f"{x:%d/%m/%Y,%H:%M}",
    "compact": lambda x: f"{x:%Y%m%d%H%M}",
    "serial": lambda x: f"{45299 + HOURS.index(x) / 24:.6f}",
    "none": None,
}


def write_hours(spell, order=list):
    """Five hours are missing. The reading at 18:00 on the 14th is a gap, and one is wrong."""
    values = 50 + 20 * np.sin(np.arange(len(HOURS)) * np.pi / 12)
    cells = [f"{x:.1f}" for x in values + np.random.default_rng(0).normal(0, 0.3, len(values))]
    cells[126], cells[162] = "44.4", "NA"
    lines = [f"{spell(t)},{x}" if spell else x for t, x in zip(HOURS, cells, strict=True)]
    lines[100:105] = [] if spell else [""] * 5
    header = ["day", "time", "rides"][-1 - lines[0].count(",") :]
    Path("in.csv").write_text("\n".join([",".join(header), *order(lines)]))


def assert_in_phase():
    assert [row[2] for row in read("out/outliers.csv")[1:] if abs(float(row[4])) > 6] == ["44.4"]
    pairs = zip(read("in.csv"), read("out/cleaned.csv"), strict=True)
    assert [float(new[-1]) for old, new in pairs if old != new] == [pytest.approx(30, abs=1)]


@pytest.mark.parametrize("stamp", STAMPS)
def test_missing_rows_do_not_shift_the_cycle(stamp, run):
    write_hours(STAMPS[stamp])
    assert run("--period", "24", "--outputs", "outliers,cleaned") == 0
    assert_in_phase()


def test_the_newest_row_may_be_first_and_times_repeated_or_wrong(run, capsys):
    write_hours(str, lambda lines: ["2204-01-01 00:00,NA", *lines[:29:-1], *lines[30::-1]])
    assert run("--period", "24") == 0
    assert_in_phase()
    assert "are not judged: 2, 184" in capsys.readouterr().err


def test_a_batch_goes_on_after_a_bad_file_and_skips_what_is_done(run, capsys):
    Path("all").mkdir()
    Path("all/bad.tsv").write_text("only\twords\n")
    write("all/good.CSV")
    assert run(source="all") == run(source="all") == 1
    assert "1 skipped, 1 failed" in capsys.readouterr().out
    assert Path("out/good/cleaned.csv").exists()


@pytest.mark.parametrize(
    ("options", "code", "cause"),
    [
        ("--ignore e", 1, "has no column 'e', only code, a"),
        ("--ignore a --ignore b --ignore c", 1, "pass --period"),
        ("--ignore a --ignore b --ignore c --ignore d", 1, "no column of numbers"),
        ("--period 12", 1, "--period takes one column"),
        ("--encoding runes", 1, "cannot be read as runes"),
        ("--delimiter comma", 2, "one character"),
    ],
)
def test_a_failure_is_one_line_and_leaves_nothing(run, capsys, options, code, cause):
    assert run(*options.split()) == code
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not Path("out").exists()
