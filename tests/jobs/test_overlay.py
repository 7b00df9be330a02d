"""``overlay.mp4``, read back by PyAV alone."""

import re
from base64 import b64decode
from fractions import Fraction
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import PIL.Image
import pytest
from jobs.footage import COUNT, FRAMES, SCENE, TRUTH, decoded, record
from media.films import film, plain_decode

from unmingle.cli import main
from unmingle.jobs.outputs import feeding, overlay
from unmingle.jobs.overlay.drawing import TrackLayer, View
from unmingle.jobs.report.colours import track_colour
from unmingle.jobs.report.display import Display
from unmingle.media import open_clip, write_image
from unmingle.media.clip import Colour
from unmingle.media.video.preview import played_times, preview_size
from unmingle.video.regions import Regions

pytestmark = pytest.mark.usefixtures("workplace")

SCALE = 4  # By which the small footage is enlarged.
GREEN, MAGENTA = (0, 255, 64), (255, 0, 255)


def run(*options, source="clip.tif", out="out"):
    return main(["video", source, "-o", out, "--method=lowrank", "--outputs=overlay", *options])


def points(image, colour):
    """The (x, y) in the footage at which the grey picture has been given this colour."""
    tint, wanted = image - image.mean(axis=2, keepdims=True), colour - np.mean(colour)
    strength = tint @ wanted / np.linalg.norm(wanted)
    found = (strength > 60) & (strength > 0.97 * np.linalg.norm(tint, axis=2))
    return (np.argwhere(found)[:, ::-1] + 0.5) / SCALE - 0.5


def test_outlines_trails_and_regions_are_where_they_belong():
    assert run("--region=10,6,80,34") == 0
    image = plain_decode(Path("out/overlay.mp4"))[28]
    assert image.shape == (SCALE * 48, SCALE * 96, 3)
    for colour, corners in ((GREEN, [[56, 16], [67, 29]]), (MAGENTA, [[10, 6], [89, 39]])):
        found = points(image, colour)
        np.testing.assert_allclose([found.min(axis=0), found.max(axis=0)], corners, atol=1.2)
    x, y = points(image, track_colour(1)).T
    assert (x[y > 17].min(), x[y > 17].max()) == pytest.approx((12, 61.5), abs=4)  # The trail.
    assert (x[y < 16].min(), y.min()) == pytest.approx((56, 12.5), abs=1.5)  # The number.


@pytest.mark.parametrize(
    ("counts", "numbered"),
    [([20], True), ([300], False), ([300, 20], False), ([300] + [20] * 50, True)],
)
def test_numbers_are_left_out_where_they_would_hide_the_picture_and_do_not_blink(counts, numbered):
    layer, image = TrackLayer(View((240, 320)), Regions()), np.zeros((360, 320), np.uint8)
    places = np.random.default_rng(0).integers(20, 220, (300, 2)).tolist()
    for count in counts:
        layer.follow(
            SimpleNamespace(track=n, x=x, y=y, centre_x=x, centre_y=y)
            for n, (x, y) in enumerate(places[:count])
        )
    layer.draw(image)
    assert (np.count_nonzero(image[:240]) > 100 * count) == numbered
    assert image[:240].astype(bool).mean() < 0.15


def test_outputs_are_the_same_on_threads_of_their_own(monkeypatch):
    options = "--outputs=overlay,mask,foreground,background,objects,tracks", "--threads=2"
    assert run(*options) == 0
    monkeypatch.setattr(feeding, "WORTH_THREADS", 0)
    assert run(*options, out="threaded") == 0
    plain, threaded = (
        {path.name: path.read_bytes() for path in Path(out).iterdir() if path.name != "run.json"}
        for out in ("out", "threaded")
    )
    assert len(plain) == 6
    assert plain == threaded


def test_segments_give_the_same_trails_and_a_stop_loses_none_that_was_drawn(monkeypatch):
    drawn, draw = [], overlay._draw_tracks

    def interrupt(part, frames, *rest):
        drawn.append(frames.start)
        if drawn == [0, 13, 26]:
            raise KeyboardInterrupt
        draw(part, frames, *rest)

    monkeypatch.setattr(overlay, "_draw_tracks", interrupt)
    assert (run("--segment=13"), run("--segment=13"), run(out="whole")) == (130, 0, 0)
    assert drawn == [0, 13, 26, 26, 39, 0]
    assert record("out")["resumed_frames"] == COUNT
    parts, whole = (plain_decode(Path(out, "overlay.mp4")) for out in ("out", "whole"))
    for one, other in zip(parts[13:], whole[13:], strict=True):
        ends = (points(image, track_colour(1)).min(axis=0) for image in (one, other))
        np.testing.assert_allclose(*ends, atol=1)


