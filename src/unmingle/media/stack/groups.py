"""The channels and positions among a folder's frames, where their names leave no doubt."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from natsort import natsorted

from unmingle.errors import InputError
from unmingle.media.channels import MOST_UNNAMED, Choice, choose, unchosen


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
