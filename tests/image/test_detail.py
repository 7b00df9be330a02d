"""Fine detail that looks like impulses is kept, and the impulses among it are still found."""

import cv2
import numpy as np
import PIL.Image
import pytest
from image.pictures import photograph, random_values, rms, salt_and_pepper, sky, table

from unmingle import denoise_image
from unmingle.image import counting, tiles


def photons(light):
    return np.random.default_rng(0).poisson(light)


def scatter(shape, share):
    return np.random.default_rng(5).random(shape) < share


@pytest.mark.parametrize("width", [1.1, 1.5, 2.5])
@pytest.mark.parametrize("form", ["16-bit", "saturated", "colour", "float"])
def test_a_star_field_is_untouched(width, form):
    light, _ = sky(width)
    image = {
        "16-bit": lambda: photons(light).astype(np.uint16),
        "saturated": lambda: (photons(light) / 40).clip(0, 255).astype(np.uint8),
        "colour": lambda: (
            (photons(light[..., None] * [1, 0.8, 0.5]) / 120).clip(0, 255).astype("u1")
        ),
        "float": lambda: photons(light) * 1e-9,
    }[form]()
    result = denoise_image(image)
    assert result.kind == "none"
    assert np.array_equal(result.clean, image)


@pytest.mark.parametrize("width", [1.3, 2.2])
def test_hot_pixels_among_stars_go_and_the_stars_stay(width):
    light, centres = sky(width)
    truth, hot = photons(light), scatter(light.shape, 0.004) & (light < 1600)
    hot[centres] = False
    result = denoise_image((truth + 900 * hot).astype(np.uint16))
    assert result.kind == "hot pixels"
    assert result.mask[hot].mean() > 0.93
    assert not result.mask[~hot].any()
    assert np.median(np.abs(result.clean - light)[hot]) < 30  # Less than the shot noise.


@pytest.mark.parametrize("noise", [salt_and_pepper, random_values])
def test_sharp_stars_keep_their_cores_under_dense_noise(noise):
    light, centres = sky(1.4, brightest=12_000)
    truth = (photons(light) / 40).clip(0, 255).astype(np.uint8)
    noisy = noise(truth, 0.04)
    result = denoise_image(noisy)
    assert result.mask[centres][(noisy == truth)[centres]].mean() < 0.25
    assert result.mask[np.abs(noisy - truth.astype(int)) > 40].mean() > 0.95


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
@pytest.mark.parametrize(("change", "kind"), [(300, "hot pixels"), (-300, "dead pixels")])
def test_a_saturated_lamp_hides_no_defect(dtype, change, kind):
    truth = np.random.default_rng(0).normal(1000, 10, (96, 96))
    truth[40:46, 40:46] = 65535
    struck = scatter(truth.shape, 0.003)
    struck[36:50, 36:50] = False
    result = denoise_image((truth + change * struck).astype(dtype))
    assert result.kind == kind
    assert np.array_equal(result.mask, struck)
    assert np.abs(result.clean[struck] - 1000.0).max() < 25


def test_a_fill_value_spoils_no_other_repair():
    frame = np.random.default_rng(0).normal(0, 1e-9, (48, 48))
    frame[10, 10], frame[30, 20] = -1e30, 1e-7
    assert np.abs(denoise_image(frame).clean).max() < 5e-9


def test_a_raw_mosaic_keeps_its_pattern_where_hot_pixels_were():
    light = np.tile([[500, 1500], [1500, 800]], (48, 48))
    hot = scatter(light.shape, 0.002)
    result = denoise_image((photons(light) + 2000 * hot).astype(np.uint16))
    assert np.array_equal(result.mask, hot)
    assert np.abs(result.clean - light)[hot].max() < 150


def test_single_photons_are_not_hot_pixels():
    counts = (37 * photons(np.full((128, 128), 0.03))).astype(np.uint16)
    assert denoise_image(counts).kind == "none"


def dithered(form):
    grey = cv2.resize(photograph(), (192, 192)) * np.linspace(0.1, 1.4, 192)
    grey = grey.clip(0, 255).astype(np.uint8)
    bayer = np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]]) + 0.5
    thresholds = np.tile(bayer / 16, (48, 48))
    colour = PIL.Image.fromarray(np.dstack([grey, grey.T, grey[::-1]]))
    return {
        "diffused": lambda: PIL.Image.fromarray(grey).convert("1").convert("L"),
        "pale": lambda: PIL.Image.new("L", (192, 192), 251).convert("1").convert("L"),
        "ordered": lambda: np.uint8(255) * (grey / 255 > thresholds),
        "four levels": lambda: 85 * (grey / 85 + thresholds).astype(np.uint8),
        "palette": lambda: colour.convert("P").convert("RGB"),
        "JPEG": lambda: cv2.imdecode(cv2.imencode(".jpg", np.asarray(dithered("diffused")))[1], 0),
        "grainy": lambda: photons(20 + 0.6 * np.asarray(dithered("diffused"))).astype(np.uint8),
    }[form]()