def test_browsers_can_play_it_and_it_keeps_the_pace_of_the_input():
    def turn(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        stream.set_display_rotation(90)

    frames = np.concatenate([FRAMES, np.broadcast_to(SCENE, (90, *SCENE.shape))])[:, 1:, 1:]
    ticks = np.cumsum([0, *np.resize([1, 1, 3, 2], len(frames) - 1)]).tolist()
    film(Path("a.mp4"), frames, pixels="yuv444p", ticks=ticks, prepare=turn)
    assert run("--start=0.2", "--segment=63", source="a.mp4") == 0
    assert decoded("out/overlay.mp4")[1] == [Fraction(tick - 5, 25) for tick in ticks[3:]]
    with av.open("out/overlay.mp4") as file:
        coder = file.streams[0].codec_context
        assert (coder.name, coder.pix_fmt, coder.sample_aspect_ratio) == ("h264", "yuv420p", 1)
        assert coder.height / coder.width == pytest.approx(95 * 4 / 3 / 47, rel=0.01)
        keys = np.flatnonzero([packet.is_keyframe for packet in file.demux()])
    assert np.diff([*keys, len(frames) - 3]).max() <= 50
    content = Path("out/overlay.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")


def test_a_lost_frame_is_black_and_the_others_keep_their_places():
    Path("frames").mkdir()
    for index, frame in enumerate(FRAMES):
        write_image(Path(f"frames/{index}.png"), frame)
    Path("frames/20.png").write_bytes(b"\x89PNG")
    assert run(source="frames") == 3
    images = plain_decode(Path("out/overlay.mp4"))
    assert [index for index, image in enumerate(images) if np.median(image) < 20] == [20]
    assert points(images[30], GREEN)[:, 0].min() == pytest.approx(60, abs=1)


@pytest.mark.parametrize(("dtype", "offset", "gain"), [("u2", 30_000, 1), ("f4", -1e-6, 1e-9)])
def test_deep_frames_are_stretched_whatever_their_defects(dtype, offset, gain):
    frames = (offset + gain * FRAMES.astype(float)).astype(dtype)
    frames[:, 40:, :20] = 0 if dtype == "u2" else 1e36
    shown = Display.of(open_clip(frames)).show(frames[20], (96, 48))
    assert shown[TRUTH[20]].min() > 240
    assert 30 < np.median(shown) < 60  # 90 on a scale from 60 to 233.


@pytest.mark.parametrize(("transfer", "paper", "grey"), [(16, 0.58, 0.38), (18, 0.75, 0.38)])
def test_hdr_is_shown_with_ordinary_contrast(transfer, paper, grey):
    """The codes are those of ITU-R BT.2408 for white paper and for a grey card."""
    image = (65535 * np.broadcast_to([[0], [grey], [paper], [1]], (2, 4, 3))).astype(np.uint16)
    shown = Display(None, Colour(9, transfer)).show(image, (4, 2))[0, :, 1]
    np.testing.assert_allclose(shown, [0, 105, 195, 255], atol=6)


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv420p10le"])
def test_the_report_shows_hdr_as_the_overlay_does(pixels):
    def tag(stream):
        coder = stream.codec_context
        coder.color_primaries, coder.color_trc, coder.colorspace = 9, 16, 9

    frames = (FRAMES[..., None] * np.array([1, 0.8, 0.6])).astype(np.uint8)
    film(Path("a.mp4"), frames, pixels=pixels, prepare=tag)
    assert run("--outputs=overlay,report", source="a.mp4") == 0
    shown = np.median(plain_decode(Path("out/overlay.mp4"))[20], axis=(0, 1))
    page = Path("out/report.html").read_text("utf-8")
    stills = re.findall(r'base64,([^"]+)" alt="(?:The empty scene|Input|Background)', page)
    assert len(stills) > 2
    for still in stills:
        with PIL.Image.open(BytesIO(b64decode(still))) as picture:
            np.testing.assert_allclose(np.median(picture, axis=(0, 1)), shown, atol=5)


def test_a_large_frame_is_averaged_down():
    stripes = np.tile(np.uint8([0, 0, 0, 200]), (2160, 960))
    np.testing.assert_allclose(Display().show(stripes, (960, 540)), 50, atol=1)


@pytest.mark.parametrize(
    ("shape", "aspect", "size"),
    [
        ((1080, 1920), 1, (960, 540)),
        ((1920, 1080), 1, (540, 960)),
        ((1080, 1440), Fraction(4, 3), (960, 540)),
        ((481, 641), 1, (640, 480)),
        ((240, 320), 1, (320, 240)),
        ((3, 5), 1, (320, 192)),
        ((1, 4000), 1, (960, 2)),
    ],
)
def test_the_size_is_even_bounded_and_legible(shape, aspect, size):
    assert preview_size(shape, Fraction(aspect)) == size


@pytest.mark.parametrize(
    ("step", "played"), [(1, 1), (1 / 240, 1 / 240), (60, 0.1), (1e-3, 1 / 30)]
)
def test_only_a_pace_that_cannot_be_watched_is_changed(step, played):
    assert played_times(7 + step * np.arange(5)) == pytest.approx(played * np.arange(5))
