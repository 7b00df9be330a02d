"""What the names of a folder's frames say beyond doubt: channels, positions, order and times."""

import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

from natsort import index_natsorted, natsorted, ns

from unmingle.errors import InputError
from unmingle.media.channels import MOST_UNNAMED, Choice, choose, unchosen
from unmingle.media.stack.timing import Times, rising, seconds_in

_NUMBER = re.compile(r"(\d+(?:\.\d+)*)")
_FLOAT = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]\d+)?)")
_DECIMAL = re.compile(r"\d\.\d")
_UNIT = re.compile(r"[ _]?([mu]?s|[mu]?secs?|seconds?)(?![a-z\d])", re.IGNORECASE)
_BEFORE_TIME = re.compile(r"((.*[^a-z])?(t|time)[ _=-]?)?", re.IGNORECASE)
_UNIX_TIMES = range(10**9, 2**32)  # From 2001 to 2106.


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})", re.IGNORECASE)


_DYES = "dapi|hoechst|e?[gycrb]fp|fitc|tritc|mcherry|tdtomato|cy[357]|brightfield|red|green|blue"
_PLAIN = {
    "channel": _word(r"(?:channel|chan|ch)[ _-]?\d+"),
    "series": _word(r"(?:position|pos|xy|fov)[ _-]?\d+"),
}
_DOUBTFUL = {
    "channel": (_word(rf"(?:{_DYES})(?![a-z])"), _word(r"c\d+|w\d+[a-z]*")),
    # The s in 12h30m05s123 follows a digit, and is no position.
    "series": (_word(r"series[ _-]?\d+"), _word(r"(?<!\d)[sp]\d+")),
}
"""These may mean anything, so they count only if the groups have moments in common."""
_TIME = _word(r"(?:t|time|frame)[ _-]?\d+")
_SLICE = _word(r"z\d+")


def choose_frames(
    folder: Path, paths: list[Path], channel: Choice, series: Choice
) -> tuple[list[Path], Choice, Choice]:
    """The frames of one channel at one position, and the choices that the names had no use for."""
    choices = {"series": series, "channel": channel}
    unsettled: dict[str, Sequence[str]] = {}
    for option, choice in choices.items():
        if groups := _groups(paths, option):
            names = natsorted(groups)
            if choice is None:
                unsettled[option] = names
            else:
                paths = groups[names[choose(str(folder), option, choice, names)]]
                choices[option] = None
    if unsettled:
        raise unchosen(str(folder), unsettled)
    if _TIME.search(paths[0].stem) and _parallel(_split(paths, _SLICE), _SLICE):
        raise InputError(
            f"{folder}: is a hyperstack, with several slices at each time; "
            "keep one slice or a projection in the folder"
        )
    return paths, choices["channel"], choices["series"]


def _groups(paths: list[Path], option: str) -> dict[str, list[Path]]:
    groups = _split(paths, _PLAIN[option])
    is_counter = len(groups) == len(paths) > MOST_UNNAMED
    if groups and not is_counter:
        return groups
    for word in _DOUBTFUL[option]:
        if _parallel(groups := _split(paths, word), word):
            return groups
    return {}


def _split(paths: list[Path], word: re.Pattern[str]) -> dict[str, list[Path]]:
    """The paths by the last such word in their names, if all have one and some differ."""
    groups = defaultdict(list)
    for path in paths:
        if not (found := word.findall(path.stem)):
            return {}
        groups[found[-1]].append(path)
    return groups if len(set(map(str.casefold, groups))) > 1 else {}


def _parallel(groups: dict[str, list[Path]], word: re.Pattern[str]) -> bool:
    """Whether the groups share two moments or more: names that are alike but for the word."""
    moments = [{word.sub("", path.stem) for path in group} for group in groups.values()]
    return bool(moments) and len(set.intersection(*moments)) > 1


def in_order_of_time(paths: list[Path]) -> list[Path]:
    """Reorder naturally sorted names in which a number with a point is a decimal.

    That is judged from all the names that differ only in their numbers.
    """
    stems = [path.stem for path in paths]
    if (values := _signed_values(stems)) is not None:
        return [path for _, path in sorted(zip(values, paths, strict=True))]
    if not any(map(_DECIMAL.search, stems)):
        return paths
    names = [_NUMBER.split(stem) for stem in stems]  # Text and numbers take turns.
    families = defaultdict(list)
    for name in names:
        families["/".join(name[::2]).casefold()].append(name)
    for family in families.values():
        for place in range(1, len(family[0]), 2):
            if digits := _decimal_places([name[place] for name in family]):
                for name in family:
                    whole, _, fraction = name[place].partition(".")
                    name[place] = f"{whole}.{fraction.ljust(digits, '0')}"
    padded = ["".join(name) for name in names]
    if padded == stems:
        return paths
    return [paths[index] for index in index_natsorted(padded, alg=ns.IGNORECASE)]


def _signed_values(stems: list[str]) -> list[float] | None:
    """The one number in each of like names, if it has an exponent or, in some only, a minus."""
    parts = [_FLOAT.split(stem) for stem in stems]
    if any(len(part) != 3 or part[::2] != parts[0][::2] for part in parts):
        return None
    negative = sum(part[1].startswith("-") for part in parts)
    special = 0 < negative < len(parts) or any("e" in part[1] for part in parts)
    return [float(part[1]) for part in parts] if special else None


def _decimal_places(numbers: list[str]) -> int:
    """The most digits after the point; or 0 if what follows the point is a counter."""
    fractions = {number.partition(".")[2] for number in numbers}
    if any("." in fraction for fraction in fractions):
        return 0
    # A counter reaches 10 and has no zero in front. A decimal of no fixed width is the reverse.
    long = [fraction for fraction in fractions if len(fraction) > 1]
    counter = any(f.endswith("0") for f in long) and not any(f.startswith("0") for f in long)
    return 0 if counter and len(set(map(len, fractions))) > 1 else max(map(len, fractions))


def times_in_names(paths: list[Path]) -> Times | None:
    """The times, if a number rises from name to name and is marked as a time.

    The mark is a unit after it. A decimal may instead follow "t", stand alone, or be a Unix time.
    """
    first = _NUMBER.split(paths[0].stem)
    for place in range(1, len(first), 2):
        unit = _UNIT.match(first[place + 1])
        whole = int(first[place].partition(".")[0])
        is_unix = whole in _UNIX_TIMES
        # A larger number is a date and a time of day, written together.
        is_last = first[place + 1 :] == [""] and whole < _UNIX_TIMES.stop
        if not (unit or is_unix or (is_last and _BEFORE_TIME.fullmatch("".join(first[:place])))):
            continue
        names = [_NUMBER.split(path.stem) for path in paths]
        if any(name[::2] != first[::2] or name[place].count(".") > 1 for name in names):
            continue
        numbers = [name[place] for name in names]
        if _decimal_places(numbers) or (unit and "." not in "".join(numbers)):
            # A float keeps too few digits of a Unix time.
            times = rising([float(Decimal(number) - Decimal(numbers[0])) for number in numbers])
            if times is not None:
                return times * seconds_in(str(paths[0]), unit[1]) if unit else times
    return None
