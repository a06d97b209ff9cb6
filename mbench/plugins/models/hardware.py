"""Choosing the device and the precision."""

from dataclasses import dataclass

import torch

from mbench.core.errors import MbenchError


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool

    @property
    def token_budget(self) -> int:
        """Tokens a batch, padding included."""
        return 1024 if self.device.type == "cpu" else 4096

    def autocast(self) -> torch.autocast:
        """Matrix products in bf16; sums, norms and the residual stream stay in float32."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def describe(self) -> dict[str, str]:
        return {"device": str(self.device), "precision": "bf16" if self.bf16 else "fp32"}


def choose_hardware(device: str, precision: str) -> Hardware:
    chosen = _device(device)
    return Hardware(chosen, _has_bf16(chosen) if precision == "auto" else precision == "bf16")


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
