"""A video that is done in segments, and one that is stopped and taken up again."""

import os
import re
from fractions import Fraction
from itertools import accumulate
from operator import attrgetter
from pathlib import Path

import av
import numpy as np
import pytest
from jobs.footage import COUNT, FRAMES, SCENE, TRUTH, decoded, masks, names, record, stack
from media.films import film

import unmingle
from unmingle.cli import main
from unmingle.jobs.executors.workers import Worker, Workers
from unmingle.jobs.report.highlights import Highlights
from unmingle.media import write_image
from unmingle.video import plan, shots

pytestmark = pytest.mark.usefixtures("workplace")

EVERYTHING = (
    "--outputs=mask,mask-png,background,foreground,cutout,objects,plate,report,overlay,clips"
)


def separate(*options, source="clip.tif", out="out"):
    return main(["video", source, "-o", out, "--segment=13", *options])


def whole(*options, source="clip.tif"):
    return main(["video", source, "-o", "whole", *options])


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv420p10le"])
def test_wide_colour_reaches_every_output(pixels):
    def tag(stream):
        stream.codec_context.color_primaries, stream.codec_context.color_trc = 9, 18

    film(Path("hlg.mp4"), pixels=pixels, prepare=tag)
    assert separate("--outputs=background,cutout,plate", source="hlg.mp4") == 0
    for name in ("background.mp4", "cutout.mov"):
        with av.open(f"out/{name}") as container:
            frame = next(container.decode())
        assert (frame.color_primaries, frame.color_trc) == (9, 18)
    assert b"cICP\x09\x12" in Path("out/plate.png").read_bytes()


def pictures_in_report(out):
    return re.findall(r'src="([^"]+)', Path(out, "report.html").read_text("utf-8"))


@pytest.fixture
def watched(monkeypatch):
    """The frames that are separated. Ctrl-C comes once, at frame 30."""
    seen, watch = [], Highlights.watch

    def interrupt(highlights, frame):
        seen.append(frame.index)
        if seen.count(30) == 1 and frame.index == 30:
            raise KeyboardInterrupt
        watch(highlights, frame)

    monkeypatch.setattr(Highlights, "watch", interrupt)
    return seen


def test_segments_give_every_output_of_a_whole_run_at_the_times_of_the_input():
    ticks = list(accumulate([0, *[1, 1, 3, 25 * 3600, 2, 7] * 7]))[:COUNT]
    frames = FRAMES.copy()
    frames[22:] = np.where(TRUTH, 230, SCENE[::-1])[22:]

    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    film(Path("clip.mkv"), frames, ticks=ticks, prepare=widen, crf="10")
    options = EVERYTHING, "--start=0.04"
    assert separate(*options, source="clip.mkv") == whole(*options, source="clip.mkv") == 0
    assert (record("out")["segments"], record("whole")["segments"]) == (3, 1)
    assert names("out") == names("whole")
    for key in ("first_frame", "frame_count", "cuts", "activity", "warnings"):
        assert record("out")[key] == record("whole")[key]
    assert record("out")["cuts"][0]["frame"] == 22
    for name in ("objects.csv", "plate.png", *(f"mask/{name}" for name in names("whole/mask"))):
        assert Path("out", name).read_bytes() == Path("whole", name).read_bytes()
    assert pictures_in_report("out") == pictures_in_report("whole")
    assert decoded("out/overlay.mp4")[1] == [Fraction(tick - 1, 25) for tick in ticks[1:]]
    for name in ("mask.mov", "cutout.mov", "background.mp4", "foreground.mp4"):
        images, times = decoded(f"out/{name}")
        assert times == [Fraction(tick, 25) for tick in ticks[1:]]
        error = np.abs(images - decoded(f"whole/{name}")[0].astype(int))
        assert error.max() == 0 if name.endswith(".mov") else error.mean() < 2
        with av.open(f"out/{name}") as joined, av.open(f"whole/{name}") as single:
            traits = attrgetter(
                "sample_aspect_ratio",
                "duration",
                "codec_context.color_range",
                "codec_context.colorspace",
            )
            assert traits(joined.streams[0]) == traits(single.streams[0])


def test_deep_videos_and_stacks_are_joined_without_loss():
    Path("frames").mkdir()
    for index, frame in enumerate(FRAMES.astype(np.uint16) * 16):
        write_image(f"frames/{index}.png", frame)
    options = "--outputs=background,residual", "--rate=30"
    assert separate(*options, source="frames") == whole(*options, source="frames") == 0
    np.testing.assert_equal(decoded("out/background.mp4"), decoded("whole/background.mp4"))
    assert Path("out/residual.tif").read_bytes() == Path("whole/residual.tif").read_bytes()


