import torch

# The autoencoder is tiny, and on a busy machine its threads mostly wait for one another.
torch.set_num_threads(1)
