"""`track`: tracks and events for a whole recording, from its frames or their objects."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from unmingle.errors import InputError, TruncatedInputError, UnmingleWarning
from unmingle.media.clip import DEFAULT_RATE
from unmingle.video.live.separation import LiveSeparation
from unmingle.video.pipeline import Separation
from unmingle.video.regions import NamedRegion, Regions, pixels_to_ignore
from unmingle.video.tracking.events import Event
from unmingle.video.tracking.objects import Object
from unmingle.video.tracking.observations import Masked, Observation, observe, observe_objects
from unmingle.video.tracking.tracker import Finished, Tracker, TrackingConfig
from unmingle.video.tracking.tracks import Position, Positions, Track, each_position

SKIPPED = "track: the camera moves, and its motion in the frames that are left out is not known"


@dataclass(frozen=True, eq=False)
class Tracking:
    """What `track` found. Iterating gives each `Position`, and `len` their number.

    Attributes
    ----------
    positions : structured array
        The fields of `Position`, for each track in each frame, ordered by frame and then by track.
        ``pandas.DataFrame(tracking.positions)`` is the table of ``tracks.csv``.
    tracks : list of Track
        A summary of each track, ordered by identity.
    events : list of Event
        The periods in which something travels, in order of time.
    """

    positions: Positions
    tracks: list[Track]
    events: list[Event]

    def __len__(self) -> int:
        return len(self.positions)

    def __iter__(self) -> Iterator[Position]:
        return each_position(self.positions)


def track(
    frames: Iterable[Masked] | Iterable[Sequence[Object]],
    *,
    count: int | None = None,
    region: NamedRegion | None = None,
    min_event: float = 0.0,
    event_padding: float = 0.0,
    event_gap: float = 1.0,
    rate: float | None = None,
) -> Tracking:
    """Follow each object from frame to frame, and find the periods in which something happens.

    Parameters
    ----------
    frames : iterable of Frame, or of lists of Object
        What `separate_video` returns, some of its frames in order, or each frame's `objects`.
        Frames give the better result, because objects have no outline and no colour. If the camera
        moves, give every frame, since each holds one step of its motion.
    count : int
        How many individuals there are, if you know. There are then no more tracks in a shot.
    region : dict
        Named regions, as `separate_video` takes them. By default they are those of `frames`.
    min_event : float
        Drop events that last fewer seconds.
    event_padding : float
        Seconds to add before and after each event.
    event_gap : float
        Join events with no more seconds between them.
    rate : float
        Frames a second, for lists of objects, which have no times. The default is 25.

    Returns
    -------
    Tracking

    Raises
    ------
    InputError
        If the frames or a setting cannot be used. After a damaged recording the
        `TruncatedInputError` has the result for the intact frames as its ``tracking``.
    """
    config = TrackingConfig(count, min_event, event_padding, event_gap)
    if rate is not None and not 0 < rate < np.inf:
        raise InputError(f"the rate must be above 0 frames a second, not {rate}")
    regions, aspect = Regions.of(region), 1.0
    may_skip, last = True, None
    if isinstance(frames, Separation | LiveSeparation):
        regions = frames.regions if region is None else regions
        aspect, may_skip = float(frames.pixel_aspect), False  # A transform spans lost frames.
    tracker, parts = Tracker(config, regions, aspect), []
    try:
        for place, frame in enumerate(frames):
            observation = _observed(frame, place, rate)
            if not place and all(observation.shape):  # Refuse regions that do not fit the frames.
                pixels_to_ignore("track", observation.shape, None, regions)
            skips = may_skip and last is not None and observation.index > last + 1
            if skips and observation.transform is not None:
                warnings.warn(SKIPPED, UnmingleWarning, stacklevel=2)
                may_skip = False
            last, done = observation.index, tracker.update(observation)
            if len(done.positions) or done.tracks or done.events:
                parts.append(done)
    except TruncatedInputError as error:
        error.tracking = _gathered([*parts, tracker.finish()])
        raise
    return _gathered([*parts, tracker.finish()])


def _observed(frame: Any, place: int, rate: float | None) -> Observation:
    if hasattr(frame, "cut"):
        if rate:
            raise InputError("frames have their own times, so give the rate to separate_video")
        return observe(frame)
    if isinstance(frame, list | tuple) and all(isinstance(one, Object) for one in frame):
        return observe_objects(place, place / (rate or DEFAULT_RATE), frame)
    raise InputError(
        "track takes the frames of separate_video, or a list of objects for each frame,"
        f" not {type(frame).__name__}"
    )


def _gathered(parts: Sequence[Finished]) -> Tracking:
    return Tracking(
        np.concatenate([part.positions for part in parts]),
        sorted((track for part in parts for track in part.tracks), key=lambda one: one.track),
        [event for part in parts for event in part.events],
    )
