"""Where tensors live."""

import torch


def best_device() -> torch.device:
    """CUDA when present. An empty CUDA_VISIBLE_DEVICES forces the CPU."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    # TF32 convolutions are the default, and keep only three digits.
    torch.backends.cudnn.allow_tf32 = False
    return torch.device("cuda")


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without instructions of its own, bfloat16 is emulated, and far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))


def send(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Without waiting for the device, which a copy from memory that is not pinned may do."""
    if tensor.is_cpu and device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)
