"""Choosing the device and the precision, and placing a model's weights."""

from dataclasses import dataclass
from typing import Any

import torch

from mbench.core.errors import MbenchError
from mbench.runtime.machine import free_memory

SHARE_FOR_WEIGHTS = 0.8  # of a GPU's free memory; activations need the rest


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool
    spreads: bool = False  # whether other GPUs and the host may take what does not fit

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.bf16 else torch.float32

    @property
    def token_budget(self) -> int:
        """Tokens a batch, padding included."""
        return 1024 if self.device.type == "cpu" else 4096

    def autocast(self) -> torch.autocast:
        """Matrix products in bf16; sums, norms and the residual stream stay in float32."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def describe(self) -> dict[str, str]:
        return {"device": str(self.device), "precision": "bf16" if self.bf16 else "fp32"}

    def free_memory(self) -> int:
        """Bytes that this process could hold on the device, those that it has included."""
        if self.device.type == "cpu":
            return free_memory()
        if self.device.type == "mps":
            return torch.mps.recommended_max_memory()
        free, _ = torch.accelerator.get_memory_info(self.device)
        return free + torch.accelerator.memory_reserved(self.device)

    def placement(self, weight_bytes: int) -> dict[str, Any]:
        """from_pretrained's arguments for weights of this size."""
        if not self.spreads or weight_bytes <= SHARE_FOR_WEIGHTS * self.free_memory():
            return {"device_map": self.device}
        gpus = range(torch.accelerator.device_count())
        free = {n: torch.accelerator.get_memory_info(n)[0] for n in gpus}
        room = {n: int(SHARE_FOR_WEIGHTS * n_bytes) for n, n_bytes in free.items()}
        return {"device_map": "sequential", "max_memory": {**room, "cpu": free_memory()}}


def choose_hardware(device: str, precision: str) -> Hardware:
    chosen = _device(device)
    bf16 = _has_bf16(chosen) if precision == "auto" else precision == "bf16"
    return Hardware(chosen, bf16, spreads=device == "auto" and chosen.type == "cuda")


def _device(name: str) -> torch.device:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        return accelerator or torch.device("cpu")
    present = ["cpu"]
    if accelerator:
        numbered = (f"{accelerator.type}:{n}" for n in range(torch.accelerator.device_count()))
        present += [accelerator.type, *numbered]
    if name not in present:
        raise MbenchError(f"There is no device {name!r} here. Choose from: {', '.join(present)}.")
    return torch.device(name)


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities() if device.type == "cpu" else {}
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))
