"""Robust PCA as networks. These need PyTorch.

- `unfolded/`: refRPCA-Net and CORONA. Equations (5) and (11) are in `layers.py`, and the sparse
  step of equations (9) and (10) is `unmingle.prox.l1_l1`.
- `autoencoder/`: the robust autoencoder.
- `footage/`: the same two unfolded for real video, as `separate_video` runs them by default.
"""

from unmingle.errors import require_extra

require_extra("nn", "torch")

from unmingle.nn.autoencoder.estimator import RobustAutoencoder
from unmingle.nn.footage.network import MaskedRPCANet
from unmingle.nn.footage.unet import FootageNet
from unmingle.nn.svt import singular_value_threshold
from unmingle.nn.unfolded.layers import Unfolded
from unmingle.nn.unfolded.networks import Corona, RefRPCANet
from unmingle.nn.weights import load, save

__all__ = [
    "Corona",
    "FootageNet",
    "MaskedRPCANet",
    "RefRPCANet",
    "RobustAutoencoder",
    "Unfolded",
    "load",
    "save",
    "singular_value_threshold",
]
