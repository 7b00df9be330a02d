import json
import re
import signal
import sys
import warnings
from base64 import b64decode
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import tifffile

from unmingle import UnmingleWarning, separate_video
from unmingle.cli import main
from unmingle.jobs.report.highlights import Highlights
from unmingle.media import open_clip, read_image, write_image

COUNT = 40
SCENE = np.random.default_rng(0).integers(60, 120, (48, 96), np.uint8)
TRUTH = np.zeros((COUNT, *SCENE.shape), np.uint8)
for index in range(COUNT):
    TRUTH[index, 16:32, 2 * index : 2 * index + 12] = 1
NOISE = np.random.default_rng(1).integers(4, size=TRUTH.shape, dtype=np.uint8)
FRAMES = np.where(TRUTH, 230, SCENE) + NOISE


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("clip.tif", FRAMES)


def separate(*options, source="clip.tif"):
    return main(["video", source, "-o", "out", *options])


def record():
    return json.loads(Path("out/run.json").read_bytes())


def written():
    return sorted(path.name for path in Path("out").iterdir())


def frames_of(stem):
    clip = open_clip(*Path("out").glob(f"{stem}.*"))
    return np.array([picture.image for picture in clip.read(range(len(clip.times)))])


def test_a_run_writes_every_output_and_each_holds_its_part(capsys):
    assert separate() == 0
    assert not capsys.readouterr().err
    stems = [Path(name).stem for name in written()]
    assert stems == [
        *(
            "background",
            "camera",
            "events",
            "foreground",
            "mask",
            "objects",
            "overlay",
            "plate",
            "report",
            "run",
        ),
        "tracks",
    ]
    assert sorted([*record()["outputs"], "run.json"]) == written()
    assert (record()["first_frame"], record()["frame_count"]) == (0, COUNT)
    assert np.mean((frames_of("mask") > 0) != TRUTH) < 0.01
    assert np.abs(read_image(Path("out/plate.png")) - SCENE.astype(int)).max() < 8
    assert frames_of("background")[TRUTH == 1].mean() == pytest.approx(91, abs=5)
    assert frames_of("foreground").mean() == pytest.approx(231 * TRUTH.mean(), rel=0.25)


@pytest.mark.parametrize("masks", ["mask", "mask-png"])
def test_a_time_range_is_scored_against_its_own_frames(masks, capsys):
    np.savez("truth.npz", frames=np.arange(COUNT), masks=TRUTH)
    assert separate("--rate=10", "--start=1", "--end=0:03.5", f"--outputs={masks}") == 0
    assert (record()["first_frame"], record()["frame_count"], len(written())) == (10, 25, 2)
    assert main(["score", "out", "truth.npz"]) == 0
    out, err = capsys.readouterr()
    assert float(out.split()[-1]) > 0.88
    assert "15 labelled frames lie outside the run" in err


def test_boxes_and_pictures_to_ignore_add_up():
    picture = np.zeros_like(SCENE)
    picture[:, 64:] = 255
    write_image(Path("ignore.png"), picture)
    assert separate("--ignore=0,0,32,48", "--ignore=ignore.png", "--outputs=mask") == 0
    assert np.flatnonzero(frames_of("mask").any(axis=(0, 1))).tolist() == list(range(32, 64))


def test_a_second_run_needs_force_and_then_leaves_nothing_of_the_first():
    assert separate("--outputs=mask-png,report") == 0
    assert separate("--outputs=plate") == 1
    assert separate("--outputs=plate", "--force") == 0
    assert written() == ["plate.png", "run.json"]


@pytest.mark.parametrize(("dtype", "gain"), [(np.uint16, 16), (np.float32, 1e-4)])
def test_deep_footage_keeps_its_depth_and_shows_in_the_report(dtype, gain):
    tifffile.imwrite("clip.tif", FRAMES.astype(dtype) * gain)
    assert separate() == 0
    assert read_image(*Path("out").glob("plate.*")).dtype == dtype
    plate = re.search(r'base64,([^"]+)', Path("out/report.html").read_text("utf-8"))[1]
    shown = cv2.imdecode(np.frombuffer(b64decode(plate), np.uint8), cv2.IMREAD_GRAYSCALE)
    assert shown.mean() == pytest.approx(255 * (91 - 60) / (233 - 60), abs=8)


def test_a_name_stays_text_and_the_report_refers_to_nothing_outside():
    name = "<img src=x>[bold]\x1b.tif"
    Path("clip.tif").rename(name)
    assert separate("--outputs=report", source=name) == 0
    page = Path("out/report.html").read_text("utf-8")
    assert r"<h1>&lt;img src=x&gt;[bold]\x1b.tif</h1>" in page
    targets = re.findall(r'(?:src|href)="(.{5})', page)
    assert (targets.count("data:"), targets.count("#mome"), len(targets)) == (19, 4, 23)


def test_bad_input_gets_one_inert_line_and_creates_nothing(capsys):
    assert separate(source="[red]" + "long " * 30 + "\x1b[2J\n\udcff.mp4") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "[red]" + "long " * 30 + r"\x1b[2J\n\xff.mp4" in line
    assert not Path("out").exists()