@pytest.mark.parametrize(
    "form", ["diffused", "pale", "ordered", "four levels", "palette", "JPEG", "grainy"]
)
def test_a_dither_is_untouched(form):
    image = np.asarray(dithered(form))
    assert np.array_equal(denoise_image(image).clean, image)


@pytest.mark.parametrize("form", ["two levels", "scan", "random values"])
def test_decimal_points_stay_where_specks_go(form):
    truth, points = table()
    specks = scatter(truth.shape, 0.004) & (truth > 0)
    noisy = np.where(specks, 0, truth)
    if form == "scan":
        noisy = np.random.default_rng(0).normal(40 + 0.7 * noisy, 3).astype(np.uint8)
    if form == "random values":
        noisy = np.where(specks, random_values(truth, 1) // 2, truth)
    clean = denoise_image(noisy).clean
    assert (clean[points] < 128).all()
    assert np.count_nonzero(clean[truth == 0] > 128) <= 3
    assert np.mean(clean[specks] > 128) > 0.7
    assert (clean[180:] > 128).all()


def soft_scan():
    """Thin curves that never repeat, as a lens and a sensor record them."""
    sheet = np.full((160, 160), 255, np.uint8)
    for x, y, radius in np.random.default_rng(6).integers(10, 150, (14, 3)).tolist():
        cv2.circle(sheet, (x, y), radius // 2, 0, 1, cv2.LINE_AA)
    light = cv2.GaussianBlur(40 + 0.7 * sheet, (0, 0), 0.7)
    return np.random.default_rng(0).normal(light, 3).astype(np.uint8)


@pytest.mark.parametrize("density", [0.01, 0.1])
def test_specks_on_the_strokes_of_a_soft_scan_go(density):
    truth = soft_scan()
    noisy = salt_and_pepper(truth, density)
    assert np.count_nonzero(denoise_image(noisy).corrupted != (noisy != truth)) <= 1


def test_sparse_random_values_go_from_ink_as_well_as_from_paper():
    truth = soft_scan()
    noisy = random_values(truth, 0.015)
    on_ink = noisy - truth.astype(int) > 70
    assert denoise_image(noisy).mask[on_ink].mean() > 0.6


def test_no_speck_on_a_coloured_drawing_is_left_in_some_channels_only():
    truth, random = np.full((160, 160, 3), 255, np.uint8), np.random.default_rng(6)
    for x, y, radius in random.integers(10, 150, (14, 3)).tolist():
        colour = random.choice([0, 90, 160], 3).tolist()
        cv2.circle(truth, (x, y), radius // 2, colour, 1, cv2.LINE_AA)
    specks = scatter(truth.shape[:2], 0.01) & (truth.min(axis=2) > 60)
    left = denoise_image(truth * ~specks[..., None]).clean[specks] == 0
    assert np.array_equal(left.any(axis=1), left.all(axis=1))


def test_a_few_random_colours_are_not_a_palette():
    truth = np.tile(np.repeat(np.uint8([[200, 30, 30], [250, 250, 250]]), 48, axis=0), (96, 1, 1))
    noisy = random_values(truth, 0.01, whole=True)
    assert rms(denoise_image(noisy).clean, truth) < rms(noisy, truth) / 10


def test_dense_noise_leaves_no_clumps_on_a_silhouette():
    truth = cv2.circle(np.full((128, 128), 255, np.uint8), (64, 64), 45, 0, -1)
    noisy = salt_and_pepper(truth, 0.3)
    assert rms(denoise_image(noisy).clean, truth) < rms(noisy, truth) / 4


def test_a_picture_of_two_levels_keeps_two_levels():
    assert set(np.unique(denoise_image(salt_and_pepper(table()[0], 0.03)).clean)) == {0, 255}


def test_a_channel_is_restored_with_the_detail_of_the_others():
    texture = np.random.default_rng(0).normal(0, 15, (64, 64, 1))
    truth = (texture + np.array([100, 120, 140])).astype(np.uint8)
    noisy = salt_and_pepper(truth, 0.2)
    partly = (noisy != truth) & (noisy == truth).any(axis=2, keepdims=True)
    assert rms(denoise_image(noisy).clean[partly], truth[partly]) < 3  # From neighbours alone, 15.


def test_noise_is_found_throughout_an_image_that_is_counted_in_part(monkeypatch):
    monkeypatch.setattr(tiles, "SIDE", 32)
    monkeypatch.setattr(counting, "COUNTED_TILES", 3)
    truth = photograph()
    noisy = salt_and_pepper(truth, 0.05)
    assert np.array_equal(denoise_image(noisy).corrupted, noisy != truth)


@pytest.mark.parametrize("tones", [(0, 255, 255), (0, 51, 255)])
@pytest.mark.parametrize("density", [0.01, 0.1])
def test_flat_shapes_lose_their_salt_and_pepper(tones, density):
    truth = np.tile(np.repeat(np.uint8(tones), 40), (120, 1))
    noisy = salt_and_pepper(truth, density)
    assert rms(denoise_image(noisy).clean, truth) < rms(noisy, truth) / 3


def crowded_sky():
    """So many stars that their wings overlap, in 8 bits with a display's gamma."""
    random, points = np.random.default_rng(7), np.zeros((192, 192))
    points.flat[random.choice(points.size, 800)] = 0.045 * random.random(800) ** -1.1
    light = 0.01 + cv2.GaussianBlur(points, (0, 0), 0.85)
    return random.normal(255 * light.clip(0, 1) ** (1 / 2.2), 1.5).clip(0, 255).astype(np.uint8)


def test_hot_pixels_on_the_wings_of_stars_go():
    truth = crowded_sky()
    assert denoise_image(truth).kind == "none"
    hot = scatter(truth.shape, 0.005) & (truth < 160)
    assert np.array_equal(denoise_image(np.where(hot, 230, truth)).mask, hot)


@pytest.mark.parametrize("extreme", [0, 255])
def test_faint_impulses_go_from_a_picture_that_is_nearly_as_dark_or_as_pale(extreme):
    distance = photograph(192, 192) // 8 - 3
    truth = 255 - distance if extreme else distance
    noisy = np.where(scatter(truth.shape, 0.005), np.uint8(extreme), truth)
    assert rms(denoise_image(noisy).clean, truth) < rms(noisy, truth) / 3


def test_specks_go_from_the_edges_of_a_small_barcode():
    modules = 255 * np.random.default_rng(8).integers(2, size=(29, 29), dtype=np.uint8)
    truth = np.pad(np.kron(modules, np.ones((3, 3), np.uint8)), 12, constant_values=255)
    noisy = np.where(scatter(truth.shape, 0.01), np.uint8(0), truth)
    assert np.sum(denoise_image(noisy).clean != truth) < np.sum(noisy != truth) / 10


def test_specks_beside_the_border_of_a_page_do_not_vouch_for_themselves():
    truth, _ = table()
    noisy = np.where(scatter(truth.shape, 0.004), np.uint8(0), truth)
    noisy[-2, 10::20] = 0
    assert np.mean(denoise_image(noisy).clean[-2, 10::20]) > 200


def test_random_values_go_from_a_soft_scan_without_harm_to_its_strokes():
    truth = soft_scan()
    noisy = random_values(truth, 0.01)
    assert rms(denoise_image(noisy).clean, truth) < rms(noisy, truth) / 11.5


def speckled(form):
    random, scene = np.random.default_rng(9), photograph(192, 192)
    intensity = scene * random.exponential(size=scene.shape)
    if form == "float":
        return 128 * random.exponential(size=scene.shape)
    picture = {
        "dim": 0.3 * intensity,
        "clipped": 0.7 * intensity,
        "decibels": 40 + 25 * np.log(intensity),
        "four looks": 0.7 * scene * random.gamma(4, 1 / 4, scene.shape),
    }[form]
    return picture.clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("form", ["dim", "clipped", "decibels", "four looks", "float"])
def test_speckle_is_untouched(form):
    image = speckled(form)
    assert np.array_equal(denoise_image(image).clean, image)


def test_salt_goes_from_speckle_and_its_grains_stay():
    truth = speckled("dim")
    salt = scatter(truth.shape, 0.02)
    mask = denoise_image(np.where(salt, np.uint8(255), truth)).mask
    assert mask[salt].mean() > 0.95
    assert mask[~salt].mean() < 0.003


def scatter_plot(form):
    random, sheet = np.random.default_rng(10), np.full((200, 260, 3), 255, np.uint8)
    cv2.rectangle(sheet, (30, 15), (245, 175), (0, 0, 0))
    sheet[185:190, 30:245] = table()[0][4:9, :215, None]
    sheet[20:170:30, 8:27] = 0
    if form == "even":
        y, x = random.integers((25, 42), (165, 233), (300, 2)).T
    else:
        y, x = random.normal((95, 140), (20, 30), (300, 2)).astype(int).T
    sheet[y, x] = (31, 119, 180) if form == "coloured" else 0
    return 255 - sheet if form == "dark" else sheet


@pytest.mark.parametrize("form", ["cluster", "even", "coloured", "dark"])
def test_a_scatter_plot_keeps_its_markers(form):
    plot = scatter_plot(form)
    assert np.array_equal(denoise_image(plot).clean, plot)


def test_specks_go_from_a_page_with_a_clean_border_around_it():
    truth, _ = table()
    specks = np.pad(scatter(truth.shape, 0.004) & (truth > 0), 60)
    noisy = np.pad(truth, 60, constant_values=255) * ~specks
    assert denoise_image(noisy).mask[specks].mean() > 0.7


def test_a_photograph_on_a_clean_page_loses_its_noise():
    truth = np.pad(table()[0], ((0, 120), (0, 0)), constant_values=255)
    truth[220:316, 60:156] = photograph()
    noisy = truth.copy()
    noisy[220:316, 60:156] = salt_and_pepper(photograph(), 0.02)
    assert denoise_image(noisy).mask[noisy != truth].mean() > 0.7
