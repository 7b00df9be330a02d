"""Background and moving things in footage from a fixed camera."""

from unmingle.video.frame import Frame
from unmingle.video.separation import Separation, separate_video

__all__ = ["Frame", "Separation", "separate_video"]
