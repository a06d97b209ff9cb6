"""Words in context, against literal loops over plain transformers."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

import mbench
from tests.support import stories

WORDS = [f"{word}{'ish,' * (n % 7 == 0)}" for n, word in enumerate(stories.told(130)["word"])]
SIZE = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}


def network(kind, positions):
    """Its tokenizer cuts most words into several tokens."""
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=264, special_tokens=["<s>", "</s>"], initial_alphabet=alphabet
    )
    core.train_from_iterator([" ".join(WORDS)], trainer)
    if kind == "bert":
        core.post_processor = processors.RobertaProcessing(
            ("</s>", 1), ("<s>", 0), add_prefix_space=False
        )
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, bos_token="<s>")
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=264, max_position_embeddings=positions, **SIZE
    )
    torch.manual_seed(0)
    auto = transformers.AutoModel if kind == "bert" else transformers.AutoModelForCausalLM
    return auto.from_config(config).eval(), tokenizer


def dataset(words=WORDS, n_stories=1):
    rows = {"word": words * n_stories, "position": np.tile(range(len(words)), n_stories)}
    rows["story"] = np.repeat(range(n_stories), len(words))
    return mbench.make_word_responses(np.random.default_rng(0).normal(size=len(rows["word"])), rows)


def pieces(tokenizer, words):
    spaced = [words[0], *(f" {word}" for word in words[1:])]
    return [tokenizer(word, add_special_tokens=False)["input_ids"] for word in spaced]


@torch.no_grad()
def run(model, tokens):
    found = model(torch.tensor([tokens]), output_hidden_states=True)
    return torch.stack(found.hidden_states)[:, 0].numpy(), getattr(found, "logits", None)


def sliding(model, tokenizer, size):
    """For each word, its tokens' states and surprisals."""
    by_word = pieces(tokenizer, WORDS)
    tokens, states, bits = sum(by_word, []), [], []  # noqa: RUF017
    assert len(tokens) > size * 1.5
    for start in range(0, len(tokens), size // 2):
        hidden, logits = run(model, [0, *tokens[start : start + size]])
        for place in range(len(states) - start, len(tokens[start : start + size])):
            states.append(hidden[:, place + 1])
            bits.append(-logits[0, place].log_softmax(0)[tokens[start + place]] / np.log(2))
    ends = np.cumsum(list(map(len, by_word)))[:-1]
    return np.split(np.array(states), ends), np.split(np.array(bits), ends)


@pytest.mark.parametrize(("positions", "size"), [(1024, 512), (41, 40)])
def test_a_causal_model_slides_over_a_story(positions, size):
    model, tokenizer = network("gpt2", positions)
    states, bits = sliding(model, tokenizer, size)
    poolings = {"mean": lambda s: s.mean(axis=0), "first": lambda s: s[0], "last": lambda s: s[-1]}
    for pooling, pool in poolings.items():
        ours = mbench.activations(
            (model, tokenizer), dataset(n_stories=2), pooling=pooling, precision="fp32"
        )
        expected = np.stack([pool(own) for own in states * 2], axis=1)
        np.testing.assert_allclose(ours, expected, atol=1e-5)
    found = mbench.score((model, tokenizer), dataset(), readout="surprisal").predictions
    np.testing.assert_allclose(found["predicted"], [own.sum() for own in bits], atol=1e-4)
    assert list(found["stimulus"]) == WORDS


@pytest.mark.parametrize(
    ("kind", "context", "n_words"),
    [("bert", None, 32), ("bert", 3, 3), ("gpt2", 5, 5), ("gpt2", "none", 1)],
)
def test_each_word_is_read_at_the_end_of_its_own_window(kind, context, n_words):
    (model, tokenizer), words = network(kind, 256), WORDS[:70]
    ours = mbench.activations((model, tokenizer), dataset(words), context=context, precision="fp32")
    for n in range(len(words)):
        *before, own = pieces(tokenizer, words[max(0, n + 1 - n_words) : n + 1])
        closing = [1] * (kind == "bert")
        tokens = [0, *(token for word in before for token in word), *own]
        states = run(model, tokens + closing)[0][:, len(tokens) - len(own) : len(tokens)]
        np.testing.assert_allclose(ours[:, n], states.mean(axis=1), atol=1e-5)


@pytest.mark.parametrize("kind", ["bert", "gpt2"])
def test_no_word_sees_a_later_one(kind):
    live = network(kind, 256)
    one, other = (
        mbench.activations(live, dataset([*WORDS[:65], *ending]), precision="fp32")
        for ending in (WORDS[65:80], WORDS[100:115])
    )
    np.testing.assert_allclose(one[:, :65], other[:, :65], atol=1e-5)
    assert not np.allclose(one[:, 65:], other[:, 65:], atol=1e-2)


def test_a_sentence_is_read_after_its_passage_as_far_as_that_fits():
    model, tokenizer = network("gpt2", 48)
    sentences = [" ".join(WORDS[n : n + 6]) for n in range(0, 144, 6)]
    rows = pd.DataFrame(
        {"text": sentences, "passage": np.arange(24) // 4, "rating": np.sin(range(24))}
    )
    ours = mbench.activations((model, tokenizer), rows, context="passage", precision="fp32")
    assert "cut to the last 48 tokens" in ours.attrs["notes"]
    for n, sentence in enumerate(sentences):
        *before, own = pieces(tokenizer, sentences[n - n % 4 : n + 1])
        states = run(model, [*(token for one in before for token in one), *own][-48:])[0]
        found = ours[:, list(ours["stimulus"].values).index(sentence)]
        np.testing.assert_allclose(found, states[:, -len(own) :].mean(axis=1), atol=1e-5)


def test_surprisal_in_a_window_of_words_and_as_a_feature():
    (model, tokenizer), words = network("gpt2", 256), WORDS[:70]
    found = mbench.score((model, tokenizer), dataset(words), readout="surprisal", context=2)
    before, own = pieces(tokenizer, words[40:42])
    logs = run(model, [0, *before, *own])[1][0].log_softmax(-1)
    bits = -sum(logs[len(before) + n, token] for n, token in enumerate(own)) / np.log(2)
    assert found.predictions["predicted"][41] == pytest.approx(float(bits), abs=1e-4)

    told = stories.told(200)
    rows = stories.recorded(told)
    series = mbench.make_time_series(rows[["left", "right"]], rows[["subject", "time"]], told)
    with pytest.raises(mbench.MbenchError, match="readout=fitted-surprisal"):
        mbench.score((model, tokenizer), series, readout="surprisal")
    assert (
        "word-rate" in mbench.score((model, tokenizer), series, readout="fitted-surprisal").controls
    )
