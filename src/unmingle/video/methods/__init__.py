"""The methods that split a window into L and S. A new one is a file here and a line below."""

from collections.abc import Callable
from functools import partial

from unmingle.errors import InputError
from unmingle.video.methods.autoencoder import AutoencoderMethod
from unmingle.video.methods.base import Method, MethodOptions
from unmingle.video.methods.lowrank import LowRank
from unmingle.video.methods.network import NETWORKS, load_method
from unmingle.video.methods.rpca import PCP, RefRPCA

METHODS: dict[str, Callable[[MethodOptions], Method]] = {
    "lowrank": LowRank,
    "pcp": PCP,
    "refrpca": RefRPCA,
    "rae": AutoencoderMethod,
    "corona": partial(load_method, "corona"),
    "refrpca-net": partial(load_method, "refrpca-net"),
}


def open_method(name: str, options: MethodOptions) -> Method:
    if name not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {name!r}")
    if options.weights is not None and name not in NETWORKS:
        raise InputError(f"weights are for the methods {' and '.join(NETWORKS)}, not {name}")
    return METHODS[name](options)


__all__ = ["METHODS", "Method", "MethodOptions", "open_method"]
