"""Which kind of language head a model has."""

from typing import Any, Literal

import transformers
from transformers.models.auto import modeling_auto

from mbench.core.errors import MbenchError

Kind = Literal["causal", "masked", "encoder-decoder"]
CLASS_NAMES: dict[Kind, Any] = {
    "encoder-decoder": modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
    "masked": modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES,
    "causal": modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
}


def no_language_head(model: object, why: str) -> MbenchError:
    return MbenchError(
        f"{model} has no language head, so it cannot be asked: {why}. A fine-tuned model is often "
        "saved without one. It can still be probed: leave out the option readout."
    )


def class_with_head(config: Any, model: object) -> Any:
    kind = config.model_type
    if config.is_encoder_decoder and kind in CLASS_NAMES["encoder-decoder"]:
        return transformers.AutoModelForSeq2SeqLM
    if kind in CLASS_NAMES["masked"] and not getattr(config, "is_decoder", False):
        return transformers.AutoModelForMaskedLM
    if kind in CLASS_NAMES["causal"]:
        return transformers.AutoModelForCausalLM
    raise no_language_head(model, f"transformers has none for a {kind} network")


def kind_of(model: Any) -> Kind:
    classes = {base.__name__ for base in type(model).__mro__}
    for kind, names in CLASS_NAMES.items():
        if classes & set(names.values()):
            return kind
    raise no_language_head(type(model).__name__, "load it with AutoModelForCausalLM or its like")


def was_saved_without_head(config: Any) -> bool:
    """Such a checkpoint loads whole only if its head is its embeddings."""
    with_head = {name for names in CLASS_NAMES.values() for name in names.values()}
    saved_as = getattr(config, "architectures", None) or ()
    return any(name not in with_head and "PreTraining" not in name for name in saved_as)
