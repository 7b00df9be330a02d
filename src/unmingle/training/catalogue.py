"""The networks that can be trained by name."""

from collections.abc import Callable
from functools import partial

import torch

from unmingle.errors import InputError
from unmingle.nn import Corona, RefRPCANet, Unfolded

NETWORKS: dict[str, Callable[..., Unfolded]] = {
    "refrpca-net": RefRPCANet,
    "corona": Corona,
    "corona-garrote": partial(Corona, shrinkage="garrote"),
    "refrpca-net-paper": RefRPCANet.paper,
    "corona-paper": Corona.paper,
}


def build(name: str, depth: int, seed: int, device: str = "cpu", **changes: object) -> Unfolded:
    """A new network, whose start depends on the seed alone."""
    if name not in NETWORKS:
        raise InputError(f"the network must be one of {', '.join(NETWORKS)}, not {name!r}")
    try:
        torch.zeros(1, dtype=torch.float64, device=device).item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"the device {device!r} cannot be used: {cause}") from error
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return NETWORKS[name](depth, **changes).to(device)
