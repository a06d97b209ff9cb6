"""--precision auto: bf16 where the hardware has it and the model is shown to bear it."""

import json
import logging
from collections.abc import Callable
from dataclasses import replace
from typing import get_args

from mbench.core.errors import MbenchError, is_out_of_memory
from mbench.core.features import Extraction, Pooling
from mbench.huggingface.checkpoint import Use
from mbench.huggingface.hardware import Hardware
from mbench.huggingface.network import Network
from mbench.huggingface.probes import MAX_DRIFT, drift, probe
from mbench.store.digests import digest, remembered

MAX_TRAINING_DRIFT = 0.1  # dropout disturbs the states far more than this
DRIFTS = r'\{("\w+": (\d+\.\d+|Infinity)(, )?){3}\}'

log = logging.getLogger(__name__)


def in_sound_precision(
    load: Callable[[Hardware, Use], Network],
    hardware: Hardware,
    how: Extraction,
    use: Use,
    model_key: str | None,
) -> Network:
    """A network for `how`. What the check finds is remembered under any `model_key`."""
    if use == "language" and how.precision == "auto":  # bf16 would turn close answers round
        return load(replace(hardware, bf16=False), use)
    if how.precision != "auto" or not hardware.bf16:
        network = load(hardware, use)
        if network.is_quantised and how.precision != "auto":
            raise MbenchError("A quantised model runs as it is stored. Leave the precision out.")
        return network

    fp32, checked = replace(hardware, bf16=False), []

    def check() -> str:
        checked.append(load(fp32, use))
        return json.dumps(_drifts_in_bf16(checked[0]))

    key = digest(model_key, hardware.device.type)
    drifts = json.loads(remembered(key, DRIFTS, check) if model_key else check())
    is_sound = drifts[how.pooling] <= (MAX_TRAINING_DRIFT if use == "training" else MAX_DRIFT)
    if use == "training" and not is_sound:
        log.info("bf16 is too coarse for this model, so it trains in fp32, and more slowly.")
    chosen = hardware if is_sound else fp32
    if checked and is_sound and hasattr(checked[0].whole, "hf_device_map"):
        checked.clear()  # in bf16 it may need fewer devices
    network = checked[0] if checked else load(chosen, use)
    network.hardware = chosen
    return network


def _drifts_in_bf16(network: Network) -> dict[str, float]:
    unsound = dict.fromkeys(get_args(Pooling), float("inf"))
    if network.is_quantised:
        return unsound
    exact = probe(network)
    network.hardware = replace(network.hardware, bf16=True)
    try:
        rough = probe(network)
    except RuntimeError as error:  # some architectures, such as DeBERTa v1, cannot run in bf16
        if is_out_of_memory(error):
            raise
        return unsound
    return {pooling: round(drift(exact[pooling], rough[pooling]), 4) for pooling in exact}
