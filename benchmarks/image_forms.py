"""Generated pictures whose own detail looks like impulse noise, with and without real impulses.

Each function yields a name, the true picture and the picture to restore.
"""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

Forms = Iterator[tuple[str, np.ndarray, np.ndarray]]

SIDE = 256
# The dtype, the saturation level, the sky's level and the gain, in counts for each electron.
SENSORS = {
    "8-bit": ("u1", 255, 20, 0.2),
    "12-bit": ("u2", 4095, 200, 1),
    "16-bit": ("u2", 65535, 1000, 4),
    "float": ("f4", 1, 0.01, 2e-5),
}
FONTS = None, "DejaVuSans", "DejaVuSansMono", "DejaVuSerif", "STIXGeneral"
WORDS = "it is a fair jig, in mid-air; mix six: i.e. fit 3.14 or (2,718) quills! Why? Zinc."


def _sky(random, sensor: str, width: float, count: int, *, colour=False, slope=0.0):
    """Stars of this width at half height, some saturated, under shot noise. Also gives its σ."""
    dtype, top, level, gain = SENSORS[sensor]
    y, x = np.mgrid[:SIDE, :SIDE]
    light = np.dstack(
        [level * (1 + slope * x / SIDE * (1 + np.sin(y / 60)))] * (3 if colour else 1)
    )
    faintest = 4 * np.sqrt(level * gain)
    for row, column in random.uniform(0, SIDE, (count, 2)):
        near = np.s_[
            max(int(row) - 9, 0) : int(row) + 10, max(int(column) - 9, 0) : int(column) + 10
        ]
        spot = 0.5 ** (((y[near] - row) ** 2 + (x[near] - column) ** 2) / (width / 2) ** 2)
        peak = faintest * (2 * top / faintest) ** random.random()
        light[near] += peak * spot[..., None] * random.uniform(0.6, 1, light.shape[2])
    frame = (random.poisson(light / gain) * gain).clip(0, top).squeeze()
    return frame.astype(dtype), np.sqrt(light * gain).squeeze()


def star_fields(random) -> Forms:
    for sensor, width, colour in product(SENSORS, (1.0, 1.4, 2.2, 3.5), (False, True)):
        sky, _ = _sky(random, sensor, width, 200, colour=colour, slope=random.choice([0, 1]))
        yield f"{sensor}, stars {width} wide, colour {colour}", sky, sky
    for mean in 0.02, 0.3, 3:
        spots = cv2.GaussianBlur(900.0 * (random.random((SIDE, SIDE)) < 0.002), (0, 0), 0.9)
        photons = random.poisson(mean + spots)
        counted = (37 * photons).astype("u2")
        multiplied = random.normal(500 + random.gamma(photons, 30), 8).astype("u2")
        yield f"fluorescence, {mean} photons", counted, counted
        yield f"fluorescence, {mean} multiplied photons", multiplied, multiplied


def defects(random) -> Forms:
    """Hot pixels from 12 σ up, and dead ones, among stars or beside a saturated lamp."""
    for sensor, width, share in product(SENSORS, (0, 1.4, 2.2, 3.5), (1e-4, 3e-3)):
        colour, slope = random.random() < 0.3, random.choice([0, 2])
        sky, sigma = _sky(random, sensor, width, 150 * bool(width), colour=colour, slope=slope)
        top = SENSORS[sensor][1]
        if not width:
            sky[100:106, 100:106] = top
        hot = random.random(sky.shape) < share
        frame = (sky + hot * sigma * 12 * 30 ** random.random(sky.shape)).clip(0, top)
        frame[random.random(sky.shape) < share / 3 * random.integers(2)] = 0
        yield f"{sensor}, stars {width} wide, {share} hot", sky, frame.astype(sky.dtype)


