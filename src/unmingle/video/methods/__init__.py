"""The methods that split a window into L and S. A new one is a file here and a line below."""

from collections.abc import Callable
from functools import partial

from unmingle.video.methods.autoencoder import AutoencoderMethod
from unmingle.video.methods.base import Method, MethodOptions
from unmingle.video.methods.lowrank import LowRank
from unmingle.video.methods.network import NetworkMethod
from unmingle.video.methods.rpca import PCP, RefRPCA

METHODS: dict[str, Callable[[MethodOptions], Method]] = {
    "lowrank": LowRank,
    "pcp": PCP,
    "refrpca": RefRPCA,
    "rae": AutoencoderMethod,
    "corona": partial(NetworkMethod.load, "corona"),
    "refrpca-net": partial(NetworkMethod.load, "refrpca-net"),
}

__all__ = ["METHODS", "Method", "MethodOptions"]
