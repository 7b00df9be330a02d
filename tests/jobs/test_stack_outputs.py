"""A TIFF stack in gives stacks out, with the calibration that Fiji shows for the input."""

import struct
from pathlib import Path

import numpy as np
import pytest
import tifffile
from jobs.footage import FRAMES, SCENE, TRUTH, names
from media.films import film

from unmingle.cli import main
from unmingle.jobs.outputs.frames import RESIDUAL
from unmingle.media import open_clip, write_image
from unmingle.media.stack import imagej
from unmingle.media.video.joining import join_videos
from unmingle.media.video.writers import open_mask_writer, open_video_writer
from unmingle.video import Frame

pytestmark = pytest.mark.usefixtures("workplace")

DEEP = FRAMES.astype(np.uint16) * 16
FEW = DEEP[:10, :8, :12]
JITTERED = [0, 2.1, 3.9, 6, 8, 10.1, 11.9, 14, 30, 32]
LAYOUT = {"ImageJ", "images", "frames", "hyperstack", "mode", "loop"}


def run(source, outputs, *options):
    return main(["video", source, "-o", "out", "--method=lowrank", "--outputs", outputs, *options])


def stated(path):
    """The pixel's width and height, the tag for their unit, and what ImageJ reads besides."""
    with tifffile.TiffFile(path) as tiff:
        page, keys = tiff.pages.first, tiff.imagej_metadata
        assert not tiff.is_bigtiff
        size = [round(1 / count, 6) for count in page.resolution]
        return *size, page.resolutionunit.name, {key: keys[key] for key in keys.keys() - LAYOUT}


def rewritten(source, open_writer=open_video_writer, **options):
    clip = open_clip(source, **options)
    with open_writer("part", clip) as writer:
        for picture in clip.read(range(len(clip.times))):
            image = picture.image > 0 if open_writer is open_mask_writer else picture.image
            writer.write(image, picture.time)
    join_videos([Path("part")], Path("again.tif"), clip.times)
    return "again.tif"


def test_every_stack_of_a_run_keeps_the_depth_the_pixel_size_and_the_interval():
    keys = {"unit": "micron", "finterval": 5, "tunit": "min"}
    frames = np.where(TRUTH, DEEP // 8, DEEP)  # Darker than the ground, so that S is negative.
    tifffile.imwrite(
        "a.tif", frames, imagej=True, resolution=(4, 4), metadata={"axes": "TYX"} | keys
    )
    assert run("a.tif", "mask,background,foreground,residual,clips", "--segment=15") == 0
    files = ["background.tif", "foreground.tif", "mask.tif", "residual.tif"]
    assert names("out") == sorted([*files, "clips", "run.json"])
    for file in *files, "clips/clips_000000.tif":
        assert stated(f"out/{file}") == (0.25, 0.25, "NONE", keys)
    background, foreground, mask, residual = (tifffile.imread(f"out/{file}") for file in files)
    assert (background.dtype, mask.dtype, residual.dtype) == (np.uint16, np.uint8, np.float32)
    assert np.mean(mask != 255 * TRUTH) < 0.01
    np.testing.assert_array_equal(foreground, np.where(mask, frames, 0), strict=True)
    np.testing.assert_array_equal(background + residual, frames)
    assert np.abs(residual - TRUTH * (frames - 16.0 * SCENE)).mean() < 25


def test_a_time_range_with_a_lost_frame_keeps_its_times():
    Path("in").mkdir()
    for index, frame in enumerate(DEEP):
        tifffile.imwrite(f"in/{index}.tif", frame, imagej=True, metadata={"finterval": 0.5})
    Path("in/20.tif").write_bytes(b"II*\0")
    assert run("in", "residual", "--start=5", "--end=15") == 3
    assert stated("out/residual.tif")[3]["Labels"] == [f"seconds={n / 2:g}" for n in range(10, 30)]
    assert np.flatnonzero(~tifffile.imread("out/residual.tif").any(axis=(1, 2))).tolist() == [10]


def test_the_residual_of_a_colour_video_is_a_composite():
    film(Path("a.mp4"), np.stack([FRAMES] * 3, axis=-1))
    assert run("a.mp4", "mask,residual") == 0
    assert names("out") == ["mask.mov", "residual.tif", "run.json"]
    assert stated("out/residual.tif") == (1, 1, "NONE", {"channels": 3, "finterval": 0.04})
    residual = tifffile.imread("out/residual.tif").mean(axis=1)
    assert np.mean((residual > 50) != TRUTH) < 0.01


def test_the_residual_of_signed_integers_does_not_wrap_around():
    image, ground = np.full((2, 2, 2), [[[30_000]], [[-30_000]]], np.int16)
    frame = Frame(0, 0, image, image > 0, rendered=ground)
    assert (RESIDUAL.images(open_clip(np.stack([image, ground])))(frame) == 60_000).all()


def ome(**keys):
    return {"ome": True, "metadata": {"axes": "TYX"} | keys}


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        ({}, (1, 1, "NONE", {})),
        (ome(), (1, 1, "NONE", {})),
        (ome(PhysicalSizeX=2, PhysicalSizeXUnit="pixel"), (1, 1, "NONE", {})),
        ({"resolution": (300, 300), "resolutionunit": "INCH"}, (0.003333, 0.003333, "INCH", {})),
        ({"resolution": (2e4, 1e4), "resolutionunit": 3}, (5e-5, 1e-4, "NONE", {"unit": "cm"})),
        (
            {"resolution": (2, 4), "resolutionunit": 5, "extratags": [(274, "H", 1, 6)]},
            (0.25, 0.5, "NONE", {"unit": "um"}),
        ),
        ({"imagej": True, "metadata": {"axes": "TYX", "fps": 7}}, (1, 1, "NONE", {"fps": 7})),
        (
            {"imagej": True, "metadata": {"axes": "ZYX", "unit": r"\u00B5m", "xorigin": 3}},
            (1, 1, "NONE", {"unit": r"\u00B5m", "xorigin": 3}),
        ),
        (
            ome(PhysicalSizeX=108, PhysicalSizeXUnit="nm", PhysicalSizeY=0.2),
            (0.108, 0.2, "NONE", {"unit": "um"}),
        ),
        (ome(TimeIncrement=250, TimeIncrementUnit="ms"), (1, 1, "NONE", {"finterval": 0.25})),
        (
            ome(Plane={"DeltaT": JITTERED}),
            (1, 1, "NONE", {"finterval": 2, "Labels": [f"seconds={x}" for x in JITTERED]}),
        ),
        (
            {"software": "SI.hRoiManager.scanFramePeriod = 0.03\nSI.hScan2D.logAverageFactor = 4"}
            | {"metadata": None},
            (1, 1, "NONE", {"finterval": 0.12}),
        ),
    ],
)
def test_a_stack_states_what_its_source_does_and_no_more(saved, expected):
    tifffile.imwrite("a.tif", FEW, **saved)
    assert stated(rewritten("a.tif")) == expected
    np.testing.assert_allclose(open_clip("again.tif").times, open_clip("a.tif").times)


