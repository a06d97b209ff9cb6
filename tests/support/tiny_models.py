"""Two-layer models of the real architectures, with random weights."""

import io
import json
import re
from collections import Counter
from pathlib import Path

import sentencepiece
import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

import mbench

SIZE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
ENCODER = {**SIZE, "intermediate_size": 64}
DECODER = {**ENCODER, "num_key_value_heads": 2, "head_dim": 16}
# What sets deberta-v2-xlarge apart from the configuration's defaults.
DEBERTA = {
    "relative_attention": True,
    "position_buckets": 256,
    "norm_rel_ebd": "layer_norm",
    "share_att_key": True,
    "pos_att_type": "p2c|c2p",
    "conv_kernel_size": 3,
    "conv_act": "gelu",
    "position_biased_input": False,
    "type_vocab_size": 0,
    "pooler_hidden_size": 32,
}
CONFIGS = {
    "bert": ENCODER,
    "roberta": {**ENCODER, "max_position_embeddings": 514},
    "deberta-v2": ENCODER | DEBERTA,
    "gpt2": {**SIZE, "bos_token_id": 0, "eos_token_id": 0},
    "distilbert": {"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 64},
    "xlm-roberta": {**ENCODER, "max_position_embeddings": 514},
    "t5": {**SIZE, "d_ff": 64, "d_kv": 16},
    "bart": {"d_model": 32, "encoder_layers": 2, "decoder_layers": 1, "encoder_ffn_dim": 64},
    "fnet": {"hidden_size": 32, "num_hidden_layers": 2, "intermediate_size": 64},
    "deberta": ENCODER,
    "llama": DECODER,
    "mixtral": {**DECODER, "num_local_experts": 4},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2},
    "rwkv": {"hidden_size": 32, "num_hidden_layers": 3, "rescale_every": 1},
    "funnel": {
        **{"block_sizes": [1, 1], "d_model": 32, "n_head": 2, "d_head": 16, "d_inner": 64},
        "architectures": ["FunnelModel"],
    },
    "canine": ENCODER,
    "t5gemma": {"encoder": DECODER, "decoder": DECODER},
    "llama4": {
        "text_config": {**DECODER, "intermediate_size_mlp": 64, "num_local_experts": 2},
        "vision_config": {
            **ENCODER,
            **dict.fromkeys(
                ["vision_output_dim", "projector_input_dim", "projector_output_dim"], 8
            ),
            "image_size": 28,
        },
    },
    "gemma3n_text": {
        **DECODER,
        "vocab_size_per_layer_input": 2000,
        "num_kv_shared_layers": 0,
        "activation_sparsity_pattern": [0.0, 0.0],
    },
}
STORIES = Path(mbench.__file__).parent / "plugins/benchmarks/demo/stories.csv"


def word_tokenizer(corpus=None, *, special_tokens=True, **settings):
    counts = Counter(re.findall(r"\w+|[^\w\s]", (corpus or STORIES.read_text()).lower()))
    words = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", *sorted(counts)]
    core = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "[UNK]"))
    core.normalizer, core.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.BertPreTokenizer()
    if special_tokens:
        core.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
        settings["pad_token"] = "[PAD]"
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, unk_token="[UNK]", **settings
    )


def tiny(kind="bert", *, corpus=None, seed=0, auto=transformers.AutoModel, **config):
    """A model and its tokenizer."""
    tokenizer = word_tokenizer(corpus, special_tokens=kind != "gpt2")
    words = {"vocab_size": len(tokenizer), "pad_token_id": 1}
    settings = words | CONFIGS[kind] | config
    for part in settings.keys() & {"encoder", "decoder", "text_config"}:
        settings[part] = words | settings[part]
    torch.manual_seed(seed)
    return auto.from_config(transformers.AutoConfig.for_model(kind, **settings)).eval(), tokenizer


def save(folder, model, tokenizer):
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_deberta(folder, corpus=None, n_pieces=900):
    """As microsoft/deberta-v2-xlarge is published: spm.model and pytorch_model.bin, no more."""
    folder.mkdir(parents=True, exist_ok=True)
    pieces = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter((corpus or STORIES.read_text()).splitlines()),
        model_writer=pieces,
        vocab_size=n_pieces,
        hard_vocab_limit=False,
        minloglevel=2,
        **{"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3},
        **{"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"},
    )
    (folder / "spm.model").write_bytes(pieces.getvalue())
    tokenizer_config = {"do_lower_case": False, "vocab_type": "spm"}
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer_config))
    model, _ = tiny("deberta-v2", vocab_size=1000, pad_token_id=0)
    model.config.save_pretrained(folder)
    weights = {f"deberta.{name}": tensor for name, tensor in model.state_dict().items()}
    torch.save(
        weights | {"lm_predictions.lm_head.bias": torch.zeros(1000)}, folder / "pytorch_model.bin"
    )
    return folder


def hub_snapshot(hub_cache, repo, commit="a" * 40):
    """The folder in which a Hub cache keeps the main branch of `repo`."""
    root = hub_cache / f"models--{repo.replace('/', '--')}"
    (root / "refs").mkdir(parents=True, exist_ok=True)
    (root / "refs/main").write_text(commit)
    return root / "snapshots" / commit
