"""--precision auto: bf16 where the hardware has it and the model is shown to bear it."""

from collections.abc import Callable
from dataclasses import replace

from mbench.core.contracts import Extraction
from mbench.core.digests import code_digest, digest, library_versions, remembered
from mbench.core.errors import MbenchError
from mbench.plugins.models.hardware import Hardware
from mbench.plugins.models.network import Network
from mbench.plugins.models.probes import agree, probe

VERDICT = r"bf16 suits:( [a-z]+)*\."


def in_sound_precision(
    load: Callable[[Hardware], Network], hardware: Hardware, how: Extraction, model: str | None
) -> Network:
    """A network for `how`. The verdict is remembered under the fingerprint `model`, if any."""
    if how.precision != "auto" or not hardware.bf16:
        network = load(hardware)
        if network.is_quantised and how.precision != "auto":
            raise MbenchError("A quantised model runs as it is stored. Leave the precision out.")
        return network

    fp32, checked = replace(hardware, bf16=False), []

    def verdict() -> str:
        checked.append(network := load(fp32))
        return " ".join(["bf16 suits:", *_sound_poolings(network)]) + "."

    key = digest("bf16", model, hardware.device.type, code_digest(__name__), library_versions())
    suits = how.pooling in (remembered(key, VERDICT, verdict) if model else verdict())
    chosen = hardware if suits else fp32
    network = checked[0] if checked else load(chosen)
    network.hardware = fp32 if network.is_quantised else chosen
    return network


def _sound_poolings(network: Network) -> list[str]:
    if network.is_quantised:
        return []
    exact = probe(network)
    network.hardware = replace(network.hardware, bf16=True)
    rough = probe(network)
    return [pooling for pooling in exact if agree(exact, rough, pooling)]
