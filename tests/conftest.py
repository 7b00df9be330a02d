import torch
from hypothesis import Phase, settings

# The tensors here are tiny, and PyTorch's threads wait for one another on a busy machine.
torch.set_num_threads(1)

# Property tests are seeded and quick: a failing example is reported as found, not shrunk.
settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, phases=[Phase.explicit, Phase.generate]
)
settings.load_profile("quick")
