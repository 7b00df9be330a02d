"""The colour that stands for a track, in the report and in the overlay."""

import colorsys

GOLDEN = 0.618034  # Turns of the hue from one track to the next, which keeps any few far apart.


def track_colour(track: int) -> tuple[int, int, int]:
    red, green, blue = colorsys.hsv_to_rgb((0.08 + GOLDEN * (track - 1)) % 1, 0.8, 1)
    return round(255 * red), round(255 * green), round(255 * blue)