def test_a_truncated_input_gives_its_good_frames_and_its_own_exit_code(capsys):
    Path("frames").mkdir()
    for index, frame in enumerate(FRAMES):
        write_image(Path(f"frames/{index}.png"), frame)
    for damaged in (Path(f"frames/{index}.png") for index in range(30, len(FRAMES))):
        damaged.write_bytes(damaged.read_bytes()[:200])
    assert separate(source="frames") == 3
    assert "the outputs hold 30 frames" in capsys.readouterr().err
    assert (record()["complete"], record()["frame_count"]) == (False, 30)
    assert len(frames_of("mask")) == len(frames_of("foreground")) == 30
    assert "Incomplete" in Path("out/report.html").read_text("utf-8")


def test_a_warning_is_given_once_in_the_terminal_the_record_and_the_report(monkeypatch, capsys):
    watch = Highlights.watch

    def doubt(highlights, frame):
        warnings.warn("the camera moves", UnmingleWarning, stacklevel=1)
        watch(highlights, frame)

    monkeypatch.setattr(Highlights, "watch", doubt)
    assert separate("--outputs=report") == 0
    assert capsys.readouterr().err == "unmingle: warning: the camera moves\n"
    assert record()["warnings"] == ["the camera moves"]
    assert Path("out/report.html").read_text("utf-8").count("the camera moves") == 1


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_in_mid_run_leaves_the_earlier_result(number, code, monkeypatch):
    def interrupt(_, frame):
        if frame.index == 5:
            signal.raise_signal(number)

    assert separate("--outputs=plate") == 0
    monkeypatch.setattr(Highlights, "watch", interrupt)
    with pytest.raises(SystemExit) as ending:
        sys.exit(separate("--force"))
    assert ending.value.code == code
    assert written() == ["plate.png", "run.json"]


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ("96,0,5,5", "the box 96,0,5,5 covers nothing of a 96 × 48 frame"),
        ("small.png", "small.png: is 4 × 48 pixels, but the frames of clip.tif are 96 × 48"),
    ],
)
@pytest.mark.parametrize("beside", [[], ["--ignore=fits.png"]])
def test_a_region_that_does_not_fit_is_named(other, cause, beside, capsys):
    write_image(Path("fits.png"), SCENE)
    write_image(Path("small.png"), SCENE[:, :4].copy())
    assert separate(f"--ignore={other}", *beside) == 1
    assert cause in capsys.readouterr().err


def test_objects_and_episodes_of_activity_are_listed():
    frames = FRAMES.copy()
    frames[10:25] = SCENE + NOISE[10:25]
    tifffile.imwrite("clip.tif", frames)
    assert separate("--rate=10", "--outputs=objects,report") == 0
    table = np.genfromtxt("out/objects.csv", delimiter=",", names=True)
    assert table.dtype.names == (
        *("frame", "time", "x", "y", "width", "height", "centre_x", "centre_y", "area"),
    )
    assert table["frame"].tolist() == [*range(10), *range(25, COUNT)]
    assert table[12].tolist() == (27, 2.7, 54, 16, 12, 16, 59.5, 23.5, 192)
    assert [(one["start"], one["end"]) for one in record()["activity"]] == [(0, 0.9), (2.5, 3.9)]
    assert "25 to 39" in Path("out/report.html").read_text(encoding="utf-8")


def test_a_cut_is_noted():
    frames = FRAMES.copy()
    frames[22:] = np.where(TRUTH, 230, SCENE[::-1])[22:]
    tifffile.imwrite("clip.tif", frames)
    assert separate("--outputs=report") == 0
    assert record()["cuts"] == [{"frame": 22, "time": 0.88}]
    assert "Cut</b> at 0:00.88" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("dtype", "scale"), [(np.uint8, 1), (np.uint16, 257), (np.float32, 1)])
def test_the_cutout_is_stored_whole_with_its_transparency(dtype, scale):
    frames = (FRAMES[..., None] * np.array([1, 0.8, 0.5]) * scale).astype(dtype)
    tifffile.imwrite("clip.tif", frames, photometric="rgb")
    assert separate("--outputs=cutout") == 0
    if dtype == np.float32:
        stored = np.moveaxis(tifffile.imread("out/cutout.tif"), 1, -1)
    else:
        with av.open("out/cutout.mov") as file:
            form = "rgba" if dtype == np.uint8 else "rgba64be"
            stored = np.array([frame.to_ndarray(format=form) for frame in file.decode()])
    np.testing.assert_array_equal(stored, [frame.cutout for frame in separate_video(frames)])
    assert np.mean((stored[..., 3] > 0) != TRUTH) < 0.01


def test_a_fitted_background_is_applied_to_another_recording():
    tifffile.imwrite("parked.tif", FRAMES[[7] * 6], photometric="minisblack")
    assert main(["fit", "clip.tif", "-o", "arena"]) == 0
    assert separate("--background=arena/background.npz", source="parked.tif") == 0
    assert np.mean((frames_of("mask") > 0) != TRUTH[7]) < 0.01
    assert record()["settings"]["background"] == str(Path("arena/background.npz"))
    forced = ["video", "parked.tif", "-o", "arena", "--force", "--background=arena/background.npz"]
    fitted = Path("arena/background.npz").read_bytes()
    assert main(forced) == 0
    assert Path("arena/background.npz").read_bytes() == fitted
