"""The methods in which a trained network draws the masks."""

from contextlib import nullcontext
from functools import partial
from importlib.resources import files
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import release_memory
from unmingle.errors import InputError
from unmingle.media.files import FilePath
from unmingle.video.grid import Floats
from unmingle.video.mask import Verdict
from unmingle.video.method import Estimate, Explain, Sample
from unmingle.video.model import Model, ceiling

NETWORKS = {"refrpca-net": ("reference", "reweighted"), "corona": ("group",)}
"""The sparse steps that each method's weights may have. The first is that of the shipped ones."""

SIDE_BY_SIDE = 5_000_000  # Pixels in a window. Larger ones take turns, to bound the memory.
BRIGHTEST = 200  # Levels. A plate whose middle value is higher sits on an offset, which is dropped.
FARTHEST = 1000  # Levels beyond which a network sees no difference.


def shipped_weights(name: str) -> Path:
    return Path(str(files("unmingle") / "weights" / f"{name}.safetensors"))


def load_network(name: str, weights: FilePath | None, device: str) -> Any:
    """The `FootageNet` of a method."""
    from unmingle.nn import FootageNet, load

    network = load(weights or shipped_weights(name), device)
    if not isinstance(network, FootageNet):
        raise InputError(f"{weights}: was trained on digits; train on footage to separate video")
    if network.settings["step"] not in NETWORKS[name]:
        other = next(key for key, steps in NETWORKS.items() if network.settings["step"] in steps)
        raise InputError(f"{weights}: holds weights for the method {other}, not {name}")
    return network


class Learned:
    def __init__(self, network: Any) -> None:
        self._network, self.context = network.eval(), network.context
        self._turn = Lock()

    def window(self, pixels: int) -> int:
        return min(48, max(4, 3_700_000 // pixels, min(8, 17_000_000 // pixels)))

    def prepare(self, model: Model, sample: Sample) -> Explain:
        return partial(self._explain, model)

    def _explain(self, model: Model, frames: NDArray[Any]) -> list[Estimate]:
        coefficients = model.coefficients(frames)
        large = frames[..., 0].size > SIDE_BY_SIDE
        with self._turn if large else nullcontext():
            logits = self._network.logits(*network_inputs(model, frames, coefficients))
            if large:
                release_memory()
        verdicts = map(Verdict, logits, model.evidence(frames, coefficients))
        return [
            Estimate(verdict, partial(model.background, row), float(row[0]))
            for verdict, row in zip(verdicts, coefficients, strict=True)
        ]


def network_inputs(
    model: Model, frames: NDArray[Any], coefficients: Floats
) -> tuple[Floats, Floats, Floats]:
    """The residual, the background and the noise, as `FootageNet` takes them but for the batch."""
    background = np.einsum("tk,kyxc->tyxc", coefficients[:, :-1], model.images)
    background += coefficients[:, -1, None, None, None]
    residual = model.levels.of(frames)
    residual -= background
    np.maximum(residual, 0, out=residual, where=frames >= ceiling(frames))
    background -= max(float(np.median(model.images[0, ::8, ::8])) - BRIGHTEST, 0)
    residual, background = (
        np.broadcast_to(x.clip(-FARTHEST, FARTHEST, out=x), (*x.shape[:3], 3))
        for x in (residual, background)
    )
    return residual, background, np.moveaxis(np.sqrt(model.variance), 0, -1)