@pytest.mark.parametrize("ahead", [False, True])
def test_segments_end_with_backgrounds_and_none_is_fitted_twice(ahead, monkeypatch):
    """Whether one process keeps them, or each task is on a new worker and they are fitted ahead."""
    monkeypatch.setattr(plan, "CHUNK", 40)
    monkeypatch.setattr(plan, "FADE", 4)
    if ahead:
        monkeypatch.setattr(Worker, "keep_open", lambda worker, key, opener: opener())
    monkeypatch.setattr(Workers, "elsewhere", ahead)
    fitted, fit = [], shots.fit_shot
    monkeypatch.setattr(shots, "fit_shot", lambda *a: fitted.append(a[1].frames) or fit(*a))
    frames = np.concatenate([FRAMES, FRAMES[:30], FRAMES[30:, ::-1]])
    assert whole("--outputs=mask", source=stack("long.tif", frames)) == 0
    assert record("whole")["segments"] == 2
    assert fitted == [range(44), range(36, 70), range(70, 80)]
    expected = [frame.mask for frame in unmingle.separate_video(frames)]
    np.testing.assert_array_equal(masks("whole"), expected)


@pytest.mark.parametrize("lost", [range(20, 21), range(25, 27), range(3), range(10, 30)])
def test_lost_frames_are_named_and_the_others_keep_their_numbers(lost, capsys):
    Path("frames").mkdir()
    for index, frame in enumerate(FRAMES):
        write_image(Path(f"frames/{index}.png"), frame)
    for index in lost:
        Path(f"frames/{index}.png").write_bytes(b"\x89PNG")
    assert separate("--outputs=mask,foreground", source="frames") == 3
    assert f"{lost[-1]}.png" in capsys.readouterr().err
    (loss,) = record("out")["lost"]
    assert (loss["first_frame"], loss["last_frame"]) == (lost[0], lost[-1])
    assert loss["files"] == [f"{index}.png" for index in lost]
    assert len(masks("out")) == len(decoded("out/foreground.mp4")[0]) == COUNT
    assert not masks("out")[lost].any()
    assert masks("out")[lost.stop :].any()
    assert whole("--outputs=mask", source="frames") == 3
    np.testing.assert_array_equal(masks("out"), masks("whole"))
    assert names("out") == ["foreground.mp4", "mask.mov", "run.json"]


def test_the_same_command_carries_on_from_the_finished_segments(watched, capsys):
    assert separate("--threads=1") == 130
    assert not [name for name in names("out") if not name.startswith(".")]
    assert not list(Path("out").rglob("mask.tif"))
    assert separate() == 0
    assert watched == [*range(31), *range(26, COUNT)]
    assert "Carried on from 26 frames" in capsys.readouterr().out
    assert whole() == 0
    assert names("out") == names("whole")
    assert pictures_in_report("out") == pictures_in_report("whole")
    np.testing.assert_array_equal(masks("out"), masks("whole"))
    for name in ("tracks.csv", "events.csv"):
        assert Path("out", name).read_bytes() == Path("whole", name).read_bytes()


def test_a_segment_that_has_lost_bytes_is_done_again(watched):
    assert separate("--outputs=mask", "--threads=1") == 130
    os.truncate(*Path("out").glob("*/0-12/*.tif"), 100)
    assert separate("--outputs=mask") == 0
    assert watched[31:] == [*range(13), *range(26, COUNT)]
    assert np.mean(masks("out") != TRUTH) < 0.01


@pytest.mark.parametrize(
    "change", ["another input", "other settings", "other settings in a file", "unmingle 0."]
)
def test_segments_of_another_run_are_never_mixed_in(change, watched, monkeypatch, capsys):
    options = ["--outputs=mask", "--ignore=ignore.png", "--threads=1"]
    write_image(Path("ignore.png"), np.zeros_like(SCENE))
    assert separate(*options) == 130
    if change == "another input":
        before = Path("clip.tif").stat()
        os.utime(stack("clip.tif", FRAMES[::-1]), ns=(before.st_atime_ns, before.st_mtime_ns))
    elif change == "other settings":
        options.append("--min-area=3")
    elif change == "other settings in a file":
        write_image(Path("ignore.png"), SCENE > 118)
    else:
        monkeypatch.setitem(vars(unmingle), "__version__", "99")
    assert separate(*options) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert f"an unfinished run with {change.removesuffix(' in a file')}" in line
    assert separate(*options, "--force") == 0
    assert "was discarded" in capsys.readouterr().err
    assert watched[31:] == list(range(COUNT))
    assert names("out") == ["mask.tif", "run.json"]
