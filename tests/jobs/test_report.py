from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

from unmingle.jobs.report.chart import POINTS, TimeChart
from unmingle.jobs.report.highlights import Highlights
from unmingle.jobs.report.page import Levels, thumbnail
from unmingle.jobs.text import clock, printable


def watch(areas, planned, shape=(10, 10)):
    highlights = Highlights(range(1000, 1000 + planned), Fraction(1))
    image = np.zeros(shape, np.uint8)
    for index, area in enumerate(areas, 1000):
        mask = (np.arange(image.size) < area).reshape(shape)
        highlights.watch(
            SimpleNamespace(
                cut=False,
                findings=(),
                index=index,
                time=index / 10,
                image=image,
                background=image,
                mask=mask,
            )
        )
    return highlights


def test_moments_are_the_peaks_of_separate_events():
    areas = np.zeros(320, int)
    areas[30:50] = 80
    areas[[39, 130, 200, 300]] = 90, 20, 5, 10
    highlights = watch(areas, 320)
    assert [moment.index for moment in highlights.moments()] == [1039, 1130, 1200, 1300]
    assert highlights.activity == pytest.approx(areas / 100)


def test_empty_frames_do_not_make_up_the_number_of_moments():
    assert [x.index for x in watch(9 * (np.arange(320) == 130), 320).moments()] == [1130]
    assert len(watch(np.zeros(320), 320).moments()) == 1


def test_a_clip_that_breaks_off_early_still_has_a_moment():
    assert [moment.index for moment in watch([1, 7, 2], 1000).moments()] == [1001]


def test_one_pixel_of_a_large_mask_survives_in_its_thumbnail():
    (moment,) = watch([1], 1, shape=(1080, 1920)).moments()
    assert moment.mask.shape == (270, 480)
    assert moment.mask.sum() == 1


def test_wide_pixels_give_a_wide_picture():
    assert thumbnail(np.zeros((100, 100), np.uint8), 480, Fraction(4, 3)).shape == (100, 133)


@pytest.mark.parametrize(("low", "high"), [(0, 4095), (30000, 30040), (-1e-9, 1e-9)])
def test_deep_footage_is_shown_from_black_to_white(low, high):
    image = np.array([[low, low + (high - low) / 5, high, np.nan]], np.float32)
    assert Levels.spanning([image]).show(image).tolist() == [[0, 51, 255, 0]]


def test_a_long_chart_is_bounded_and_keeps_a_one_frame_event():
    shares = np.zeros(90_001)
    shares[45_000] = 0.08
    chart = TimeChart(np.linspace(0, 3600, len(shares)), shares)
    assert len(chart.points.split()) == POINTS
    assert f"50.0,{chart.y(0.08)}" in chart.points.split()
    assert chart.share_ticks[:2] == [(100, "0%"), (75, "2%")]
    assert [label for _, label in chart.time_ticks][-3:] == ["40:00", "50:00", "1:00:00"]


def test_a_chart_of_one_still_frame_has_axes():
    chart = TimeChart(np.zeros(1), np.zeros(1))
    assert (chart.points, chart.time_ticks) == ("0.0,100.0", [(0, "0:00.0")])


def test_the_clock_carries_when_it_rounds():
    assert [clock(t) for t in (5.5, 59.999, 3725)] == ["0:05.50", "1:00.00", "1:02:05.00"]


def test_a_name_keeps_its_letters_and_loses_its_powers():
    assert printable("été 猫\x1b[2J\n\udcff\u202e") == r"été 猫\x1b[2J\n\xff\u202e"
