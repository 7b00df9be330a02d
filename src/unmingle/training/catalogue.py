"""The networks that can be trained by name."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

import torch

from unmingle.errors import InputError
from unmingle.nn import Corona, FootageNet, RefRPCANet, Unfolded
from unmingle.nn.devices import seeded, usable
from unmingle.nn.footage import SparseStep
from unmingle.video.methods.network import load_network, shipped_weights

NETWORKS: dict[str, Callable[..., Unfolded]] = {
    "refrpca-net": RefRPCANet,
    "corona": Corona,
    "corona-garrote": partial(Corona, shrinkage="garrote"),
    "refrpca-net-paper": RefRPCANet.paper,
    "corona-paper": Corona.paper,
}
FOR_FOOTAGE: dict[str, SparseStep] = {
    "refrpca-net": "reference",
    "refrpca-net-unreferenced": "reweighted",
    "corona": "group",
}


def build(name: str, depth: int, seed: int, device: str = "cpu", **changes: object) -> Unfolded:
    """A new network, whose start depends on the seed alone."""
    if name not in NETWORKS:
        raise InputError(f"the network must be one of {', '.join(NETWORKS)}, not {name!r}")
    with seeded(seed):
        return NETWORKS[name](depth, **changes).to(usable(device))


def build_for_footage(name: str, start: Path | None, seed: int, device: str) -> FootageNet:
    """A network with the weights at `start`, or a new one."""
    step = _step(name)
    with seeded(seed):
        network: Any = (
            load_network(name.removesuffix("-unreferenced"), start, device)
            if start
            else FootageNet(step)
        )
    if network.settings["step"] != step:
        raise InputError(f"{start}: does not hold weights for {name}")
    network.to(usable(device), memory_format=torch.channels_last)
    return cast(FootageNet, network)


def starting_weights(name: str) -> Path:
    _step(name)
    if not (path := shipped_weights(name)).exists():
        raise InputError(f"no weights are shipped for {name}; use --from-scratch")
    return path


def _step(name: str) -> SparseStep:
    if name not in FOR_FOOTAGE:
        raise InputError(
            f"for footage, the network must be one of {', '.join(FOR_FOOTAGE)}, not {name!r}"
        )
    return FOR_FOOTAGE[name]
