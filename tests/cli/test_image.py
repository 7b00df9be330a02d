"""``unmingle image``, as a user runs it."""

import json

import numpy as np
import PIL.Image
import pytest
import tifffile
from image.pictures import photograph, rms, salt_and_pepper

from unmingle.cli import main

TRUTH = photograph(48, 64, colour=True)
NOISY = salt_and_pepper(TRUTH, 0.1)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PIL.Image.fromarray(NOISY).save("noisy.png")
    return lambda *options, source="noisy.png": main(["image", source, "-o", "out", *options])


def read(path):
    with PIL.Image.open(path) as image:
        return np.array(image)


def written(tmp_path):
    return {path.name for path in (tmp_path / "out").iterdir()}


def test_the_outputs_add_up_to_the_input(run, tmp_path, capsys):
    assert run() == 0
    assert written(tmp_path) == {"clean.png", "noise.tif", "report.html", "run.json"}
    assert rms(read("out/clean.png"), TRUTH) < 1
    assert np.array_equal(read("out/clean.png") + tifffile.imread("out/noise.tif"), NOISY)
    noise = json.loads((tmp_path / "out/run.json").read_bytes())["noise"]
    assert (noise["kind"], noise["samples"]) == ("salt and pepper", np.sum(NOISY != TRUTH))
    assert "Found salt and pepper" in capsys.readouterr().out
    assert (tmp_path / "out/report.html").read_text("utf-8").count('<img src="data:') == 5


def test_a_result_is_replaced_only_by_force(run, tmp_path, capsys):
    assert run() == 0
    assert run("--outputs", "mask") == 1
    assert "use --force" in capsys.readouterr().err
    assert run("--outputs", "mask", "--force") == 0
    assert written(tmp_path) == {"mask.png", "run.json"}
    assert np.array_equal(read("out/mask.png") == 255, (NOISY != TRUTH).any(axis=2))


def test_the_input_is_never_replaced(run, capsys):
    assert run() == 0
    assert run("--force", source="out/clean.png") == 1
    assert "is an input of this run" in capsys.readouterr().err


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_a_deep_tiff_stays_one(run, dtype):
    tifffile.imwrite("deep.tif", NOISY[..., 0].astype(dtype) * 16)
    assert run(source="deep.tif") == 0
    clean = tifffile.imread("out/clean.tif")
    assert clean.dtype == dtype
    assert rms(clean / 16, TRUTH[..., 0]) < 1


def test_a_clean_jpeg_becomes_a_png_of_the_same_pixels(run, tmp_path, capsys):
    PIL.Image.fromarray(TRUTH).save("a.jpg")
    assert run(source="a.jpg") == 0
    assert np.array_equal(read("out/clean.png"), read("a.jpg"))
    noise = json.loads((tmp_path / "out/run.json").read_bytes())["noise"]
    assert noise["summary"] == "Found no impulse noise, so the picture is unchanged."
    assert noise["summary"] in capsys.readouterr().out
    assert "No impulse noise</b> was found" in (tmp_path / "out/report.html").read_text("utf-8")


def test_jpeg_is_written_on_request_unless_it_would_lose_alpha(run, tmp_path, capsys):
    assert run("--format", "jpeg", "--outputs", "clean") == 0
    assert written(tmp_path) == {"clean.jpg", "run.json"}
    PIL.Image.fromarray(NOISY).convert("RGBA").save("alpha.png")
    assert run("--format", "jpeg", "--force", source="alpha.png") == 1
    assert "use --format png" in capsys.readouterr().err


def test_a_file_name_stays_text_in_the_report(run, tmp_path):
    (tmp_path / "noisy.png").rename("<b>%d.png")
    assert run(source="<b>%d.png") == 0
    assert "<b>%d" not in (tmp_path / "out/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("source", "options", "code", "cause"),
    [
        ("missing.png", [], 1, "missing.png: no such file"),
        ("empty.png", [], 1, "empty.png: the file is empty"),
        ("words.png", [], 1, "words.png: is not an image"),
        ("nan.tif", [], 1, "nan.tif: the image holds NaN"),
        ("noisy.png", ["--method", "median"], 1, "choose patches, pcp, rae"),
        ("noisy.png", ["--outputs", "plate"], 2, "clean,noise,mask,report"),
    ],
)
def test_a_failure_is_one_line_and_leaves_nothing(
    run, tmp_path, capsys, source, options, code, cause
):
    (tmp_path / "empty.png").touch()
    (tmp_path / "words.png").write_text("not a picture")
    tifffile.imwrite("nan.tif", np.full((8, 8), np.nan))
    assert run(*options, source=source) == code
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "out").exists()
