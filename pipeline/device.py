"""Where tensors live."""

import torch


def best_device() -> torch.device:
    """CUDA when present. An empty CUDA_VISIBLE_DEVICES forces the CPU."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    # TF32 convolutions are the default, and keep only three digits.
    torch.backends.cudnn.allow_tf32 = False
    return torch.device("cuda")
