"""Detail that recurs is no noise: the decimal points of a table, the dots of an i or of a rule.

Noise gives a sample a certain value equally often in all contexts. If the value is far more
frequent wherever the same shapes stand around it, then it belongs to the picture. The contexts are
chains of nested rectangles. Each refines the estimate of the last, as in prediction by partial
matching (PPM), and the chains are mixed by their geometric mean.
"""

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.image.filters import neighbour_range
from unmingle.image.palette import Palette
from unmingle.image.samples import TOP, Floats, Mask

Bytes = NDArray[np.uint8]
Doubles = NDArray[np.float64]
Hashes = NDArray[np.uint64]

TILE_SIDE = 768  # Pixels. A tile should hold each letter several times.
TONES = 2  # Steps from paper to ink. Shapes are compared so coarsely that grain does not matter.
REACH = 8  # Pixels to the far side of the largest rectangle.
DISCOUNT = 2.7  # Standard deviations by which repeats must exceed the noise before they count.
MIN_ODDS = 0.06  # Of picture to noise, for a sample to be kept. Lost ink is worse than a speck.
FLOOR_ODDS = 1e-3  # No chain gives lower odds, so that none outweighs all the others.
SURE_REPEATS, SURE_ODDS = 2.5, 10  # So many repeats at such odds keep a dot, on one chain's word.

# Pixels up, down, left and right. A letter's neighbours vary, so some chains look to one side.
_ROOT = 1, 1, 1, 1
_CHAINS = (
    [(2, 2, 2, 2), (3, 3, 3, 3), (4, 4, 4, 4)],
    [(2, 2, 3, 1), (4, 2, 4, 1), (6, 2, 7, 1)],
    [(2, 2, 1, 3), (4, 2, 1, 4), (6, 2, 1, 7)],
    [(1, 3, 2, 2), (1, 6, 2, 2)],
    [(1, 1, 4, 4), (1, 1, 8, 8)],
    [(4, 4, 1, 1), (8, 8, 1, 1)],
)
_BASES = 0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F  # Odd, so that they have inverses modulo 2⁶⁴.
_SCRAMBLE = np.uint64(0xD6E8FEB86659FD93)


def judge(levels: Floats, contexts: Floats, palette: Palette) -> tuple[Mask, Mask]:
    """The samples that recur amid the same shapes of `contexts`, and those that are out of place.

    A sample is neither if it has the tone of all its neighbours.
    """
    own, tones = (
        np.rint((image - palette.paper) * (TONES / palette.contrast))
        for image in (levels, contexts)
    )
    values = np.rint(levels.clip(0, TOP))
    if palette.grain:
        inside = (values > 0) & (values < TOP)  # Salt and pepper stay apart from paper and ink.
        values = np.where(inside, own + TOP // 2, values)
    least, greatest = neighbour_range(tones)
    flat = least == greatest
    asked, recurs = ~flat | (own != least), np.zeros(levels.shape, bool)
    for c in range(len(levels)):
        recurs[c][asked[c]] = _recurs(values[c].astype(np.uint8), tones[c], flat[c], asked[c])
    return recurs, asked & ~recurs


def _recurs(values: Bytes, tones: Floats, flat: Mask, asked: Mask) -> Mask:
    noise = _noise_rates(values, flat, asked)[values[asked]]
    sums, inverses = _integral_hash(np.pad(tones, REACH, "reflect"))
    # The asked samples come first.
    places = np.concatenate([np.argwhere(asked), np.argwhere(~asked)]).astype(np.int32)
    centres = np.concatenate([values[asked], values[~asked]])

    def refine(prior: Doubles, rectangle: tuple[int, int, int, int]) -> tuple[Doubles, Doubles]:
        counts = _count(sums, inverses, places + REACH, centres, len(noise), rectangle)
        occurrences, repeats = counts
        chance = noise * occurrences
        excess = (repeats - chance - DISCOUNT * np.sqrt(chance)).clip(0)
        return (excess + prior) / (occurrences + 1), excess

    frequency = np.bincount(values[asked], minlength=TOP + 1)[values[asked]] / max(len(noise), 1)
    root, _ = refine(frequency, _ROOT)
    log_odds, sure = np.zeros(len(noise)), np.zeros(len(noise), bool)
    for chain in _CHAINS:
        probability = root
        for rectangle in chain:
            probability, excess = refine(probability, rectangle)
            sure |= (excess > SURE_REPEATS) & (probability > SURE_ODDS * noise)
        log_odds += np.log(probability / noise + FLOOR_ODDS) / len(_CHAINS)
    return np.asarray((log_odds > np.log(MIN_ODDS)) | sure & flat[asked])


def _noise_rates(values: Bytes, flat: Mask, asked: Mask) -> Doubles:
    """How often noise gives each value, from the samples that stand out of a flat context."""
    seen = np.bincount(values[flat & asked], minlength=TOP + 1)
    # The paper's own value never stands out of it, so it is given the highest rate of the others.
    seen[np.bincount(values[~asked], minlength=TOP + 1) > 10 * (seen.max() + 1)] = seen.max()
    return np.asarray((seen + 1) / (np.count_nonzero(flat) + 1))


def _integral_hash(tones: Floats) -> tuple[Hashes, Hashes]:
    """An integral image of a polynomial hash, and the factors that move it to the origin."""

    def powers(exponent: int) -> Hashes:
        rows, columns = (
            np.cumprod(np.full(length, pow(base, exponent, 2**64), np.uint64))
            for base, length in zip(_BASES, tones.shape, strict=True)
        )
        return np.asarray(np.outer(rows, columns), np.uint64)

    terms = (tones - tones.min()).astype(np.uint64) * powers(1)
    return np.pad(terms.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0))), powers(-1)


@compiled
def _count(
    sums: Hashes,
    inverses: Hashes,
    places: NDArray[np.int32],
    values: Bytes,
    asked: int,
    rectangle: tuple[int, int, int, int],
) -> NDArray[np.int32]:
    """For the first `asked` places, how many others have their context, and their value too."""
    up, down, left, right = rectangle
    bits = int(np.log2(asked + 1)) + 3
    keys, counts = np.zeros(1 << bits, np.uint64), np.zeros(1 << bits, np.int32)
    slots = np.empty(2 * asked, np.int64)
    for k in range(len(places)):
        y, x = places[k, 0], places[k, 1]
        top, bottom, first, last = y - up, y + down + 1, x - left, x + right + 1
        whole = sums[bottom, last] - sums[top, last] - sums[bottom, first] + sums[top, first]
        centre = sums[y + 1, x + 1] - sums[y, x + 1] - sums[y + 1, x] + sums[y, x]
        key = (whole - centre) * inverses[y, x]
        for with_value in range(2):
            key = (key + np.uint64(1 + with_value * values[k])) * _SCRAMBLE
            slot = np.int64(key >> np.uint64(64 - bits))
            while keys[slot] and keys[slot] != key:
                slot = (slot + 1) % len(keys)
            if k < asked:
                keys[slot], slots[with_value * asked + k] = key, slot
            elif not keys[slot]:
                break
            counts[slot] += 1
    return counts[slots].reshape(2, asked) - np.int32(1)
