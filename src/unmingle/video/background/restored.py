"""A background that shows the defects of its recording, so that their residual is nothing."""

from typing import Any

from unmingle.media import Image
from unmingle.video.background.background import Background, to_image
from unmingle.video.camera.registration import Affine
from unmingle.video.defects import Defects
from unmingle.video.grid import Floats


class Restored(Background):
    """The model knows only filled frames, and is saved as it is: each recording has its defects."""

    def __init__(self, filled: Background, defects: Defects) -> None:
        vars(self).update(vars(filled))
        self.filled, self._defects = filled, defects

    @property
    def plate(self) -> Image:
        return to_image([self._defects.restore(self.filled.plate)], [1.0], self.shape, self.dtype)

    def render(
        self, coefficients: Floats, transform: Affine | None, gains: Floats | None = None
    ) -> Floats:
        return self._defects.restore(self.filled.render(coefficients, transform, gains))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.filled, self._defects)


def with_defects(model: Any, defects: Defects) -> Any:
    """A method's model, which shows these defects if it is a background."""
    model = model.filled if isinstance(model, Restored) else model
    return Restored(model, defects) if defects and isinstance(model, Background) else model
