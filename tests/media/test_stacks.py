"""TIFF stacks: their times, their axes and their damage."""

import numpy as np
import PIL.Image
import pytest
import tifffile
from media.films import everything

from unmingle.errors import InputError, TruncatedInputError, UnmingleWarning
from unmingle.media import open_clip

KINDS = {"ome": {"ome": True}, "imagej": {"imagej": True}, "shaped": {"photometric": "minisblack"}}


def noise(*lengths):
    return np.random.default_rng(0).integers(1, 4096, (*lengths, 20, 30), dtype=np.uint16)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


def save(path, array, axes, kind="ome", **metadata):
    tifffile.imwrite(path, array, metadata={"axes": axes, **metadata}, **KINDS[kind])
    return path


def survivors(clip):
    """The frames that can be read, by their numbers, and the numbers that are said to be lost."""
    pictures = []
    with pytest.raises(TruncatedInputError) as error:
        pictures.extend(clip.read(range(len(clip.times))))
    lost = [n for loss in error.value.lost for n in range(loss.first_frame, loss.last_frame + 1)]
    return {picture.index: picture.image for picture in pictures}, lost


def zero(path, start, count):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(count))


@pytest.mark.parametrize(
    ("unit", "seconds"), [(None, 2), ("ms", 0.002), ("µs", 2e-6), ("min", 120), ("h", 7200)]
)
def test_the_increment_of_ome_spaces_the_frames(path, unit, seconds):
    stated = {"TimeIncrementUnit": unit} if unit else {}
    save(path, noise(5), "TYX", TimeIncrement=2, **stated)
    np.testing.assert_allclose(open_clip(path).times, seconds * np.arange(5))
    assert open_clip(path, rate=10).times[1] == 0.1


def test_each_channel_has_the_times_of_its_own_planes(path):
    planes = {"DeltaT": [100, 150, 300, 400, 900, 950], "DeltaTUnit": ["ms"] * 6}
    save(path, noise(3, 2), "TCYX", TimeIncrement=7, Plane=planes)
    np.testing.assert_allclose(open_clip(path, channel=0).times, [0, 0.2, 0.8])
    np.testing.assert_allclose(open_clip(path, channel=1).times, [0, 0.25, 0.8])


def test_planes_whose_times_stand_still_give_way_to_the_increment(path):
    save(path, noise(3), "TYX", TimeIncrement=7, Plane={"DeltaT": [0, 0, 0]})
    assert list(open_clip(path).times) == [0, 7, 14]


def imagej(path, unit):
    text = b"ImageJ=1.54f\nimages=5\nframes=5\nfinterval=2\ntunit=" + unit + b"\n"
    tifffile.imwrite(path, noise(5), description=text, metadata=None)
    return path


@pytest.mark.parametrize(
    ("unit", "seconds"),
    [
        (b"hours", 7200),
        (b"Hour", 7200),
        (b"min", 120),
        (b"days", 172_800),
        (b"msec", 0.002),
        (rb"\u00B5s", 2e-6),
        ("µs".encode(), 2e-6),
        ("µs".encode("latin-1"), 2e-6),
    ],
)
def test_the_unit_of_imagej_is_read_as_people_type_it(path, unit, seconds):
    assert open_clip(imagej(path, unit)).times[1] == pytest.approx(seconds)


def test_an_unknown_unit_is_not_taken_for_seconds(path):
    with pytest.warns(UnmingleWarning, match="'cycles' is not a known unit"):
        assert open_clip(imagej(path, b"cycles")).times[1] == 1 / 25


@pytest.mark.parametrize("kind", KINDS)
def test_a_channel_must_be_chosen(path, kind):
    stack = noise(5, 2)
    save(path, stack, "TCYX", kind)
    with pytest.raises(InputError, match=r"2 channels.* channel= or --channel chooses one of 0, 1"):
        open_clip(path)
    with pytest.raises(InputError, match="has no channel 2"):
        open_clip(path, channel=2)
    np.testing.assert_array_equal(everything(open_clip(path, channel=1)), stack[:, 1])


