"""Robust PCA unfolded into networks: each layer is a solver's step, with learned constants."""

from unmingle.errors import require_extra

require_extra("nn", "torch", "safetensors")

from unmingle.nn.networks import Corona, RefRPCANet
from unmingle.nn.spectral import singular_value_threshold
from unmingle.nn.unfolded import Unfolded
from unmingle.nn.weights import load, save

__all__ = ["Corona", "RefRPCANet", "Unfolded", "load", "save", "singular_value_threshold"]