def dithers(photographs: dict[str, np.ndarray]) -> Forms:
    bayer = np.zeros((1, 1))
    for _ in range(3):
        bayer = np.block([[4 * bayer, 4 * bayer + 2], [4 * bayer + 3, 4 * bayer + 1]])
    ramp = np.tile(np.linspace(0, 255, SIDE).astype("u1"), (SIDE, 1))
    plain = {"ramp": ramp, "pale": np.full_like(ramp, 250), "pale ramp": 235 + ramp // 13}
    for name, photograph in (photographs | plain).items():
        picture = Image.fromarray(photograph[:384, :384]).convert("RGB")
        grey = np.asarray(picture.convert("L"))
        y, x = np.indices(grey.shape)
        ordered = (bayer[y % 8, x % 8] + 0.5) / 64
        screen = 0.5 + 0.25 * (np.cos((x + y) * 0.74) + np.cos((x - y) * 0.74))
        forms = {
            "diffused": picture.convert("1").convert("L"),
            "ordered": np.uint8(255) * (grey / 255 > ordered),
            "ordered, four levels": 85 * (grey / 85 + ordered).astype("u1"),
            "halftone": np.uint8(255) * (grey / 255 > screen),
            "diffused in colour": Image.merge(
                "RGB", [c.convert("1").convert("L") for c in picture.split()]
            ),
            "web palette": picture.convert("P").convert("RGB"),
            "16 colours": picture.quantize(palette=picture.quantize(16)).convert("RGB"),
            "256 colours": picture.quantize(palette=picture.quantize(256)).convert("RGB"),
        }
        for form, image in forms.items():
            yield f"{name}, {form}", np.asarray(image), np.asarray(image)


def _page(random, font: str | None, size: int, *, smooth: bool, prose: bool) -> np.ndarray:
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    face = (
        ImageFont.truetype(folder / f"{font}.ttf", size) if font else ImageFont.load_default(size)
    )
    page = Image.new("L", (420, 300), 255)
    draw = ImageDraw.Draw(page)
    draw.fontmode = "L" if smooth else "1"
    for top in range(4, 290 - size, size + 4):
        numbers = "  ".join(f"{value:.2f}" for value in random.uniform(0, 999, 12))
        draw.text(
            (6, top), " ".join(random.choice(WORDS.split(), 24)) if prose else numbers, 0, face
        )
    return np.asarray(page)


def _drawing(random, *, smooth: bool) -> np.ndarray:
    """Thin lines and circles, and dotted rules."""
    sheet, kind = np.full((300, 420), 255, np.uint8), cv2.LINE_AA if smooth else cv2.LINE_8
    for a, b, c, d in random.integers(300, size=(12, 4)).tolist():
        cv2.line(sheet, (a, b), (c + 120, d), 0, 1, kind)
        cv2.circle(sheet, (c, a), d // 6, 0, 1, kind)
    sheet[40::70, ::3] = sheet[::4, 50::110] = 0
    return sheet


def _sheets(random) -> Iterator[tuple[str, np.ndarray]]:
    for font, size in product(FONTS, (10, 13, 20)):
        prose = random.random() < 0.4
        name = f"{font or 'Aileron'} {size} {'prose' if prose else 'table'}"
        crisp, smooth = (_page(random, font, size, smooth=s, prose=prose) for s in (False, True))
        yield f"{name}, two levels", crisp if random.random() < 0.7 else 255 - crisp
        match random.integers(3):
            case 0:
                yield f"{name}, screenshot", smooth
            case 1:
                paper, ink = np.array([30, 34, 40]), np.array([220, 200, 120])
                yield (
                    f"{name}, dark screenshot",
                    (ink + smooth[..., None] / 255 * (paper - ink)).astype("u1"),
                )
            case 2:
                yield f"{name}, scan", random.normal(40 + 0.74 * crisp, 3).astype("u1")
    yield "drawing, two levels", _drawing(random, smooth=False)
    yield "drawing, smooth", _drawing(random, smooth=True)


def pages(random) -> Forms:
    for name, sheet in _sheets(random):
        yield name, sheet, sheet


def speckled_pages(random) -> Forms:
    for name, sheet in _sheets(random):
        share, kind = random.choice([0.001, 0.003, 0.02, 0.06]), random.integers(3)
        shape = (*sheet.shape[:2], 1)[: sheet.ndim]
        ink = sheet.min() if np.median(sheet) > 127 else sheet.max()
        specks = [ink, 255 * random.integers(2, size=shape), random.integers(256, size=shape)][kind]
        noisy = np.where(random.random(shape) < share, specks, sheet).astype("u1")
        yield (
            f"{name}, {share} {('specks', 'salt and pepper', 'random values')[kind]}",
            sheet,
            noisy,
        )


def glints(random, photographs: dict[str, np.ndarray]) -> Forms:
    """Photographs with clipped highlights, with glitter, and at night with small lights."""
    for name, photograph in photographs.items():
        linear = (np.atleast_3d(photograph[:384, :384]) / 255) ** 2.2
        shape = linear.shape[:2]
        points = (random.random(shape) < 0.003) * 30 ** random.random(shape)
        lights = cv2.GaussianBlur(points, (0, 0), random.uniform(0.42, 0.7))[..., None]
        forms = {
            "clipped": 3 * linear - 0.03,
            "glitter": linear + lights / 3,
            "night": linear / 30 + lights / 5,
        }
        for form, light in forms.items():
            image = random.normal(255 * light.clip(0) ** (1 / 2.2), 1.5).clip(0, 255).astype("u1")
            yield f"{name}, {form}", image.squeeze(), image.squeeze()
