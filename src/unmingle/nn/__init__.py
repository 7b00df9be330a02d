"""Robust PCA as networks: solvers unfolded into layers, and robust autoencoders."""

from unmingle.errors import require_extra

require_extra("nn", "torch", "safetensors")

from unmingle.nn.autoencoder import RobustAutoencoder
from unmingle.nn.footage import FootageNet
from unmingle.nn.networks import Corona, RefRPCANet
from unmingle.nn.spectral import singular_value_threshold
from unmingle.nn.unfolded import Unfolded
from unmingle.nn.weights import load, save

__all__ = [
    "Corona",
    "FootageNet",
    "RefRPCANet",
    "RobustAutoencoder",
    "Unfolded",
    "load",
    "save",
    "singular_value_threshold",
]
