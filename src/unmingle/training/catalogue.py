"""The networks that can be trained by name."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from unmingle.errors import InputError
from unmingle.nn import Corona, FootageNet, MaskedRPCANet, RefRPCANet, Unfolded, load
from unmingle.nn.devices import seeded, usable
from unmingle.video.methods import Method, MethodOptions, open_method
from unmingle.video.methods.network import shipped_weights

NETWORKS: dict[str, Callable[..., Unfolded]] = {
    "refrpca-net": RefRPCANet,
    "corona": Corona,
    "corona-garrote": partial(Corona, shrinkage="garrote"),
    "refrpca-net-paper": RefRPCANet.paper,
    "corona-paper": Corona.paper,
}
FOR_FOOTAGE: dict[str, tuple[str, dict[str, Any]]] = {
    "refrpca-net": ("refrpca-net", {"step": "reference", "refit": True}),
    "refrpca-net-unreferenced": ("refrpca-net", {"step": "reweighted", "refit": True}),
    "refrpca-net-unrefitted": ("refrpca-net", {"step": "reference", "refit": False}),
    "corona": ("corona", {"step": "group", "refit": True}),
}
"""The video method that runs each, and its settings."""


def build(name: str, depth: int, seed: int, device: str = "cpu", **changes: object) -> Unfolded:
    """A new network, whose start depends on the seed alone."""
    if name not in NETWORKS:
        raise InputError(f"the network must be one of {', '.join(NETWORKS)}, not {name!r}")
    with seeded(seed):
        return NETWORKS[name](depth, **changes).to(usable(device))


def build_for_footage(
    name: str, start: Path | None, seed: int, device: str
) -> tuple[MaskedRPCANet, Method]:
    """A network with the weights at `start`, or a new one; and the method that labels footage.

    A `FootageNet` cannot be trained further. It teaches a network that has the shipped weights.
    """
    method, settings = _entry(name)
    with seeded(seed):
        network: Any = MaskedRPCANet(**settings)
    teacher = open_method(method if start else "lowrank", MethodOptions(weights=start))
    if start and isinstance(network := load(start), FootageNet):
        network = load(starting_weights(name))
    if network.settings != settings:
        raise InputError(f"{start}: does not hold weights for {name}")
    network.trained = start is not None
    return network.to(usable(device), memory_format=torch.channels_last), teacher


def starting_weights(name: str) -> Path:
    _entry(name)
    if not (path := shipped_weights(name)).exists():
        raise InputError(f"no weights are shipped for {name}; use --from-scratch")
    return path


def _entry(name: str) -> tuple[str, dict[str, Any]]:
    if name not in FOR_FOOTAGE:
        raise InputError(
            f"for footage, the network must be one of {', '.join(FOR_FOOTAGE)}, not {name!r}"
        )
    return FOR_FOOTAGE[name]
