"""The empty street: a park above, a road with a crossing, and a square below."""

import numpy as np

from unmingle.synthetic import sprites
from unmingle.synthetic.canvas import Canvas, Colour, tint

WIDTH, HEIGHT = 640, 360
ROAD_TOP, ROAD_BOTTOM = 116, 252
ROAD_PAINT = (222, 222, 214)


def paint_ground(rng: np.random.Generator) -> Canvas:
    canvas = Canvas(WIDTH, HEIGHT)
    _park(canvas, rng)
    _pave(canvas, rng, range(76, ROAD_TOP, 10), (186, 182, 174))
    _pave(canvas, rng, range(ROAD_BOTTOM, 292, 10), (186, 182, 174))
    _pave(canvas, rng, range(292, HEIGHT, 7), (192, 164, 138))
    _road(canvas)
    for grain, strength in ((70, 0.025), (9, 0.015), (1, 0.03)):
        canvas.mottle(rng, grain, strength)
    _place_static_objects(canvas, rng)
    return canvas


def _park(canvas: Canvas, rng: np.random.Generator) -> None:
    canvas.box(0, 0, WIDTH, 76, (108, 144, 72))
    for grain in (30, 4, 1):
        canvas.mottle(rng, grain, 0.05)
    canvas.box(396, 0, 36, 76, (204, 188, 154))


def _pave(canvas: Canvas, rng: np.random.Generator, rows: range, stone: Colour) -> None:
    size = rows.step
    for row, y in enumerate(rows):
        canvas.box(0, y, WIDTH, size, tint(stone, 0.8))
        for x in range(-size * (row % 2), WIDTH, 2 * size):
            canvas.box(x, y + 0.5, 2 * size - 0.5, size - 0.5, tint(stone, rng.normal(1, 0.03)))


def _road(canvas: Canvas) -> None:
    canvas.box(0, ROAD_TOP, WIDTH, ROAD_BOTTOM - ROAD_TOP, (88, 90, 96))
    canvas.box(150, 178, 58, 26, (80, 82, 88))
    for x in range(6, WIDTH, 44):
        if not 350 < x < 450:
            canvas.box(x, 167, 24, 2, ROAD_PAINT)
    for y in range(ROAD_TOP + 6, ROAD_BOTTOM - 8, 17):
        canvas.box(388, y, 52, 9, ROAD_PAINT)
    for x in range(20, 350, 80):
        canvas.box(x, 219, 1.5, 33, ROAD_PAINT)
    canvas.box(20, 218, 321.5, 1.5, ROAD_PAINT)
    canvas.oval(540, 232, 6, 6, (58, 58, 60))
    canvas.oval(540, 232, 4.5, 4.5, (76, 72, 70))
    for tyre_track in (129, 149, 181, 201):
        for margin in range(4):
            canvas.window(0, tyre_track + margin, WIDTH, 9 - 2 * margin)[..., :3] *= 0.98
    canvas.box(0, ROAD_TOP, WIDTH, 2, (62, 63, 68))
    for kerb in (ROAD_TOP - 3, ROAD_BOTTOM):
        canvas.box(0, kerb, WIDTH, 3, (208, 206, 200))


def _place_static_objects(canvas: Canvas, rng: np.random.Generator) -> None:
    """Draw the objects that belong to the background, parked cars included."""
    canvas.place(sprites.car((188, 192, 198)), 60, 235, height=4)
    canvas.place(sprites.car((46, 104, 88)), 222, 235, height=4)
    for x in (200, 352, 476):
        canvas.place(sprites.bench(), x, 68, height=2)
    for x, y in ((470, 326), (514, 340), (556, 322), (602, 338)):
        canvas.place(sprites.parasol((244, 232, 208)), x, y, height=7)
    for x, y, radius, leaves in (
        (38, 30, 36, (70, 116, 52)),
        (122, 16, 28, (104, 136, 50)),
        (276, 26, 38, (62, 108, 56)),
        (528, 18, 30, (176, 128, 48)),
        (604, 32, 34, (72, 118, 54)),
        (52, 344, 30, (84, 126, 54)),
        (196, 350, 26, (70, 116, 52)),
    ):
        canvas.place(sprites.tree(rng, radius, leaves), x, y, height=11)
