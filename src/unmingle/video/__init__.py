"""Background and moving things in footage from a fixed camera."""

from unmingle.video.frame import Frame
from unmingle.video.plan import Progress
from unmingle.video.separation import Separation, separate_video

__all__ = ["Frame", "Progress", "Separation", "separate_video"]
