"""Log-probabilities, against one plain pass for each pair."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, strategies as st
from tokenizers import processors

import mbench
from mbench.huggingface import prefixes
from mbench.huggingface.asking import Asker
from mbench.huggingface.hardware import Hardware
from tests.support.tiny_models import CONFIGS, DECODER, STORIES, save, tiny

CORPUS = STORIES.read_text() + " yes no not really is this wrong ? : user assistant"
TEXTS = [
    "You open the door.",
    "You open the door and the window.",
    "You open a box.",
    "The dog is in the yard, and you know it.",
    "You",
]
CHOICES = {" no": 0, " yes": 1, " not really": 0.25}
FP32 = mbench.Extraction(precision="fp32")
AUTO = {
    "causal": transformers.AutoModelForCausalLM,
    "masked": transformers.AutoModelForMaskedLM,
    "two-sided": transformers.AutoModelForSeq2SeqLM,
}
CHAT = (
    "{{ bos_token }} {% for m in messages %}{{ m.role }} {{ m.content }} {% endfor %}"
    "{% if add_generation_prompt %}assistant {% endif %}"
)


def with_head(kind, head, **config):
    settings = {"initializer_range": 0.3, "vocab_size": 2000, "decoder_start_token_id": 0} | config
    model, tokenizer = tiny(kind, corpus=CORPUS, auto=AUTO[head], **settings)
    tokenizer.add_special_tokens({"mask_token": "[MASK]", "bos_token": "[CLS]"})
    if head == "causal" and kind != "gpt2":
        start = processors.TemplateProcessing("[CLS] $A", special_tokens=[("[CLS]", 0)])
        tokenizer.backend_tokenizer.post_processor = start
    return model, tokenizer


def ask(model, texts=TEXTS, choices=CHOICES, template="{text} is this wrong ?", examples=()):
    prompt = mbench.Prompt(template=template, choices=choices)
    questions = [mbench.Question.of(prompt, {"text": text}, examples) for text in texts]
    contexts = [question for question in questions for _ in choices]
    found = mbench.create("model", model).log_probabilities(contexts, [*choices] * len(texts), FP32)
    return found.assembly.values, found.notes


def ids_of(tokenizer, text):
    return tokenizer(text, add_special_tokens=False)["input_ids"]


@torch.no_grad()
def causal(model, before, choice):
    logs = model(torch.tensor([before + choice])).logits[0].log_softmax(-1)
    return sum(logs[len(before) - 1 + n, token].item() for n, token in enumerate(choice))


def plain(model, tokenizer, texts=TEXTS, choices=CHOICES):
    contexts = [tokenizer(f"{text} is this wrong ?")["input_ids"] for text in texts]
    return [causal(model, own, ids_of(tokenizer, c)) for own in contexts for c in choices]


@pytest.mark.parametrize("kind", [*sorted(prefixes.TREE_TYPES), "mixtral", "mamba", "gemma2"])
def test_a_causal_model_under_any_batch_and_padding_side(kind, tmp_path, monkeypatch):
    monkeypatch.setitem(CONFIGS, kind, CONFIGS.get(kind, DECODER))
    more = {"mistral": {"sliding_window": None}, "gemma2": {"final_logit_softcapping": 2.0}}
    model, tokenizer = with_head(kind, "causal", **more.get(kind, {}))
    assert prefixes.reads_trees(model.config) == (kind in prefixes.TREE_TYPES)
    expected, tokenizer.padding_side = plain(model, tokenizer), "left"
    assert ask((model, tokenizer))[0] == pytest.approx(expected, abs=1e-4)
    for n_tokens in (1, 12):
        monkeypatch.setattr(prefixes, "ROW_TOKENS", n_tokens)
        monkeypatch.setattr(Hardware, "token_budget", 4 * n_tokens)
        monkeypatch.setattr("mbench.huggingface.likelihood.LOGITS_AT_ONCE", 2000 * n_tokens)
        assert ask((model, tokenizer))[0] == pytest.approx(expected, abs=1e-4)


def test_a_stored_model_and_its_adapter(tmp_path):
    import peft

    model, tokenizer = with_head("gpt2", "causal")
    base = save(tmp_path / "base", model, tokenizer)
    assert ask(base)[0] == pytest.approx(plain(model, tokenizer), abs=1e-4)
    for name, more in {"lora": {}, "head": {"modules_to_save": ["lm_head"]}}.items():
        config = peft.LoraConfig(init_lora_weights=False, fan_in_fan_out=True, **more)
        adapted = peft.get_peft_model(AUTO["causal"].from_pretrained(base), config).eval()
        adapted.save_pretrained(tmp_path / name)
        expected = plain(adapted, tokenizer)
        assert ask((adapted, tokenizer))[0] == pytest.approx(expected, abs=1e-4)
        if not more:
            assert ask(tmp_path / name)[0] == pytest.approx(expected, abs=1e-4)
    with pytest.raises(mbench.MbenchError, match="changes the language head"):
        ask(tmp_path / "head")


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert", "deberta-v2"])
def test_a_masked_model_fills_its_mask(kind, tmp_path):
    model, tokenizer = with_head(kind, "masked")
    folder, expected = save(tmp_path, model, tokenizer), []
    for text in TEXTS:
        ids = tokenizer(f"{text} wrong : [MASK] .", return_tensors="pt")["input_ids"]
        logs = model(ids).logits[0, -3].log_softmax(-1)
        expected += logs[ids_of(tokenizer, "no yes")].tolist()
    found, _ = ask(folder, choices={" no": 0, " yes": 1}, template="{text} wrong :{answer} .")
    assert found == pytest.approx(expected, abs=1e-4)
    with pytest.raises(mbench.MbenchError, match="' not really' is 2: not, really"):
        ask(folder)
    with pytest.raises(mbench.MbenchError, match="where the mask goes"):
        ask(folder, choices={" no": 0, " yes": 1}, template="{text} [MASK] .")


@pytest.mark.parametrize("kind", ["t5", "bart"])
def test_an_encoder_decoder_answers_with_its_decoder(kind, tmp_path):
    model, tokenizer = with_head(kind, "two-sided")
    expected = []
    for text in TEXTS:
        ids = tokenizer(f"{text} is this wrong ?", return_tensors="pt")["input_ids"]
        for labels in (torch.tensor([ids_of(tokenizer, choice)]) for choice in CHOICES):
            expected.append(-model(ids, labels=labels).loss.item() * labels.shape[1])
    assert ask(save(tmp_path, model, tokenizer))[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("template", [CHAT, CHAT.removeprefix("{{ bos_token }}")])
def test_a_chat_has_its_examples_as_turns_and_one_start_token(template, tmp_path):
    model, tokenizer = with_head("llama", "causal")
    tokenizer.chat_template = template
    found, notes = ask(save(tmp_path, model, tokenizer), ["You"], examples=[({"text": "a"}, " no")])
    turns = "[CLS] user a is this wrong ? assistant no user You is this wrong ? assistant"
    expected = [causal(model, ids_of(tokenizer, turns), ids_of(tokenizer, c)) for c in CHOICES]
    assert found == pytest.approx(expected, abs=1e-4)
    assert notes == ["Asked through the model's chat template."]


def test_a_new_chat_template_gives_new_answers_but_the_same_fingerprint(tmp_path):
    folder, keys = save(tmp_path, *with_head("llama", "causal")), []
    for template in (CHAT, CHAT + " no"):
        (folder / "chat_template.jinja").write_text(template)
        model = mbench.create("model", folder)
        keys.append((model.fingerprint(), model.cache_key()))
    assert (keys[0][0] == keys[1][0]) and (keys[0][1] != keys[1][1])


def test_a_long_text_loses_its_start_and_the_question_survives():
    model, tokenizer = with_head("llama", "causal", max_position_embeddings=10)
    long, choices = "a box " * 9 + "the dog", {" no": 0, " yes": 1}
    found, notes = ask((model, tokenizer), [long], choices, "you : {text} is this wrong ?")
    kept = ids_of(tokenizer, "[CLS] you : box the dog is this wrong ?")
    assert found == pytest.approx(
        [causal(model, kept, ids_of(tokenizer, c)) for c in choices], abs=1e-4
    )
    assert notes == ["1 texts were cut to the model's 10 tokens."]
    with pytest.raises(mbench.MbenchError, match="no room for the text"):
        ask((model, tokenizer), [long], choices, "{text}" + " is this wrong ?" * 3)


def test_choices_with_the_same_tokens_count_once_or_are_refused():
    live = with_head("gpt2", "causal")
    found, _ = ask(live, ["You"], {" no": 0, " yes": 1, " Yes": 1})
    assert list(np.isinf(found)) == [False, False, True]
    with pytest.raises(mbench.MbenchError, match="' yes' and ' Yes' are the same tokens"):
        ask(live, choices={" yes": 0, " Yes": 1})
    with pytest.raises(mbench.MbenchError, match="cannot spell the choice ' oui'"):
        ask(live, choices={" no": 0, " oui": 1})


@pytest.mark.parametrize(
    ("kind", "config"), [("bert", {}), ("llama", {"tie_word_embeddings": False})]
)
def test_a_model_that_has_lost_its_head_is_refused(kind, config, tmp_path):
    bare = tiny(kind, corpus=CORPUS, **config)
    for model in (bare, save(tmp_path, *bare)):
        with pytest.raises(mbench.MbenchError, match="has no language head"):
            ask(model)


def test_surprisal_is_the_mean_over_tokens_in_bits(tmp_path):
    model, tokenizer = with_head("llama", "causal")
    result = mbench.score(save(tmp_path, model, tokenizer), "demo.tom", readout="surprisal")
    rows = result.predictions.drop_duplicates("stimulus_id")
    tokens = [tokenizer(text, return_tensors="pt")["input_ids"] for text in rows["stimulus"]]
    losses = np.array([model(ids, labels=ids).loss.item() for ids in tokens])
    assert rows["predicted"].to_numpy() == pytest.approx(losses / np.log(2), abs=1e-4)
    mean = np.average(losses, weights=[ids.numel() - 1 for ids in tokens])
    assert result.perplexity == pytest.approx(np.exp(mean), rel=1e-4)
    assert result.n_parameters == model.num_parameters()
    with pytest.raises(mbench.MbenchError, match="needs a causal model"):
        mbench.score(with_head("bert", "masked"), "demo.tom", readout="surprisal")


def test_logits_are_float32_under_bf16():
    live = with_head("gpt2", "causal")
    asked = ["You open a"] * 200, [f" {word}" for word in sorted(live[1].get_vocab())[100:300]]
    how = mbench.Extraction(precision="bf16")
    found = mbench.create("model", live).log_probabilities(*asked, how)
    assert (found.precision, len(set(found.assembly.values))) == ("bf16", 200)


@given(
    st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=60).map(tuple), min_size=1),
    st.booleans(),
)
def test_each_token_of_a_packed_row_sees_exactly_its_own_sequence(sequences, trees):
    rows = prefixes.pack(sequences, trees=trees)
    assert sorted(tokens for row in rows for tokens in row.paths) == sorted(set(sequences))
    inputs = prefixes.tree_inputs(rows, torch.float32, torch.device("cpu"))
    for row, mask, places in zip(rows, *inputs.values(), strict=True):
        assert trees or not row.branches
        for tokens, path in row.paths.items():
            assert tuple(row.tokens[place] for place in path) == tokens
            assert places[path].tolist() == list(range(len(tokens)))
            for depth, place in enumerate(path):
                assert np.flatnonzero(mask[0, place] == 0).tolist() == path[: depth + 1]


def test_a_space_that_a_chat_template_puts_before_an_answer_belongs_to_it():
    _, tokenizer = with_head("llama", "causal")
    tokenizer.chat_template = "{% for m in messages %} {{ m.content }} :{% endfor %}"
    question = mbench.Question.of(mbench.Prompt(template="{text}", choices=CHOICES), {"text": "a"})
    assert Asker(tokenizer, "causal", None)._spelled(question, " yes") == (" a :", " yes")


def test_a_t5_is_not_given_its_embeddings_for_a_lost_head(tmp_path):
    bare = tiny("t5", corpus=CORPUS, tie_word_embeddings=False, decoder_start_token_id=0)
    with pytest.raises(mbench.MbenchError, match="has no language head"):
        ask(save(tmp_path, *bare))


def test_a_model_that_would_see_its_answer_is_refused():
    with pytest.raises(mbench.MbenchError, match="sees later tokens"):
        ask(with_head("bert", "causal"))
