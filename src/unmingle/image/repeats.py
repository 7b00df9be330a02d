"""Detail that recurs is no noise: the decimal points of a table, the dots of an i or of a rule.

Noise gives a sample a certain value equally often in all contexts. If the value is far more
frequent wherever the same shapes stand around it, then it belongs to the picture. The contexts are
chains of nested rectangles. Each refines the estimate of the last, as in prediction by partial
matching (PPM), and the chains are mixed by their geometric mean.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.image.filters import median, neighbour_range
from unmingle.image.palette import PAPER_GRAIN, Palette
from unmingle.image.samples import TOP, Floats, Mask, Samples, as_planes
from unmingle.image.tiles import Tile, Workers, tiles_of

Bytes = NDArray[np.uint8]
Doubles = NDArray[np.float64]
Hashes = NDArray[np.uint64]

TILE_SIDE = 768  # Pixels. A tile should hold each letter several times.
TONES = 2  # Steps from paper to ink. Shapes are compared so coarsely that grain does not matter.
REACH = 8  # Pixels to the far side of the largest rectangle.
MIN_CHANCES = 0.1  # The share of the flat area on which a value must show for its rate to count.
GRID = 4  # Pixels between the samples of blank paper that are counted.
DISCOUNT = 2.7  # Standard deviations by which repeats must exceed the noise before they count.
MIN_ODDS = 0.06  # Of picture to noise, for a sample to be kept. Lost ink is worse than a speck.
MIN_ODDS_IN_TONES = 0.5  # With more than two levels, a prediction has spoken against it too.
FLOOR_ODDS = 1e-3  # No chain gives lower odds, so that none outweighs all the others.
MIN_OWN_SHARE = 0.05  # Of the changes to a page. Chance alone leaves a few percent unexplained.
MIN_THIN_SHARE = 0.02  # A picture of blocks may still have a thin detail that recurs.
SURE_REPEATS, SURE_ODDS = 2.5, 10  # So many repeats at such odds are proof, on one chain's word.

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


@dataclass(frozen=True)
class Verdicts:
    """Masks of the samples. One that has the tone of all its neighbours is in none of them."""

    likely: Mask
    """Those that may well belong to the picture, if only because their context is new."""
    proven: Mask
    """Those of them that recur often."""
    misplaced: Mask
    """Those that are not likely."""


def find_repeats(samples: Samples, palette: Palette, workers: Workers) -> Mask:
    """The samples of a page that are proven to recur, even before its noise has gone."""
    recurs = np.zeros(samples.values.shape, bool)

    def mark(tile: Tile) -> None:
        levels = samples.planes(tile.window)
        stands_out = np.abs(levels - median(levels, 3)) > palette.contrast / (2 * TONES)
        proven = judge(levels, levels, palette).proven & stands_out
        as_planes(recurs[tile.core])[:] = proven[:, *tile.inner()]

    workers.finish("Finding repeats", mark, tiles_of(recurs.shape, TILE_SIDE))
    return recurs


def lost_detail(levels: Floats, restored: Floats, palette: Palette) -> Mask:
    """The samples of a page that belong to it after all, now that its shapes are free of noise."""
    verdicts = judge(levels, restored, palette)
    # To put back only some channels of a black speck would leave a coloured one.
    changes = np.abs(levels - restored)
    is_speck = ~verdicts.likely & (changes > np.where(verdicts.misplaced, 0, PAPER_GRAIN))
    lost = verdicts.likely & ~is_speck.any(axis=0)
    if palette.grain:  # Only a scan's tones are judged, so a change within one tone stands.
        lost &= _tones(levels, palette) != _tones(restored, palette)
    return np.asarray(lost)


def judge(levels: Floats, contexts: Floats, palette: Palette) -> Verdicts:
    """Judge each sample of `levels` by how often it recurs amid the same shapes of `contexts`."""
    own, tones = _tones(levels, palette), _tones(contexts, palette)
    values = np.rint(levels.clip(0, TOP))
    if palette.grain:
        inside = (values > 0) & (values < TOP)  # Salt and pepper stay apart from paper and ink.
        values = np.where(inside, own + TOP // 2, values)
    least, greatest = neighbour_range(tones)
    flat = least == greatest
    asked = ~flat | (own != least)
    odds = MIN_ODDS if palette.two_levels else MIN_ODDS_IN_TONES
    found = np.zeros((len(levels), 2, *levels.shape[1:]), bool)
    for c in range(len(levels)):
        if c and all(np.array_equal(planes[c], planes[c - 1]) for planes in (values, tones)):
            found[c] = found[c - 1]
        elif asked[c].any():
            plane, ask, on_edge = values[c].astype(np.uint8), asked[c], ~flat[c][asked[c]]
            noise = _noise_rates(plane, own[c], least[c], flat[c])[plane[ask]]
            prior = np.bincount(plane[ask])[plane[ask]] / len(noise)
            if palette.two_levels:
                prior *= _share_between(plane, tones[c], ask, on_edge, noise)
            else:
                prior *= _own_share(plane[ask], own[c][ask], tones[c][ask], on_edge, noise)
            likely, proven = _recurs(plane, tones[c], flat[c], ask, noise, prior, odds)
            if palette.grain:  # If noise explains all changes to a scan, a repeat or two is chance.
                likely &= proven | (prior > 0)
            found[c][:, ask] = likely, proven
    return Verdicts(found[:, 0], found[:, 1], asked & ~found[:, 0])


def _tones(levels: Floats, palette: Palette) -> Floats:
    return np.asarray(np.rint((levels - palette.paper) * (TONES / palette.contrast)))


def _recurs(
    values: Bytes,
    tones: Floats,
    flat: Mask,
    asked: Mask,
    noise: Doubles,
    prior: Doubles,
    least_odds: float,
) -> list[Mask]:
    """Which of the `asked` samples are likely and which proven, given their rates as noise.

    `prior` is the rate at which the picture itself has their values, in a context that is new.
    """
    hashes = _integral_hash(np.pad(tones, REACH))  # Mirrored, a sample would be its own context.
    # Blank paper is most of a page and all alike, so each sample of a grid stands for its cell.
    square = np.ones((2 * REACH + 1,) * 2, np.uint8)
    blank = cv2.erode(tones, square) == cv2.dilate(tones, square)
    grid = np.zeros_like(blank)
    grid[::GRID, ::GRID] = True
    groups = asked, ~asked & ~blank, ~asked & blank & grid
    places = np.concatenate([np.argwhere(group) for group in groups]).astype(np.int32) + REACH
    centres = np.concatenate([values[group] for group in groups])
    weights = np.repeat(
        np.array([1, 1, GRID**2], np.int32), [np.count_nonzero(group) for group in groups]
    )

    def refine(last: Doubles, rectangle: tuple[int, int, int, int]) -> tuple[Doubles, Doubles]:
        occurrences, repeats = _count(*hashes, places, centres, weights, len(noise), rectangle)
        excess = _excess(repeats, noise * occurrences)
        return (excess + last) / (occurrences + 1), excess

    root, _ = refine(prior, _ROOT)
    log_odds, sure = np.zeros(len(noise)), np.zeros(len(noise), bool)
    for chain in _CHAINS:
        probability = root
        for rectangle in chain:
            probability, excess = refine(probability, rectangle)
            sure |= (excess > SURE_REPEATS) & (probability > SURE_ODDS * noise)
        log_odds += np.log(probability / noise + FLOOR_ODDS) / len(_CHAINS)
    likely = (log_odds > np.log(least_odds)) | sure & flat[asked]
    return [likely, likely & sure]


def _share_between(
    values: Bytes, tones: Floats, asked: Mask, on_edge: Mask, noise: Doubles
) -> Doubles:
    """Of the edge samples with each one's value and two neighbours, the share that is not noise.

    It is near zero for a dot in a picture of blocks, however small the picture is.
    """
    tones, shares = tones - tones.min(), []
    for axis in 0, 1:
        lesser, greater = np.sort([np.roll(tones, step, axis)[asked] for step in (1, -1)], axis=0)
        pairs = lesser * (tones.max() + 1) + greater
        shares.append(_unexplained(values[asked], pairs, on_edge, noise))
    return np.asarray(np.min(shares, axis=0).clip(MIN_THIN_SHARE))


def _own_share(values: Bytes, own: Floats, tones: Floats, on_edge: Mask, noise: Doubles) -> Doubles:
    """Of the edge samples with each one's value and restored tone, the share that is not noise.

    It is zero on a page that was scanned through a lens, whose strokes are never taken for noise.
    """
    share = _unexplained(values, tones - tones.min(), on_edge, noise)
    # A rare value has no repeats to show, and gets the share of all that the restoration changed.
    changed = share[on_edge & (own != tones)]
    overall = changed.sum() / max(len(changed), 1)
    may_be_rare = (values > 0) & (values < TOP)
    return np.asarray(share.clip(may_be_rare * (overall if overall > MIN_OWN_SHARE else 0)))


def _unexplained(values: Bytes, contexts: Floats, counted: Mask, noise: Doubles) -> Doubles:
    """Of the other `counted` samples with each one's value and context, the share beyond chance."""
    context = contexts.astype(np.intp)
    keys = context, context * (TOP + 1) + values
    occurrences, repeats = (np.bincount(key, counted)[key] - counted for key in keys)
    return np.asarray(_excess(repeats, noise * occurrences) / repeats.clip(1))


def _excess(repeats: NDArray[Any], chance: Doubles) -> Doubles:
    """The repeats that chance does not explain."""
    return np.asarray((repeats - chance - DISCOUNT * np.sqrt(chance)).clip(0))


def _noise_rates(values: Bytes, own: Floats, around: Floats, flat: Mask) -> Doubles:
    """How often noise gives each value, from the samples that stand out of a flat context."""
    seen = np.bincount(values[flat & (own != around)], minlength=TOP + 1)
    tone_of = np.full(TOP + 1, np.nan)
    tone_of[values] = own
    grounds, areas = np.unique(around[flat], return_counts=True)
    chances = (tone_of[:, None] != grounds) @ areas
    # The paper's own value has few chances to stand out, and gets the highest rate of the others.
    measured = chances > MIN_CHANCES * areas.sum()
    rates = (seen + 1) / (chances + 1)
    return np.asarray(np.where(measured, rates, rates[measured].max(initial=1 / values.size)))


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
    weights: NDArray[np.int32],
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
            counts[slot] += weights[k]
    return counts[slots].reshape(2, asked) - np.int32(1)
