"""The networks that can be trained by name."""

from collections.abc import Callable
from functools import partial

from unmingle.errors import InputError
from unmingle.nn import Corona, RefRPCANet, Unfolded
from unmingle.nn.devices import seeded, usable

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
    with seeded(seed):
        return NETWORKS[name](depth, **changes).to(usable(device))