def test_a_channel_is_found_by_its_name_in_any_order_of_axes(path):
    stack = noise(2, 5)
    save(path, stack, "CTYX", Channel={"Name": ["GFP", "561"]})
    np.testing.assert_array_equal(everything(open_clip(path, channel="gfp")), stack[0])
    np.testing.assert_array_equal(everything(open_clip(path, channel=561)), stack[1])


@pytest.mark.parametrize("kind", KINDS)
def test_the_channels_of_one_moment_are_not_frames(path, kind):
    with pytest.raises(InputError, match="5 channels of only one frame"):
        open_clip(save(path, noise(5), "CYX", kind))


def test_many_channels_are_not_frames_if_they_have_names(path):
    save(path, noise(12), "CYX", Channel={"Name": list("abcdefghijkl")})
    with pytest.raises(InputError, match="12 channels"):
        open_clip(path)


@pytest.mark.parametrize("kind", KINDS)
def test_slices_stand_for_time_only_where_there_is_none(path, kind):
    assert len(open_clip(save(path, noise(5), "ZYX", kind)).times) == 5
    with pytest.raises(InputError, match=r"hyperstack \(5 T × 2 Z\)"):
        open_clip(save(path, noise(5, 2), "TZYX", kind))


@pytest.mark.parametrize("planes", ["contig", "separate"])
@pytest.mark.parametrize("count", [2, 4, 5])
def test_no_sample_of_a_pixel_is_dropped(path, count, planes):
    stack = noise(6, count)
    stored = np.moveaxis(stack, 1, 3) if planes == "contig" else stack
    tifffile.imwrite(path, stored, photometric="minisblack", planarconfig=planes)
    with pytest.raises(InputError, match=f"has {count} channels"):
        open_clip(path)
    np.testing.assert_array_equal(everything(open_clip(path, channel=count - 1)), stack[:, -1])


def test_four_planes_that_tifffile_calls_rgba_are_channels(path):
    stack = noise(6, 4)
    tifffile.imwrite(path, stack, photometric="rgb", planarconfig="separate")
    np.testing.assert_array_equal(everything(open_clip(path, channel=3)), stack[:, 3])


def test_a_colour_stack_drops_its_alpha_and_offers_its_colours(path):
    stack = np.moveaxis(noise(6, 4), 1, 3)
    tifffile.imwrite(path, stack, photometric="rgb")
    np.testing.assert_array_equal(everything(open_clip(path)), stack[..., :3])
    np.testing.assert_array_equal(everything(open_clip(path, channel="green")), stack[..., 1])


def test_a_position_must_be_chosen_and_has_its_own_times(path):
    stack = noise(3, 5, 2)
    with tifffile.TiffWriter(path, ome=True) as tiff:
        for number, name in enumerate(["A1", "A2", "B1"]):
            metadata = {"axes": "TCYX", "Name": name, "TimeIncrement": number + 1}
            tiff.write(stack[number], metadata=metadata)
    with pytest.raises(InputError, match=r"3 series and 2 channels.*--series.*'B1'.*--channel"):
        open_clip(path)
    clip = open_clip(path, series="B1", channel=1)
    np.testing.assert_array_equal(everything(clip), stack[2, :, 1])
    assert clip.times[1] == 3


def test_an_axis_of_positions_is_not_time(path):
    stack = noise(2, 5)
    save(path, stack, "PTYX", "shaped")
    with pytest.raises(InputError, match="has 2 series"):
        open_clip(path)
    np.testing.assert_array_equal(everything(open_clip(path, series=1)), stack[1])


@pytest.mark.parametrize(("ome", "blocks"), [(False, (2, 6)), (True, (12,))])
def test_unnamed_pieces_are_joined_with_a_warning(path, ome, blocks):
    stack = noise(*blocks)
    with tifffile.TiffWriter(path, ome=ome) as tiff:
        for block in stack:
            tiff.write(block)
    with pytest.warns(UnmingleWarning, match="joined in time; series="):
        clip = open_clip(path)
    np.testing.assert_array_equal(everything(clip), stack.reshape(12, 20, 30))


