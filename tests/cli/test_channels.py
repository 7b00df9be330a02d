"""`--channel` and `--series` reach every place that opens a recording."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from jobs.footage import FRAMES, SCENE, TRUTH, masks, record

from unmingle.cli import main
from unmingle.media import read_image, write_image

CHOICE = "--series=B2", "--channel=GFP"


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plate(path):
    """Two wells in two channels, of which only the last shows the scene."""
    Path(path).parent.mkdir(exist_ok=True)
    with tifffile.TiffWriter(path, ome=True) as tiff:
        for name, frames in ("A1", FRAMES // 4), ("B2", FRAMES):
            metadata = {"axes": "TCYX", "Name": name, "Channel": {"Name": ["DAPI", "GFP"]}}
            tiff.write(np.stack([np.zeros_like(frames), frames], axis=1), metadata=metadata)
    return path


@pytest.mark.parametrize(
    "command", ["video", "fit", pytest.param("train", marks=pytest.mark.needs("torch"))]
)
def test_the_refusal_names_both_options(command, capsys):
    assert main([command, plate("a.tif"), "-o", "out"]) == 1
    said = capsys.readouterr().err
    assert "--series" in said
    assert "--channel" in said


@pytest.mark.parametrize("options", [[], ["--segment=16"]])
def test_the_chosen_frames_are_separated(options):
    assert main(["video", plate("a.tif"), "-o", "out", "--outputs=mask", *CHOICE, *options]) == 0
    assert np.mean(masks("out") != TRUTH) < 0.01
    assert record("out")["settings"]["channel"] == "GFP"


def test_a_batch_takes_the_choice_to_each_stack():
    plate("in/a.tif")
    plate("in/b.tif")
    assert main(["video", "in", "-o", "out", "--outputs=mask", "--series=1", "--channel=1"]) == 0
    found = [masks(mask.parent) for mask in Path("out").glob("*/mask.tif")]
    assert [np.mean(mask != TRUTH) < 0.01 for mask in found] == [True, True]


def test_a_background_is_fitted_to_the_chosen_frames():
    assert main(["fit", plate("a.tif"), "-o", "out", *CHOICE]) == 0
    np.testing.assert_allclose(read_image("out/plate.png"), SCENE, atol=4)


def test_a_background_is_fitted_past_bad_pictures():
    Path("in").mkdir()
    for index, frame in enumerate(FRAMES):
        write_image(f"in/{index}.png", frame)
    for index in (0, 2, 20):
        Path(f"in/{index}.png").write_bytes(b"")
    assert main(["fit", "in", "-o", "out"]) == 0
    np.testing.assert_allclose(read_image("out/plate.png"), SCENE, atol=4)


@pytest.mark.needs("torch")
def test_a_network_is_trained_on_the_chosen_frames():
    brief = "--steps=1", "--batch=1", "--scenes=0"
    assert main(["train", plate("a.tif"), "-o", "out", *brief, *CHOICE]) == 0
    assert record("out")["settings"]["channel"] == "GFP"
