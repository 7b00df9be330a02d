import torch

# The tensors here are tiny, and PyTorch's threads wait for one another on a busy machine.
torch.set_num_threads(1)
