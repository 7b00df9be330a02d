"""Arrays as clips: their channels, their named dimensions, and how little of them is read."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media.films import everything

from unmingle.errors import InputError
from unmingle.media import open_clip

STACK = np.random.default_rng(0).integers(0, 4096, (200, 6, 7), dtype=np.uint16)


class Lazy:
    """An array in chunks, which notes the frames that each access reads."""

    def __init__(self, chunk):
        self.shape, self.dtype, self.reads = STACK.shape, STACK.dtype, []
        self.chunks = (chunk, *STACK.shape[1:]) if chunk else None

    def __getitem__(self, key):
        self.reads.append(np.arange(len(STACK))[key[0]])
        return STACK[key]


@given(st.sampled_from([None, 1, 7, 100]), st.integers(0, 199), st.integers(1, 200))
def test_only_the_chunks_in_use_are_read_and_each_once(chunk, start, length):
    array, frames = Lazy(chunk), range(start, min(start + length, 200))
    clip = open_clip(array)
    assert not array.reads
    np.testing.assert_array_equal([p.image for p in clip.read(frames)], STACK[frames])
    touched = [n for read in array.reads for n in sorted(set(read // (chunk or 1)))]
    assert touched == sorted({index // (chunk or 1) for index in frames})


@pytest.mark.parametrize("chunk", [None, 1, 7, 200])
def test_samples_read_no_other_frames(chunk):
    array = Lazy(chunk)
    pictures = list(open_clip(array).sample(range(200), 4))
    np.testing.assert_array_equal([p.image for p in pictures], STACK[25::50])
    assert list(np.concatenate(array.reads)) == [25, 75, 125, 175]


@pytest.mark.needs("dask")
def test_dask_computes_only_the_frames_in_use():
    import dask.array

    source = Lazy(1)
    clip = open_clip(dask.array.from_array(source, (10, 6, 7), meta=STACK[:0]))
    np.testing.assert_array_equal([p.image for p in clip.read(range(20, 35))], STACK[20:35])
    assert set(np.concatenate(source.reads)) <= set(range(20, 40))


@pytest.mark.needs("zarr")
def test_zarr_is_read_by_the_names_of_its_dimensions():
    import zarr

    array = zarr.zeros((6, 7, 200), chunks=(6, 7, 16), dtype=STACK.dtype)
    array[:] = np.moveaxis(STACK, 0, 2)
    array.attrs["_ARRAY_DIMENSIONS"] = ["y", "x", "time"]
    clip = open_clip(array)
    np.testing.assert_array_equal(everything(clip), STACK)
    np.testing.assert_array_equal([p.image for p in clip.sample(range(200), 4)], STACK[25::50])


def test_the_last_axis_of_a_plain_array_may_hold_channels():
    stack = np.stack([STACK, STACK + 1], axis=-1)
    with pytest.raises(InputError, match="has 2 channels; channel="):
        open_clip(stack)
    np.testing.assert_array_equal(everything(open_clip(stack, channel=1)), STACK + 1)
    with pytest.raises(InputError, match="must have shape"):
        open_clip(np.moveaxis(stack, 3, 1), channel=1)


@pytest.mark.parametrize("option", ["channel", "series"])
def test_a_source_with_no_choice_has_only_number_0(option):
    assert open_clip(STACK, **{option: 0}).shape == (6, 7)
    with pytest.raises(InputError, match=f"has no {option} to choose"):
        open_clip(STACK, **{option: 1})


@pytest.fixture
def labelled():
    return pytest.importorskip("xarray").DataArray


@pytest.mark.parametrize("dims", [("y", "x", "time"), ("x", "y", "t"), ("a", "b", "frame")])
def test_time_is_found_by_name_and_a_frame_keeps_its_axes(labelled, dims):
    clip = open_clip(labelled(np.moveaxis(STACK, 0, 2), dims=dims))
    np.testing.assert_array_equal(everything(clip), STACK)


def test_named_channels_and_positions_must_be_chosen(labelled):
    stack = np.arange(2 * 3 * 4 * 6 * 7).reshape(2, 3, 4, 1, 6, 7)
    dims, names = ("position", "c", "time", "z", "y", "x"), ["DAPI", "GFP", "RFP"]
    array = labelled(stack, dims=dims, coords={"c": names})
    with pytest.raises(InputError, match=r"2 series and 3 channels.*'GFP'"):
        open_clip(array)
    clip = open_clip(array, series=1, channel="GFP")
    np.testing.assert_array_equal(everything(clip), stack[1, 1, :, 0])


@pytest.mark.parametrize("first", ["channel", "position"])
def test_a_named_axis_of_another_kind_is_not_time(labelled, first):
    with pytest.raises(InputError, match="along the dimensions time, y and x"):
        open_clip(labelled(STACK, dims=(first, "y", "x")))


@pytest.mark.parametrize(
    ("values", "attrs", "times"),
    [
        (np.datetime64("2024-01-01", "ns") + np.array([0, 1, 3], "m8[m]"), {}, [0, 60, 180]),
        ([500, 750, 1500], {"units": "ms"}, [0, 0.25, 1]),
        ([1.5, 2.0, 4.0], {}, [0, 0.5, 2.5]),
        ([0, 1, 2], {}, [0, 0.04, 0.08]),
    ],
)
def test_a_coordinate_gives_the_times(labelled, values, attrs, times):
    array = labelled(STACK[:3], dims=("time", "y", "x"), coords={"time": ("time", values, attrs)})
    np.testing.assert_allclose(open_clip(array).times, times)
