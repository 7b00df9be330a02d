"""Robust PCA as networks. These need PyTorch.

- `unfolded/`: refRPCA-Net and CORONA. Equations (5) and (11) are in `layers.py`, and the sparse
  step of equations (9) and (10) is `unmingle.prox.l1_l1`.
- `autoencoder/`: the robust autoencoder.
- `footage.py`: the segmentation network that `separate_video` uses.
"""

from unmingle.errors import require_extra

require_extra("nn", "torch", "safetensors")

from unmingle.nn.autoencoder.estimator import RobustAutoencoder
from unmingle.nn.footage import FootageNet
from unmingle.nn.svt import singular_value_threshold
from unmingle.nn.unfolded.layers import Unfolded
from unmingle.nn.unfolded.networks import Corona, RefRPCANet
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
