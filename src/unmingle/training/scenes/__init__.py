"""Generated scenes with known masks. To mend a kind of footage, add its trouble here and train.

Every part is a function of the frame's number, so a long recording costs only the frames that are
looked at. Pictures are float32 RGB from 0 to 255. The numbers in this folder are the ranges of
random draws, and none is used when video is separated.
"""

from unmingle.training.scenes.scene import Scene
from unmingle.training.scenes.textures import Library

__all__ = ["Library", "Scene"]
