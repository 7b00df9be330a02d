"""Small pictures with known truth, and impulse noise to put on them."""

import cv2
import numpy as np


def photograph(height=96, width=96, *, colour=False):
    """Shading, stripes, a disc with a sharp edge, and a little grain. No sample is 0 or 255."""
    y, x = np.mgrid[:height, :width]
    scene = 110 + 40 * np.sin(x / 17) * np.cos(y / 23)
    scene += 25 * np.sin(0.9 * x + 0.5 * y) * (y > 0.7 * height)
    scene += 60 * (np.hypot(x - width / 2, y - height / 3) < 20)
    scene = cv2.GaussianBlur(scene, (0, 0), 0.6)
    if colour:
        scene = np.dstack([scene, 0.8 * scene + 10 * np.sin(x / 9) + 10, 0.6 * scene + 30])
    return np.random.default_rng(0).normal(scene, 1).round().astype(np.uint8)


def page():
    """Rows of one-pixel strokes with a dot over each stem, a rule, and a wide empty margin."""
    sheet = np.full((160, 160), 255, np.uint8)
    for top in range(10, 70, 14):
        for left in range(10, 150, 10):
            sheet[top + 2 : top + 9, left] = sheet[top + 8, left : left + 5] = sheet[top, left] = 0
    sheet[80, 5:155] = 0
    return sheet


def salt_and_pepper(image, density, *, whole=False, top=255):
    random = np.random.default_rng(1)
    shape = (*image.shape[:2], 1) if whole else image.shape
    impulses = (top * random.integers(2, size=shape)).astype(image.dtype)
    return np.where(random.random(shape) < density, impulses, image)


def random_values(image, density, *, whole=False):
    random = np.random.default_rng(2)
    struck = random.random((*image.shape[:2], 1) if whole else image.shape) < density
    return np.where(struck, random.integers(256, size=image.shape, dtype=np.uint8), image)


def rms(image, truth):
    return np.sqrt(np.mean((image.astype(float) - truth) ** 2))


def sky(width, *, level=800.0, brightest=30_000):
    """A grid of stars this wide at half height, as expected photon counts, and their centres."""
    random = np.random.default_rng(3)
    y, x = np.mgrid[:128, :128]
    centres = 8 + 16 * np.argwhere(np.ones((8, 8))) + random.uniform(-2, 2, (64, 2))
    light = level * (1 + x / 128)
    for (row, column), peak in zip(centres, np.geomspace(level / 2, brightest, 64), strict=True):
        light = light + peak * 0.5 ** (((y - row) ** 2 + (x - column) ** 2) / (width / 2) ** 2)
    return light, tuple(centres.round().astype(int).T)


def table():
    """Rows of numbers in a 3 × 5 font, with decimal points of one pixel. Also gives the points."""
    digits = 0x7B6F, 0x2C97, 0x73E7, 0x73CF, 0x5BC9, 0x79CF, 0x79EF, 0x7249, 0x7BEF, 0x7BCF
    glyphs = (np.array(digits)[:, None] >> np.arange(14, -1, -1) & 1).reshape(10, 5, 3)
    random = np.random.default_rng(4)
    ink, points = np.zeros((2, 220, 220), bool)
    for top in range(4, 170, 9):
        for left in range(4, 200, 26):
            for x in 0, 4, 11, 15:
                ink[top : top + 5, left + x : left + x + 3] = random.choice(glyphs)
            points[top + 4, left + 8 + 1] = True
    return np.where(ink | points, 0, 255).astype(np.uint8), points