def ome_set(folder, stack, names):
    """A file for each time point, each with the metadata of all."""
    links = "".join(
        f'<TiffData FirstT="{t}" PlaneCount="2"><UUID FileName="{name}">urn:uuid:{t}</UUID>'
        "</TiffData>"
        for t, name in enumerate(names)
    )
    for t, name in enumerate(names):
        xml = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{t}"><Image ID="Image:0"><Pixels DimensionOrder="XYCZT" Type="uint16" '
            f'SizeX="30" SizeY="20" SizeC="2" SizeZ="1" SizeT="{len(names)}" TimeIncrement="3">'
            f"{links}</Pixels></Image></OME>"
        )
        tifffile.imwrite(folder / name, stack[t], description=xml, metadata=None)


@pytest.mark.parametrize("opened", [".", "b.ome.tif"])
def test_an_ome_set_is_one_recording(tmp_path, opened):
    stack = noise(3, 2)
    ome_set(tmp_path, stack, ["c.ome.tif", "b.ome.tif", "a.ome.tif"])
    clip = open_clip(tmp_path / opened, channel=1)
    np.testing.assert_array_equal(everything(clip), stack[:, 1])
    assert list(clip.times) == [0, 3, 6]


def test_an_ome_set_loses_the_frames_of_a_missing_file(tmp_path):
    ome_set(tmp_path, noise(3, 2), ["a.ome.tif", "b.ome.tif", "c.ome.tif"])
    (tmp_path / "b.ome.tif").unlink()
    images, lost = survivors(open_clip(tmp_path, channel=0))
    assert (list(images), lost) == ([0, 2], [1])


def test_an_ome_set_stays_within_its_folder(tmp_path):
    (tmp_path / "set").mkdir()
    ome_set(tmp_path / "set", noise(2, 2), ["a.ome.tif", "../b.ome.tif"])
    with pytest.raises(InputError, match="not a file in its folder"):
        open_clip(tmp_path / "set/a.ome.tif", channel=0)


@pytest.mark.parametrize("place", ["tags", "samples"])
@pytest.mark.parametrize("writer", ["pillow", "shaped", "ome"])
def test_a_damaged_page_loses_one_frame_and_the_rest_keep_their_numbers(path, writer, place):
    stack = noise(12)
    if writer == "pillow":
        first, *rest = map(PIL.Image.fromarray, stack)
        first.save(path, save_all=True, append_images=rest, compression="tiff_adobe_deflate")
    else:
        tifffile.imwrite(path, stack, compression="zlib", metadata={"axes": "TYX"}, **KINDS[writer])
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages[5]
        start = page.offset if place == "tags" else page.dataoffsets[0]
    zero(path, start, 100)
    images, lost = survivors(open_clip(path))
    assert lost == [5]
    np.testing.assert_array_equal(list(images.values()), np.delete(stack, 5, axis=0))


@pytest.mark.parametrize("kind", ["imagej", "shaped"])
@pytest.mark.parametrize("damage", ["cut", "zeros"])
def test_a_stack_that_lost_its_end_keeps_its_channels_apart(path, kind, damage):
    stack = noise(10, 2)
    data = save(path, stack, "TCYX", kind).read_bytes()
    kept = data[: len(data) // 2]
    path.write_bytes(kept.ljust(len(data), b"\0") if damage == "zeros" else kept)
    images, lost = survivors(open_clip(path, channel=1))
    np.testing.assert_array_equal(list(images.values()), stack[:5, 1])
    assert lost == [5, 6, 7, 8, 9]


def test_an_ome_stack_cut_among_its_tags_keeps_every_frame_and_warns(path):
    stack = noise(12)
    with tifffile.TiffFile(save(path, stack, "TYX")) as tiff:
        end = tiff.pages[5].offset
    path.write_bytes(path.read_bytes()[:end])
    with pytest.warns(UnmingleWarning, match="description is lost"):
        clip = open_clip(path)
    np.testing.assert_array_equal(everything(clip), stack)
