"""Many inputs in one command."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from jobs.footage import FRAMES, TRUTH, masks, names, record, stack

from unmingle.cli import main
from unmingle.jobs.batch.inputs import folder_names
from unmingle.jobs.commands.image import ImageJob
from unmingle.media import read_image, write_image

pytestmark = pytest.mark.usefixtures("workplace")


def statuses(out="out"):
    inputs = json.loads(Path(out, "summary.json").read_bytes())["inputs"]
    return {entry["folder"]: entry["status"] for entry in inputs}


def pictures(*paths):
    """Each is flat, and as bright as its place in the list."""
    for level, path in enumerate(map(Path, paths), 1):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_image(path, np.full((16, 16), level, np.uint8))


def clean(*arguments, out="out"):
    return main(["image", *arguments, "-o", out, "--outputs=clean"])


def test_a_bad_video_stops_no_other_and_the_summary_and_the_exit_code_show_it(capsys):
    stack("in/2.TIF")
    stack("in/10.tif", FRAMES[::-1])
    for litter in ("1.mp4", "notes.txt", "._2.TIF"):
        Path("in", litter).write_text("no video")
    assert main(["video", "in", "-o", "out", "--outputs=mask"]) == 1
    assert list(statuses().items()) == [("1", "failed"), ("2", "done"), ("10", "done")]
    assert names("out") == ["10", "2", "summary.json"]
    assert np.mean(masks("out/10") != TRUTH[::-1]) < 0.01
    out, err = capsys.readouterr()
    assert "2 done, 1 failed" in out
    assert err == f"unmingle: error: {Path('in/1.mp4')}: is not a video in a known format\n"


def test_a_folder_of_frames_is_one_clip_and_a_mixture_is_an_error(capsys):
    pictures("mixed/1.png", "mixed/2.png", "frames/1.png", "frames/2.png")
    stack("mixed/0.tif")
    assert main(["video", "mixed", "-o", "out"]) == 1
    assert "0.tif is a clip, not a frame" in capsys.readouterr().err
    assert main(["video", "mixed", "frames", "-o", "out", "--outputs=plate"]) == 1
    assert statuses() == {"mixed": "failed", "frames": "done"}


def test_a_song_that_breaks_off_gives_the_batch_its_own_exit_code():
    Path("in").mkdir()
    for name in ("in/a.wav", "in/b.wav"):
        soundfile.write(name, np.zeros(800), 8000)
    Path("in/b.wav").write_bytes(Path("in/b.wav").read_bytes()[:-400])
    for first in ("done", "skipped"):
        assert main(["audio", "in", "-o", "out", "--outputs=voice"]) == 3
        assert statuses() == {"a": first, "b": "incomplete"}


def test_inputs_of_the_same_name_do_not_collide_and_one_named_twice_is_done_once():
    inputs = "one/a.png", "two/a.png", "one/b.png", "one/b.bmp", "one/c.png", "one/C.png"
    pictures(*inputs)
    assert clean("one", "two", "one/../two/a.png") == 0
    assert {"one_a", "two_a", "b_png", "b_bmp"} < set(statuses())
    assert len({name.casefold() for name in statuses()}) == 6
    for folder in (Path("out", name) for name in statuses()):
        source = Path(record(folder)["input"]["path"]).as_posix()
        assert read_image(folder / "clean.png").max() == 1 + inputs.index(source)


def test_no_name_leads_out_of_the_folder_or_onto_the_summary_or_an_input():
    inputs = ["...mp4", "summary.json.mp4", "é" * 125 + ".mp4", "walk.mp4", "out/walk/in.mp4"]
    folders = folder_names(list(map(Path, inputs)), Path("out"))
    assert list(folders.values()) == ["input", "summary_json_mp4", "é" * 100, "walk_mp4", "in"]


def test_a_rerun_does_only_what_is_missing_and_replaces_nothing_without_force(capsys):
    pictures("in/a.png", "in/b.png", "in/c.png")
    assert clean("in") == 0
    shutil.rmtree("out/b")
    pictures("in/c.png")
    assert clean("in") == 1
    assert statuses() == {"a": "skipped", "b": "done", "c": "failed"}
    assert "made with another input; use --force" in capsys.readouterr().err
    assert read_image("out/c/clean.png").max() == 3
    assert clean("in", "--force") == 0
    assert set(statuses().values()) == {"done"}


def test_a_forced_batch_that_was_stopped_carries_on(monkeypatch):
    def interrupt(job, run):
        if run.source.stem == "b":
            monkeypatch.setattr(ImageJob, "perform", perform)
            raise KeyboardInterrupt
        return perform(job, run)

    perform = ImageJob.perform
    monkeypatch.setattr(ImageJob, "perform", interrupt)
    pictures("in/a.png", "in/b.png")
    assert clean("in", "--force") == 130
    assert statuses() == {"a": "done", "b": "waiting"}
    assert clean("in", "--force") == 0
    assert statuses() == {"a": "skipped", "b": "done"}


@pytest.mark.parametrize("out", ["in", "in/out", "in/deep/out"])
@pytest.mark.parametrize("pattern", ["in", "in/*", "in/**/*.png"])
def test_results_inside_the_input_folder_are_not_read_back(out, pattern):
    pictures("in/a.png", "in/b.png")
    for status in ("done", "skipped"):
        assert clean(*map(str, Path().glob(pattern)), out=out) == 0
        assert statuses(out) == {"a": status, "b": status}


def test_names_stay_text_and_a_summary_of_the_users_own_is_kept(capsys):
    pictures("in/[red]\x1b\udcff.png")
    Path("out").mkdir()
    Path("out/summary.json").write_text("[]")
    assert clean("in") == 1
    assert Path("out/summary.json").read_text() == "[]"
    assert clean("in", "--force") == 0
    assert r"[red]\x1b\xff.png" in capsys.readouterr().out


@pytest.mark.parametrize("command", ["video", "audio", "image"])
def test_an_empty_folder_is_one_line(command, capsys):
    Path("in").mkdir()
    assert main([command, "in", "-o", "out"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "in: the folder holds no" in line
    assert not Path("out").exists()


def passed_over():
    return json.loads(Path("out/summary.json").read_bytes())["passed_over"]


@pytest.mark.parametrize(
    ("command", "taken", "left"),
    [
        ("video", "dav 265 M2T m2v mod 3g2 f4v wtv ivf", "srt txt wav"),
        ("audio", "dav m2t eac3 dts weba tta m4r sph", "265 h264 cue"),
    ],
)
def test_a_batch_takes_what_recorders_write_and_names_the_rest(command, taken, left, capsys):
    Path("in").mkdir()
    for suffix in f"{taken} {left}".split():
        Path(f"in/{suffix}.{suffix}").touch()
    main([command, "in", "-o", "out"])
    assert set(statuses()) == set(taken.split())
    others = sorted(str(Path(f"in/{suffix}.{suffix}")) for suffix in left.split())
    assert passed_over() == others
    assert f"Passed over {', '.join(others)}.\n" in capsys.readouterr().out


def test_the_thumbnails_of_videos_are_passed_over():
    pictures("in/a.png")
    for name in "ab":
        Path(f"in/{name}.mp4").touch()
    main(["video", "in", "-o", "out"])
    assert (set(statuses()), passed_over()) == ({"a", "b"}, [str(Path("in/a.png"))])


def test_subfolders_are_named_but_not_hidden_files_results_or_other_inputs(capsys):
    pictures("in/a.png", "in/.b.png", "in/deeper/c.png", "in/given/d.png")
    for _ in range(2):
        assert clean("in", "in/given", out="in/out") == 0
        summary = json.loads(Path("in/out/summary.json").read_bytes())
        assert summary["passed_over"] == [str(Path("in/deeper"))]


def test_the_line_of_what_was_passed_over_stays_short(capsys):
    pictures("in/a.png")
    assert clean("in") == 0
    assert "Passed over" not in capsys.readouterr().out
    for number in range(30):
        Path(f"in/{number}.xmp").touch()
    assert clean("in") == 0
    assert len(passed_over()) == 30
    assert " and 25 more.\n" in capsys.readouterr().out
