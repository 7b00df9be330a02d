"""Indexing a video: from its packets where they leave no doubt, and elsewhere by decoding."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from av.video.codeccontext import VideoCodecContext
from numpy.typing import NDArray

from unmingle.media.video.index import Index, Numbers
from unmingle.media.video.packets import UNKNOWN, Packets
from unmingle.media.video.survey import Survey, survey
from unmingle.media.video.timing import MAX_REORDER, SKIP, usual_step

_SHUFFLED = 0.01  # Share of timestamps that go back, above which they give the order of B-frames.


def build_index(packets: Packets, codec: VideoCodecContext, *, intact_start: bool) -> Index:
    """`intact_start` is whether the first key and the picture after it are known to be shown."""
    counts = packets.counts.copy()
    counts[: packets.keys[0]] = 0  # Nothing stored before the first key can be decoded.
    if not intact_start:
        # The first frames may be predicted from before the start, or await a gradual refresh.
        start = counts[: packets.group(min(1, len(packets.keys) - 1)).stop]
        start[start != 0] = UNKNOWN
    groups = np.searchsorted(packets.keys[1:], np.arange(len(counts)), "right")
    shown = np.flatnonzero(counts)
    reorders = packets.reorder_depth > 0
    doubtful = np.zeros(len(packets.keys), bool)
    doubtful[groups[counts == UNKNOWN]] = doubtful[groups[list(packets.damage.suspect)]] = True

    stamps, order, implausible = packets.stamps, shown, np.zeros_like(doubtful)
    back = groups[shown[1:][(np.diff(stamps[shown]) < 0) & (np.diff(groups[shown]) == 0)]]
    if reorders and len(back):
        order = shown[np.lexsort((stamps[shown], groups[shown]))]
        implausible[groups[_implausible(order, shown, stamps, groups)]] = True
    elif codec.codec.reorder:  # B-frames may begin later, as in recordings joined end to end.
        implausible[back] = True
    doubtful |= implausible
    steps_back = int(np.count_nonzero(~implausible[back]))
    shuffled = reorders and steps_back > max(_SHUFFLED * len(shown), 1)
    ordered = not reorders or shuffled or bool(doubtful.all())
    if reorders and not shuffled:
        # Of frames that are only counted, the last before a gap may lack those shown before them.
        damage = packets.damage
        ends = damage.gaps | {len(counts)} if damage.cut else damage.gaps
        broken = damage.broken.union(end - 1 for end in ends)
        packets = replace(packets, damage=replace(damage, broken=broken))

    packets, order = _settle(replace(packets, counts=counts), order, groups, doubtful, shuffled)
    steps = np.diff(stamps[order]) / usual_step(stamps[order])
    even = np.pad((steps > SKIP / 2) & (steps < SKIP), 1, constant_values=True)
    return Index(packets, order, ordered, reorders or len(back) > 0, even[:-1] & even[1:])


def _implausible(
    order: Numbers, shown: Numbers, stamps: NDArray[np.float64], groups: Numbers
) -> Numbers:
    """Packets whose timestamps are not to be believed, given in the `order` of those."""
    steps, usual = np.diff(stamps[order]), usual_step(stamps[order])
    clashing = np.flatnonzero(~(steps > 0))
    displaced = np.abs(np.searchsorted(shown, order) - np.arange(len(order))) > 2 * MAX_REORDER
    # At either end, no neighbouring group is there for a wild timestamp to clash with.
    at_end = np.isin(groups[order[1:]], groups[order[[0, -1]]])
    leaping = np.flatnonzero(at_end & (steps > MAX_REORDER * usual))
    # After a splice, a decoder drops the frames that are shown before the key.
    leading = (np.diff(groups[order]) > 0) & (order[1:] > shown[1:])
    spliced = np.flatnonzero(leading & (steps > SKIP * usual))
    pairs = np.concatenate([clashing, leaping, spliced])
    return np.concatenate([order[pairs], order[pairs + 1], order[displaced]])


def _settle(
    packets: Packets, order: Numbers, groups: Numbers, doubtful: NDArray[np.bool_], shuffled: bool
) -> tuple[Packets, Numbers]:
    """Replace the counts and the order of the doubtful groups with what the decoder gives."""
    parts = [order[~doubtful[groups[order]]]]
    broken, missing = set(packets.damage.broken), set(packets.damage.missing)
    for run in _runs_of(doubtful):
        surveys = survey(packets, run, max(run.start - 1, 0))
        for key, found in zip(run, surveys, strict=True):
            given, unsettled = _frames(packets, key, found)
            if shuffled:
                unsettled.sort(key=lambda number: packets.stamps[number])
            elif unsettled:
                broken.add(unsettled[0])
            parts.append(np.array(given + unsettled, np.int64))
            if damaged := packets.damage.suspect.intersection([found.spoiled, *found.corrupt]):
                broken |= damaged
                missing |= damaged
    order = np.concatenate(parts)
    order = order[np.argsort(groups[order], kind="stable")]
    counts = np.bincount(order, minlength=len(groups))
    damage = replace(packets.damage, broken=frozenset(broken), missing=frozenset(missing))
    return replace(packets, counts=counts, damage=damage), order


def _frames(packets: Packets, key: int, found: Survey) -> tuple[list[int], list[int]]:
    """A group's frames in the order shown, and then as stored those whose place damage hides."""
    group, seen = packets.group(key), set(found.order)
    stop = group.stop if found.spoiled is None else found.spoiled
    # After damage, the frames that are shown before the key are lost rather than hidden.
    absent = [n for n in range(group.start, stop) if packets.counts[n] and n not in seen]
    absent.sort(key=lambda number: packets.stamps[number])
    given = (absent if found.start == key > 0 else []) + found.order[: found.settled]
    rest = {*found.order, *range(stop, group.stop)}.difference(given)
    return given, [number for number in sorted(rest) if packets.counts[number]]


def _runs_of(chosen: NDArray[np.bool_]) -> Iterator[range]:
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
    return (range(start, stop) for start, stop in edges.reshape(-1, 2))
