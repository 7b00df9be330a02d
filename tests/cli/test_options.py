import subprocess
import sys
from importlib.metadata import version

import pytest

from unmingle.cli import main
from unmingle.cli.options import parse_time


def test_help_loads_nothing_heavy():
    program = """
import sys
from unmingle.cli import main
for command in ([], ["video"], ["audio"], ["image"], ["fit"], ["score"], ["demo"], ["train"]):
    assert main([*command, "--help"]) == 0
assert not {"numpy", "numba", "scipy", "cv2", "av", "PIL", "tifffile"} & set(sys.modules)
"""
    shown = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert shown.count("Example") == 8


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"unmingle {version('unmingle')}\n"


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), (".5", 0.5), ("75:05", 4505), ("1:02:03.5", 3723.5)]
)
def test_times_are_seconds_or_a_clock(text, seconds):
    assert parse_time(text) == seconds


@pytest.mark.parametrize(
    "mistake",
    [
        "--start=1:75",
        "--start=-1",
        "--end=1:2:3:4",
        "--sensitivity=0",
        "--sensitivity=nan",
        "--rate=inf",
        "--ignore=1,2,3",
        "--ignore=1,2,0,4",
        "--outputs=mask,plates",
        "--threads=0",
        "--workers=0",
        "--segment=0",
        "--scheduler=",
        "--min-area=-1",
        "--unknown=1",
    ],
)
def test_a_bad_option_is_named_in_one_line(mistake, tmp_path, capsys):
    assert main(["video", "clip.mp4", "-o", str(tmp_path), mistake]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert mistake.split("=")[0] in line


def test_help_has_headings_and_defaults_but_no_types_or_ranges(capsys):
    assert main(["video", "--help"]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert shown.startswith("Usage: unmingle video [OPTIONS] IN... ")
    assert "Arguments: IN... Videos" in shown
    assert "Speed and long runs: --device NAME" in shown
    assert "this many processes. [default: 1] --" in shown
    assert not any(clutter in shown for clutter in ("required", "x>=", "<str>", "{", "False"))
