"""Kernels are loaded, or even compiled, at their first call. No real frame should wait for that."""

import gc
from contextlib import closing
from dataclasses import replace

import numpy as np

from unmingle.media import Image, Picture
from unmingle.video.config import VideoConfig
from unmingle.video.filters import look_up
from unmingle.video.live.pipeline import LivePipeline
from unmingle.video.regions import Regions
from unmingle.video.tracking.linking import Linker
from unmingle.video.tracking.observations import observe
from unmingle.video.tracking.rehearsal import rehearse_tracking
from unmingle.video.tracking.tracker import TrackingConfig

SIDE = 16  # Pixels of a square,
STEPS = 8  # and the frames in which two meet and part again, beside two dark ones that are close.


def rehearse(config: VideoConfig, tracking: TrackingConfig, like: Image) -> None:
    """Separate and track a few frames that have the shape and dtype of `like`."""
    generator = np.random.default_rng(0)
    ground, *grains = generator.integers(0, 8, (3, *like.shape), np.uint8)
    empty = [(4 * ground + grain + 30).astype(like.dtype) for grain in grains]
    config = replace(config, regions=Regions(), ignore=None, background=None)
    config = replace(config, masks=replace(config.masks, min_area=min(config.masks.min_area, 1)))
    with closing(LivePipeline(config)) as pipeline:
        *_, fitted = (pipeline(Picture(t, t, image)) for t, image in enumerate(empty))
    pipeline = LivePipeline(replace(config, background=fitted.layers[0].background))
    for t in range(STEPS):
        image = empty[t % 2].copy()
        for left, value in ((t * SIDE // 2, 120), ((STEPS - t) * SIDE // 2, 100)):
            image[SIDE : 2 * SIDE, left : left + SIDE] = value
        image[3 * SIDE : 4 * SIDE, :SIDE] = image[3 * SIDE : 4 * SIDE, SIDE + 2 : 2 * SIDE] = 10
        if t == STEPS - 1:  # A mask that spans a large frame has labels of another type.
            image[-SIDE:] = image[:, -SIDE:] = 120
        seen = observe(pipeline(Picture(t, t, image)))
    seen.blobs["lit"] = True  # As firing cells are.
    Linker(None).update(seen, 1.0)
    for labels in (np.uint16, np.int32):  # As the test for shadows does.
        look_up(np.zeros(1, bool), np.zeros((1, 1), labels))
    rehearse_tracking(tracking)
    gc.collect()  # All that loading has made a full pass due, which also takes longer than a frame.
