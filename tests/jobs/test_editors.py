"""The outputs that go into a video editor: the cutout in its three forms, and the clips."""

from pathlib import Path

import av
import numpy as np
import PIL.Image
import pytest
import tifffile
from jobs.footage import COUNT, FRAMES, SCENE, TRUTH, decoded, names, record, stack
from media.films import film
from media.talkies import add_sound, heard

from unmingle import separate_video
from unmingle.cli import main

pytestmark = pytest.mark.usefixtures("workplace")

COLOURED = (FRAMES[..., None] * np.array([1, 0.7, 0.3])).astype(np.uint8)


def run(source, *options):
    return main(["video", source, "-o", "out", "--method=lowrank", *options])


@pytest.mark.parametrize("segment", [11, 100])
def test_cutouts_have_the_sound_and_the_colour_tags_of_their_frames(segment):
    def tag(stream):
        coder = stream.codec_context
        coder.color_primaries, coder.color_trc, coder.colorspace = 5, 13, 5

    add_sound(film(Path("silent.mp4"), COLOURED, prepare=tag), Path("a.ts"), start=100)
    options = "--outputs=cutout,cutout-prores", "--start=0.2", "--end=1.4", f"--segment={segment}"
    assert run("a.ts", *options) == 0
    for path in (Path("out/cutout.mov"), Path("out/cutout-prores.mov")):
        assert heard(path) == pytest.approx((0.2, 1.4), abs=0.001)
        assert [round(25 * time) for time in decoded(path)[1]] == list(range(5, 35))
        with av.open(path) as file:
            frame = next(file.decode(video=0))
        assert (frame.color_primaries, frame.color_trc, frame.colorspace) == (5, 13, 5)


@pytest.mark.parametrize(("dtype", "width"), [(np.uint8, 94), (np.uint16, 95)])
def test_prores_and_pictures_hold_the_cutout_of_the_library(dtype, width):
    scale = np.iinfo(dtype).max // 255
    frames = COLOURED[:, :29, :width].astype(dtype) * scale
    tifffile.imwrite("a.tif", frames, photometric="rgb")
    assert run("a.tif", "--outputs=cutout-prores,cutout-png", "--segment=15") == 0
    expected = (
        np.array([frame.cutout for frame in separate_video(frames, method="lowrank")]) / scale
    )
    with av.open("out/cutout-prores.mov") as file:
        assert file.streams[0].codec_context.codec_tag == "ap4h"
        error = np.abs([frame.to_ndarray(format="rgba") for frame in file.decode()] - expected)
    assert error[..., 3].max() <= 1.5
    assert error[expected[..., 3] == 255].mean() < 1.5
    assert names("out/cutout") == [f"cutout_{index:06}.png" for index in range(COUNT)]
    with PIL.Image.open("out/cutout/cutout_000020.png") as picture:
        np.testing.assert_allclose(picture, expected[20], atol=1)


def test_floats_are_refused_as_prores_and_numbered_as_tiff(capsys):
    stack("a.tif", FRAMES.astype(np.float32))
    assert run("a.tif", "--outputs=cutout-prores") == 1
    assert "ProRes cannot hold its float32 values" in capsys.readouterr().err
    assert run("a.tif", "--outputs=cutout-png") == 0
    assert (
        np.mean((tifffile.imread("out/cutout/cutout_000020.tif")[..., 3] > 0) != TRUTH[20]) < 0.02
    )
    assert run("a.tif", "--outputs=mask", "--force") == 0
    assert names("out") == ["mask.tif", "run.json"]


def test_a_clip_holds_none_of_the_damage_within_its_event():
    source = film(Path("a.mp4"), np.concatenate([FRAMES, FRAMES[::-1]]), x264="keyint=8:bframes=0")
    with av.open(source) as file:
        position = list(file.demux())[37].pos
    with source.open("r+b") as file:
        file.seek(position)
        file.write(b"\xff" * 8)
    assert run("a.mp4", "--outputs=clips") == 3
    (loss,), (name,) = record("out")["lost"], names("out/clips")
    kept = [n for n in range(2 * COUNT) if not loss["first_frame"] <= n <= loss["last_frame"]]
    assert [25 * time for time in decoded(f"out/clips/{name}")[1]] == kept


def test_each_event_is_a_clip_with_its_sound():
    quiet = np.broadcast_to(SCENE, (45, *SCENE.shape))
    frames = np.concatenate([quiet[:20], FRAMES, quiet, FRAMES[::-1], quiet[:9]])
    source = add_sound(film(Path("silent.mp4"), frames, crf="12"), Path("a.mp4"))
    assert run("a.mp4", "--outputs=clips") == 0
    assert names("out/clips") == ["clips_000020.mp4", "clips_000105.mp4"]
    for event, name in zip(record("out")["activity"], names("out/clips"), strict=True):
        first, path = event["first_frame"], Path("out/clips", name)
        np.testing.assert_array_equal(decoded(path)[0][:COUNT], decoded(source)[0][first:][:COUNT])
        assert heard(path)[0] == pytest.approx(event["start"], abs=0.001)

    Path("out/clips/notes.txt").touch()
    assert run(stack("still.tif", quiet), "--outputs=clips", "--force") == 0
    assert names("out/clips") == ["notes.txt"]
