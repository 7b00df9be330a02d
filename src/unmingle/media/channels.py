"""Choosing one channel or one series of a recording that has several."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np

from unmingle.errors import InputError
from unmingle.media.clip import Clip, Picture

Choice = int | str | None
"""A number from 0, or a name."""

RGB = ("red", "green", "blue")
MOST_UNNAMED = 8
"""More single pictures than this are frames, if only a default calls them channels or series."""
MOST_LISTED = 12  # Choices in a message, which is one line.


def choose(source: str, option: str, choice: Choice, names: Sequence[str]) -> int:
    """The number of the channel or series that is meant. One that has no name has ""."""
    if choice is None:
        if len(names) > 1:
            raise unchosen(source, {option: names})
        return 0
    if isinstance(choice, Integral) and not isinstance(choice, bool) and 0 <= choice < len(names):
        return int(choice)
    # A name may be a number, such as a wavelength.
    for spell in (str, str.casefold):
        named = [n for n, name in enumerate(names) if name and spell(name) == spell(str(choice))]
        if len(named) == 1:
            return named[0]
    raise InputError(f"{source}: has no {option} {choice!r}; {_offer(option, names)}")


def unchosen(source: str, options: dict[str, Sequence[str]], remark: str = "") -> InputError:
    """The refusal of a source that has these channels or series, of which none was chosen."""
    plurals = {"channel": "channels", "series": "series"}
    counts = " and ".join(f"{len(names)} {plurals[option]}" for option, names in options.items())
    offers = "; and ".join(_offer(option, names) for option, names in options.items())
    return InputError(f"{source}: has {counts}{remark}; {offers}")


def refuse_choice(source: str, option: str, choice: Choice) -> None:
    """Refuse any but the first channel or series of a source that has only one."""
    if choice not in (None, 0):
        raise InputError(f"{source}: has no {option} to choose; leave out {option}= or --{option}")


def _offer(option: str, names: Sequence[str]) -> str:
    listed = [f"{n} ({name!r})" if name else str(n) for n, name in enumerate(names)]
    if len(listed) > MOST_LISTED:
        listed[MOST_LISTED - 1 : -1] = ["..."]
    return f"{option}= or --{option} chooses one of {', '.join(listed)}"


def with_channel(clip: Clip, channel: Choice) -> Clip:
    """The red, green or blue of a colour clip, if one is asked for."""
    if channel is None or len(clip.shape) == 2:
        refuse_choice(clip.name, "channel", channel)
        return clip
    return _OneChannel(clip, choose(clip.name, "channel", channel, RGB))


def all_channels(clip: Clip) -> Clip:
    """The clip that `with_channel` was given."""
    return clip.whole if isinstance(clip, _OneChannel) else clip


class _OneChannel:
    def __init__(self, clip: Clip, channel: int) -> None:
        self.whole, self._channel = clip, channel
        self.name, self.shape, self.dtype = clip.name, clip.shape[:2], clip.dtype
        self.pixel_aspect, self.colour, self.times = clip.pixel_aspect, clip.colour, clip.times

    def read(self, frames: range) -> Iterator[Picture]:
        return (self._grey(picture) for picture in self.whole.read(frames))

    def sample(self, frames: range, count: int) -> Iterator[Picture]:
        return (self._grey(picture) for picture in self.whole.sample(frames, count))

    def _grey(self, picture: Picture) -> Picture:
        return replace(picture, image=np.ascontiguousarray(picture.image[..., self._channel]))