def test_a_zeiss_stack_is_calibrated_by_its_own_tag():
    sizes = struct.pack("<10i", 0x0400494C, 120, 12, 8, 1, 1, len(FEW), 2, 0, 0)
    lengths = struct.pack("<6d", 2e-7, 4e-7, 1e-6, 0, 0, 0)
    info = sizes + lengths + struct.pack("<2H5Id", 3, 0, 0, 0, 0, 0, 0, 1.5)
    with tifffile.TiffWriter("a.lsm") as tiff:
        for frame in FEW:
            tiff.write(frame, metadata=None, extratags=[(34412, "B", len(info), info, True)])
            tiff.write(frame[::2, ::2], metadata=None, subfiletype=1)
    assert stated(rewritten("a.lsm")) == (0.2, 0.4, "NONE", {"unit": "um", "finterval": 1.5})


def test_a_rate_replaces_the_stated_times():
    tifffile.imwrite("a.tif", FEW, **ome(Plane={"DeltaT": JITTERED}))
    assert open_clip(rewritten("a.tif"), rate=4).times[-1] == 2.25
    assert stated(rewritten("a.tif", rate=4))[3] == {"finterval": 0.25}


def test_frames_without_times_are_given_no_interval():
    Path("in").mkdir()
    for index, frame in enumerate(FEW):
        write_image(f"in/{index}.png", frame)
    assert run("in", "residual") == 0
    assert stated("out/residual.tif") == (1, 1, "NONE", {})


def test_the_function_of_the_values_is_kept_for_the_values_alone():
    signed = {"cf": 0, "c0": -32768, "c1": 1, "vunit": "Gray Value"}
    tifffile.imwrite("a.tif", FEW, imagej=True, metadata={"axes": "TYX"} | signed)
    assert stated(rewritten("a.tif"))[3] == signed
    assert stated(rewritten("a.tif", open_mask_writer))[3] == {}


@pytest.mark.parametrize(
    ("dtype", "stored"), [("u1", "u1"), ("i1", "i2"), ("i4", "i4"), ("i8", "f4"), ("f8", "f4")]
)
def test_values_are_stored_in_a_type_that_imagej_reads(dtype, stored):
    frames = (FEW // 32 - 40).astype(dtype)
    tifffile.imwrite("a.tif", frames)
    found = tifffile.imread(rewritten("a.tif"))
    np.testing.assert_array_equal(found, frames.astype(stored), strict=True)


@pytest.mark.parametrize("colours", [(), (3,)])
def test_a_stack_too_large_for_its_offsets_lists_only_its_first_plane(colours, monkeypatch):
    monkeypatch.setattr(imagej, "CLASSIC_SIZE", 1000)
    frames = np.random.default_rng(0).random((10, 7, 9, *colours), np.float32)
    tifffile.imwrite("a.tif", frames, photometric="rgb" if colours else None)
    with tifffile.TiffFile(rewritten("a.tif")) as tiff:
        assert len(tiff.pages) == 1
        np.testing.assert_array_equal(
            tiff.asarray(), np.moveaxis(frames, -1, 1) if colours else frames
        )
