"""A small recording, and the reading back of all that a run makes of it."""

import json
from pathlib import Path

import av
import numpy as np
import tifffile

COUNT = 40
_RANDOM = np.random.default_rng(0)
SCENE = _RANDOM.integers(60, 120, (48, 96), np.uint8)
TRUTH = np.zeros((COUNT, *SCENE.shape), bool)
for _index in range(COUNT):
    TRUTH[_index, 16 : 30 + _index % 7, 2 * _index : 2 * _index + 12] = True
FRAMES = np.where(TRUTH, 230, SCENE).astype(np.uint8) + _RANDOM.integers(
    4, size=TRUTH.shape, dtype=np.uint8
)


def stack(path, frames=FRAMES):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, frames)
    return str(path)


def record(out):
    return json.loads(Path(out, "run.json").read_bytes())


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def decoded(path):
    """A video's grey frames and their exact times, by PyAV alone."""
    with av.open(str(path)) as file:
        frames = list(file.decode(video=0))
    images = np.array([frame.to_ndarray(format="gray") for frame in frames])
    return images, [frame.pts * frame.time_base for frame in frames]


def masks(out):
    if (path := Path(out, "mask.tif")).exists():
        return tifffile.imread(path) > 0
    return decoded(Path(out, "mask.mov"))[0] > 0
