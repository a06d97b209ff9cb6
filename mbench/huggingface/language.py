"""Which kind of language head a model has."""

import re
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
WITH_HEAD = re.compile("LMHead|CausalLM|MaskedLM|ConditionalGeneration|PreTraining|MTModel")
TIED_HEAD = "It was saved without a language head, and answers through its tied embeddings."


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
            return "causal" if getattr(model.config, "causal", False) else kind  # XLM may be either
    raise no_language_head(type(model).__name__, "load it with AutoModelForCausalLM or its like")


def head_notes(model: Any) -> list[str]:
    """A checkpoint without its head loads whole where transformers ties that to the embeddings."""
    config = model.config
    is_bare = any(not WITH_HEAD.search(name) for name in config.architectures or ())
    # It ties every T5's, although those that do not scale their outputs have one of their own.
    is_replaced = not getattr(config, "scale_decoder_outputs", True) and (
        model.get_output_embeddings().weight is model.get_input_embeddings().weight
    )
    if is_replaced or (is_bare and config.is_encoder_decoder):
        raise no_language_head(config.name_or_path or "The model", "it was saved without")
    return [TIED_HEAD] if is_bare else []


def decoder_opening(model: Any) -> tuple[int, ...]:
    """The tokens that a decoder is given before it writes."""
    settings = (model.generation_config, model.config)
    starts = (getattr(own, "decoder_start_token_id", None) for own in settings)
    start = next((token for token in starts if token is not None), None)
    if start is None and "decoder" in model.config.sub_configs:
        start = model.config.decoder.bos_token_id
    if start is None:
        raise MbenchError("The model has no decoder_start_token_id. Set it in its configuration.")
    forced = model.generation_config.forced_bos_token_id
    return (start,) if forced is None else (start, forced)
