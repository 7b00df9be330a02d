"""One separated frame, as users see it."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.media import Image
from unmingle.video.background import Background
from unmingle.video.background.background import to_image
from unmingle.video.camera.bars import with_bars
from unmingle.video.camera.homography import Homography, footprint, scaling
from unmingle.video.defects import NO_DEFECTS, Defects
from unmingle.video.filters import brightness
from unmingle.video.findings import Finding
from unmingle.video.grid import Box, Floats, Grid, Mask
from unmingle.video.masks.matting import coverage, cut_out
from unmingle.video.tracking.objects import Object, find_objects


@dataclass(frozen=True)
class Layer:
    """A frame's background by one shot, as a model and its coefficients."""

    background: Background
    coefficients: Floats
    transform: Homography | None
    weight: float
    local: Floats | None = None
    box: Box | None = None
    """The part of a panorama that `transform` and `local` are of."""
    picture: Box | None = None
    """The part of the frame that it covers, if there are bars around that."""

    def valid(self) -> Mask:
        """The pixels of the picture for which there is a background."""
        grids, panorama = self.background.grids, self.background.panorama
        if self.transform is None:
            return np.ones((grids.full.height, grids.full.width), bool)
        known = panorama.known[self.box or ...] if panorama else None
        back = np.linalg.inv(scaling(grids.frame, grids.full) @ self.transform)
        return footprint(back, Grid.of(self.box) if self.box else grids.model, grids.full, known)

    def render(self, image: Image) -> Floats:
        """Where it is not valid, the frame's own `image`."""
        background = self.background.part(self.box, detailed=True) if self.box else self.background
        rendered = background.render(self.coefficients, self.transform, self.local)
        image = np.atleast_3d(image)
        if self.transform is not None:
            unknown = np.nonzero(~self.valid())
            rendered[unknown] = image[self.picture or ...][unknown]
        return with_bars(rendered, self.picture, image)


@dataclass(frozen=True, eq=False)
class Frame:
    """A frame and its parts. Those from `background` on are computed when they are asked for."""

    index: int
    """The frame's number in the source, from 0."""
    time: float
    """Seconds from the source's first frame."""
    image: Image = field(repr=False)
    """The frame itself, as (H, W) or as (H, W, 3) in RGB order."""
    mask: Mask = field(repr=False)
    """An (H, W) bool array, true on the foreground."""
    cut: bool = False
    """Whether a new shot, with a background of its own, begins with this frame."""
    transform: NDArray[np.floating[Any]] = field(default_factory=partial(np.eye, 3), repr=False)
    """The camera's motion: a 3 × 3 homography that takes a point (x, y, 1) of this frame to where
    the same point of the scene was in the frame before. It is the identity if the camera is still,
    and in the first frame of a shot."""
    findings: tuple[Finding, ...] = field(default=(), repr=False)
    layers: tuple[Layer, ...] = field(default=(), repr=False)
    absorbed: Mask | None = field(default=None, repr=False)
    defects: Defects = field(default=NO_DEFECTS, repr=False)
    rendered: Image | None = field(default=None, repr=False)

    @cached_property
    def background(self) -> Image:
        """The empty scene in this frame's light, in the image's dtype."""
        image = self.image
        if not self.layers:
            return image if self.rendered is None else self.rendered
        layers = [each.render(image) for each in self.layers]
        if self.absorbed is not None:
            where = Grid(*image.shape[:2]).resample_mask(self.absorbed)[..., None]
            filled = np.atleast_3d(self.defects.fill(image))
            layers = [np.where(where, filled, x).astype(np.float32) for x in layers]
        weights = [each.weight for each in self.layers]
        return self.defects.restore(to_image(layers, weights, image.shape, image.dtype))

    @cached_property
    def valid(self) -> Mask:
        """An (H, W) bool array, true where the background is known.

        That is everywhere, unless the camera shakes or moves to where it has hardly pointed. There
        `background` is the image itself.
        """
        if not self.layers:
            return np.ones(self.mask.shape, bool)
        main = max(self.layers, key=lambda layer: layer.weight)
        return with_bars(main.valid(), main.picture, np.zeros_like(self.mask))

    @property
    def foreground(self) -> Image:
        """The image cut out on black."""
        image = np.ascontiguousarray(self.image)
        pixels = image.view(np.uint8).reshape(*self.mask.shape, -1)  # OpenCV lacks some dtypes.
        return cv2.copyTo(pixels, self.mask.view(np.uint8)).view(image.dtype).reshape(image.shape)

    @cached_property
    def alpha(self) -> Floats:
        """The mask with soft edges: the share of each pixel that an object covers, from 0 to 1."""
        return coverage(self.image, self.background, self.mask)

    @property
    def cutout(self) -> Image:
        """The foreground with transparency, as (H, W, 4) straight RGBA in the image's dtype."""
        return cut_out(self.image, self.background, self.alpha)

    @property
    def objects(self) -> list[Object]:
        """An `Object` for each connected region of the mask, the largest first."""
        return find_objects(self.mask)

    @property
    def residual(self) -> NDArray[Any]:
        """``image - background``, in a signed dtype that holds it."""
        dtype = self.image.dtype
        signed = np.promote_types(dtype, f"u{dtype.itemsize}" if dtype.kind == "i" else np.int8)
        return np.subtract(self.image, self.background, dtype=signed)

    @cached_property
    def _added_light(self) -> Floats | None:
        """The brightness of the residual, in a shot of things that light up in place."""
        if not any(layer.background.model.sources for layer in self.layers):
            return None
        return brightness(np.atleast_3d(self.residual))

    def __getstate__(self) -> dict[str, Any]:
        # A pickle holds the background itself, not the model and the open clip behind it.
        held = {"rendered": self.background, "valid": self.valid, "_added_light": self._added_light}
        return vars(self) | held | {"layers": (), "defects": NO_DEFECTS}
