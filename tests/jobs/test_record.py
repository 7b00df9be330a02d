"""``run.json`` keeps its keys, and a record that the first release wrote still opens."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from jobs.footage import COUNT, TRUTH, names, record

from unmingle import InputError
from unmingle.cli import main
from unmingle.jobs.commands.score import score_run
from unmingle.jobs.commands.video import VideoRecord
from unmingle.jobs.record import RunRecord
from unmingle.jobs.truth import write_truth
from unmingle.media import write_image

pytestmark = pytest.mark.usefixtures("workplace")

RELEASED = Path(__file__).with_name("released_run.json")
"""Of ``unmingle video clip.tif -o out --outputs mask-png,plate``, as commit 63dbb6e wrote it."""

COMMON = {"program", "version", "format", "command", "input", "settings"}
COMMON |= {"outputs", "timings", "warnings"}


def test_a_released_result_is_scored_and_replaced_whole():
    Path("out/mask").mkdir(parents=True)
    shutil.copy(RELEASED, "out/run.json")
    for index, mask in enumerate(TRUTH):
        write_image(f"out/mask/mask_{index:06}.png", mask)
    write_truth(Path("truth.npz"), TRUTH.view(np.uint8))
    result = score_run(Path("out"), Path("truth.npz"))
    assert (result.scored_frames, result.score.f_measure) == (COUNT, 1)
    assert main(["video", "clip.tif", "-o", "out", "--outputs=objects", "--force"]) == 0
    assert names("out") == ["objects.csv", "run.json"]


def test_a_video_run_writes_the_released_keys_and_reads_them_back():
    assert main(["video", "clip.tif", "-o", "out", "--outputs=plate"]) == 0
    written, released = record("out"), json.loads(RELEASED.read_bytes())
    assert written.keys() == released.keys() | {"lost"}
    assert written["input"] == released["input"]
    VideoRecord.read(Path("out/run.json")).write(Path("again.json"))
    assert Path("again.json").read_bytes() == Path("out/run.json").read_bytes()


def test_a_fit_writes_only_the_common_keys_and_cannot_be_scored():
    assert main(["fit", "clip.tif", "-o", "out"]) == 0
    assert record("out").keys() == COMMON
    with pytest.raises(InputError, match="is not the record of a video run"):
        score_run(Path("out"), Path("truth.npz"))


@pytest.mark.parametrize("change", [{"format": 2}, {"outputs": "mask/"}, {"fingerprint": {}}])
def test_a_record_of_another_shape_is_refused(change):
    Path("run.json").write_text(json.dumps(json.loads(RELEASED.read_bytes()) | change))
    with pytest.raises(InputError, match="is not a record that this version"):
        RunRecord.read(Path("run.json"))
