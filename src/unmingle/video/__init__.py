"""Background subtraction for video. `pipeline` joins the stages."""

from unmingle.video.api import fit_background, separate_video
from unmingle.video.background import Background
from unmingle.video.following import Tracking, track
from unmingle.video.frame import Frame
from unmingle.video.live.separator import LiveSeparator
from unmingle.video.pipeline import Separation
from unmingle.video.regions import Circle
from unmingle.video.tracking.events import Event
from unmingle.video.tracking.objects import Object
from unmingle.video.tracking.tracks import Position, Stay, Track

__all__ = [
    "Background",
    "Circle",
    "Event",
    "Frame",
    "LiveSeparator",
    "Object",
    "Position",
    "Separation",
    "Stay",
    "Track",
    "Tracking",
    "fit_background",
    "separate_video",
    "track",
]
