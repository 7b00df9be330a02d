"""From sightings to a path: hidden stretches are filled, and the jitter of outlines is removed."""

import math

import numpy as np

from unmingle.cpu import compiled
from unmingle.video.tracking.observations import Records
from unmingle.video.tracking.sightings import in_order, joined

WIDTH = 0.1  # Seconds: the deviation of the Gaussian over which a path is averaged.
REACH = 3 * WIDTH
LEEWAY = 0.15  # Sizes by which smoothing may move a sighting, so that a dart is not cut short.
PLAY, LEAST_PLAY = 0.05, 0.5  # Sizes, and pixels, within which an object that rests may wobble.
STIR = 0.06  # Sizes by which an object has to shift to count as astir.


def fill_gaps(rows: Records, moments: Records, steps: range) -> Records:
    """Interpolate the frames in which a track is missing, for the gaps that begin in `steps`."""
    missing = np.diff(rows["step"]) - 1
    gaps = np.flatnonzero((missing > 0) & (np.diff(rows["track"]) == 0) & ~rows["lit"][1:])
    begins = rows["step"][gaps] + 1
    if not len(gaps := gaps[(steps.start <= begins) & (begins < steps.stop)]):
        return rows
    counts = missing[gaps]
    places = np.repeat(gaps, counts)
    new, after = rows.take(places), rows.take(places + 1)
    ahead = 1 + np.arange(len(new)) - np.repeat(np.cumsum(counts) - counts, counts)
    when = moments.take(new["step"] + ahead - moments["step"][0])
    share = (when["clock"] - new["clock"]) / (after["clock"] - new["clock"])
    for name in ("seen_x", "seen_y", "size", "x", "y", "width", "height"):
        new[name] += share * (after[name] - new[name])
    # It keeps its course over the scene, whatever the camera does meanwhile.
    jolt = when["shift"] - new["shift"] - share * (after["shift"] - new["shift"])
    for across, down in (("seen_x", "seen_y"), ("x", "y")):
        new[across] += jolt.real
        new[down] += jolt.imag
    for name in ("step", "frame", "time", "clock", "shift"):
        new[name] = when[name]
    new["area"] = new["glides"] = new["glide_x"] = new["glide_y"] = 0
    new["unsure"] = True
    return in_order(joined([rows, new]))


@compiled
def smooth(rows: Records, first: int, stop: int, pixel_aspect: float) -> None:
    """Set the centres, the distances and the stirs of the steps from `first` up to `stop`.

    The rows are ordered by track, and each goes on from the one before it, over the scene.
    """
    for n in range(len(rows)):
        row = rows[n]
        if not first <= row.step < stop:
            continue
        x, y = _local_line(rows, n)
        if n == 0 or rows[n - 1].track != row.track:
            row.centre_x, row.centre_y, row.stir_x, row.stir_y, row.stirs = x, y, x, y, True
            row.distance = 0
            continue
        # A garrote: no step within the play, and next to no lag behind what moves further.
        last, play = rows[n - 1], max(PLAY * row.size, LEAST_PLAY)
        slid = row.slide - last.slide
        across, down = x - last.centre_x - slid.real, y - last.centre_y - slid.imag
        share = 1 - play**2 / max(across**2 + down**2, play**2)
        row.centre_x = last.centre_x + slid.real + share * across
        row.centre_y = last.centre_y + slid.imag + share * down
        row.distance = last.distance + share * math.hypot(across * pixel_aspect, down)
        x, y = x - row.slide.real, y - row.slide.imag
        row.stirs = math.hypot(x - last.stir_x, y - last.stir_y) > max(STIR * row.size, 2 * play)
        row.stir_x, row.stir_y = (x, y) if row.stirs else (last.stir_x, last.stir_y)


@compiled
def _local_line(rows: Records, n: int) -> tuple[float, float]:
    """Local linear regression, which unlike a mean does not pull the ends of a path inwards."""
    row, low = rows[n], n
    while low and rows[low - 1].track == row.track and row.clock - rows[low - 1].clock < REACH:
        low -= 1
    total = lever = spread = x = y = xt = yt = 0.0
    for other in rows[low:]:
        t = other.clock - row.clock
        if other.track != row.track or t >= REACH:
            break
        weight = math.exp(-0.5 * (t / WIDTH) ** 2)
        slid = other.slide - row.slide
        across = weight * (other.seen_x - row.seen_x - slid.real)
        down = weight * (other.seen_y - row.seen_y - slid.imag)
        total, lever, spread = total + weight, lever + weight * t, spread + weight * t * t
        x, y, xt, yt = x + across, y + down, xt + across * t, yt + down * t
    determinant = total * spread - lever**2 + 1e-12
    x, y = (spread * x - lever * xt) / determinant, (spread * y - lever * yt) / determinant
    leeway = max(LEEWAY * row.size, 2 * LEAST_PLAY)
    share = leeway / max(math.hypot(x, y), leeway)
    return row.seen_x + share * x, row.seen_y + share * y
