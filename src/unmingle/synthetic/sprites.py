"""Things in a street, seen from above and facing right. A unit is about 7 cm."""

import numpy as np

from unmingle.synthetic.canvas import Canvas, Colour, tint

GLASS = (34, 44, 58)
RUBBER = (26, 26, 28)
SKIN = (214, 166, 132)


def car(paint: Colour) -> Canvas:
    canvas = Canvas(64, 32)
    canvas.rounded(40, 0, 3, 32, 1, tint(paint, 0.8))
    canvas.rounded(0, 2, 64, 28, 8, tint(paint, 0.78))
    canvas.rounded(1, 4, 62, 24, 7, paint)
    canvas.rounded(48, 10, 13, 12, 3, tint(paint, 1.08))
    canvas.rounded(9, 5, 38, 22, 6, GLASS)
    canvas.rounded(39, 8, 5, 9, 2, tint(GLASS, 1.9))
    canvas.rounded(16, 7, 21, 18, 3, tint(paint, 1.12))
    for side in (7, 25):
        canvas.box(26, side - 2, 1.5, 4, paint)
        canvas.oval(60, side, 1.5, 2.5, (250, 246, 224))
        canvas.oval(2.5, side, 1, 2.5, (170, 26, 26))
    return canvas


def bus(paint: Colour) -> Canvas:
    canvas = Canvas(136, 36)
    canvas.rounded(0, 0, 136, 36, 5, tint(paint, 0.82))
    canvas.rounded(122, 2, 12, 32, 4, GLASS)
    canvas.rounded(2, 2, 126, 32, 3, paint)
    for x, length in ((14, 30), (62, 14), (96, 20)):
        canvas.rounded(x + 1, 10, length, 18, 2, tint(paint, 0.7))
        canvas.rounded(x, 9, length, 18, 2, (228, 229, 226))
        for slat in range(x + 3, x + length - 2, 4):
            canvas.box(slat, 12, 1, 12, (170, 174, 178))
    return canvas


def walker(coat: Colour, hair: Colour) -> Canvas:
    canvas = Canvas(16, 16)
    canvas.oval(11.5, 6, 3, 1.5, (44, 48, 66))
    canvas.oval(4, 10, 3, 1.5, (44, 48, 66))
    canvas.oval(7.5, 7.5, 4, 7, coat)
    canvas.oval(9.5, 7.5, 2, 2, SKIN)
    canvas.oval(8, 7.5, 2.5, 2.5, hair)
    return canvas


def cyclist(jersey: Colour) -> Canvas:
    canvas = Canvas(30, 14)
    canvas.rounded(0, 5.5, 30, 3, 1, RUBBER)
    canvas.box(21, 1, 1.5, 12, RUBBER)
    for side in (2, 11.5):
        canvas.oval(18, side, 4, 1, SKIN)
    canvas.oval(13, 7, 6, 5.5, jersey)
    canvas.oval(17, 7, 3, 2.5, (240, 240, 236))
    return canvas


def dog(fur: Colour) -> Canvas:
    canvas = Canvas(16, 6)
    canvas.box(0, 2.5, 4, 1, fur)
    canvas.oval(7.5, 3, 4.5, 2.5, fur)
    canvas.oval(13, 3, 2.5, 2, tint(fur, 0.8))
    return canvas


def tree(rng: np.random.Generator, radius: int, leaves: Colour) -> Canvas:
    """Clumps of leaves, brighter towards the top of the crown and towards the sun."""
    middle = radius + 6
    canvas = Canvas(2 * middle, 2 * middle)
    canvas.oval(middle, middle, 0.85 * radius, 0.85 * radius, tint(leaves, 0.5))
    for outward in np.sqrt(np.linspace(1, 0, radius * radius // 2)):
        angle, size = rng.uniform(0, 2 * np.pi), rng.uniform(1, 3.5)
        x, y = outward * np.cos(angle), outward * np.sin(angle)
        light = 1.1 - 0.3 * outward**2 - 0.22 * (x + y) + rng.normal(0, 0.13)
        canvas.oval(middle + radius * x, middle + radius * y, size, size, tint(leaves, light))
    return canvas


def parasol(cloth: Colour) -> Canvas:
    canvas = Canvas(30, 30)
    canvas.oval(14.5, 14.5, 14, 14, cloth)
    down, across = np.indices(canvas.pixels.shape[:2]) - (len(canvas.pixels) - 2) / 2
    panel = np.floor(np.arctan2(down, across) / (np.pi / 4))
    light = 0.9 + 0.07 * (panel % 2) - 0.1 * np.cos(panel * np.pi / 4)
    canvas.pixels[..., :3] *= light[..., None]
    return canvas


def bench() -> Canvas:
    canvas = Canvas(26, 8)
    canvas.box(0, 0, 26, 8, (84, 58, 38))
    for y in (0, 3, 6):
        canvas.box(0, y, 26, 2, (158, 112, 70))
    return canvas
