"""Networks on disk, with the settings that build them."""

import os
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from unmingle.errors import InputError
from unmingle.nn.devices import usable
from unmingle.nn.footage.motion import MotionNet
from unmingle.nn.footage.network import MaskedRPCANet
from unmingle.nn.footage.unet import FootageNet
from unmingle.nn.unfolded.layers import Unfolded
from unmingle.nn.unfolded.networks import Corona, RefRPCANet
from unmingle.weight_files import Header, read_weights, write_weights

NETWORKS: dict[str, type[Unfolded | MaskedRPCANet | FootageNet | MotionNet]] = {
    kind.__name__: kind for kind in (Corona, RefRPCANet, MaskedRPCANet, FootageNet, MotionNet)
}
MAX_DEPTH = 1000  # Layers that a file may ask for.

FilePath = str | os.PathLike[str]


def save(network: Unfolded | MaskedRPCANet | FootageNet | MotionNet, path: FilePath) -> None:
    """Write a network's weights, with the settings that build it.

    Parameters
    ----------
    network : RefRPCANet, Corona, MaskedRPCANet or FootageNet
        The network to save.
    path : path
        The safetensors file. It is replaced atomically.
    """
    name = next(name for name, kind in NETWORKS.items() if isinstance(network, kind))
    write_tensors(Path(path), network.state_dict(), {"network": name, "settings": network.settings})


def load(
    path: FilePath, device: str | torch.device = "cpu"
) -> Unfolded | MaskedRPCANet | FootageNet | MotionNet:
    """Return the network that `save` wrote. A damaged or foreign file raises `InputError`.

    Parameters
    ----------
    path : path
        The safetensors file.
    device : str or torch.device
        Where to put the network.
    """
    tensors, header = read_tensors(Path(path))
    try:
        if dict(header["settings"]).get("depth", 1) > MAX_DEPTH:
            raise ValueError(f"it has more than {MAX_DEPTH} layers")
        with torch.device("meta"):  # Takes no memory until the file's own tensors are assigned.
            network = NETWORKS[header["network"]](**header["settings"])
        network.load_state_dict(tensors, assign=True)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path}: does not hold a network of unmingle's: {cause}") from error
    return network.to(usable(device))


def write_tensors(path: Path, tensors: dict[str, Tensor], header: Header) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_weights(path, tensors, header, safetensors.torch.save)


def read_tensors(path: Path) -> tuple[dict[str, Tensor], Header]:
    def is_finite(tensor: Tensor) -> Tensor:
        # Not every type of number has `isfinite`, but all convert to this one.
        return tensor.to(torch.complex128).isfinite().all()

    return read_weights(path, safetensors.torch.load, is_finite)
