import json
import shutil

import numpy as np
import peft
import pytest
import torch
import transformers
from hypothesis import given, strategies as st
from safetensors.torch import load_file, save_file

import mbench
from mbench.core.assemblies import make_labels, stimuli_of
from mbench.huggingface.batching import batches
from mbench.huggingface.fast_inference import BLOCKS
from mbench.huggingface.hardware import choose_hardware
from mbench.huggingface.network import Network
from mbench.registry import default_registry
from mbench.scoring.features import Reader
from tests.support.tiny_models import hub_snapshot, save, save_deberta, tiny, word_tokenizer

TEXTS = ["You knew", "You knew the brake cable was about to snap"]


def activations(spec, texts=TEXTS, fresh=False, **how):
    """As a score would read them, with the notes and the precision as attributes."""
    ids = [f"{n:03d}" for n in range(len(texts))]
    dataset = mbench.Dataset(
        make_labels(range(len(texts)), {"stimulus": texts, "stimulus_id": ids})
    )
    plugins = mbench.create("readout", "probe"), default_registry().create("model", spec)
    found = Reader(*plugins, mbench.Extraction(**{"precision": "fp32"} | how), fresh=fresh).read(
        dataset
    )
    return found.assembly.assign_attrs(notes=found.notes, precision=found.precision)


def one_by_one(model, tokenizer, pooling="mean", texts=TEXTS):
    take = {"mean": lambda s: s.mean(0), "first": lambda s: s[0], "last": lambda s: s[-1]}[pooling]
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model
    with torch.no_grad():
        ids = [torch.tensor([tokenizer(text)["input_ids"]]) for text in texts]
        outputs = [encoder(input_ids=row, output_hidden_states=True).hidden_states for row in ids]
    return np.array([[take(s[0]).numpy() for s in states] for states in outputs]).swapaxes(0, 1)


@pytest.mark.parametrize("kind", [*BLOCKS, "t5", "bart", "fnet"])
@pytest.mark.parametrize("pooling", ["mean", "first", "last"])
def test_batched_activations_equal_those_of_single_texts(kind, pooling):
    model, tokenizer = tiny(kind)
    tokenizer.padding_side = "left"
    found = activations((model, tokenizer), pooling=pooling)
    np.testing.assert_allclose(found, one_by_one(model, tokenizer, pooling), atol=2e-5)
    assert list(found["layer"]) == ["0", "1", "2"]


@pytest.mark.parametrize("kind", [*BLOCKS, "t5", "bart"])
def test_a_folder_gives_what_the_live_model_gives(kind, tmp_path):
    model, tokenizer = tiny(kind)
    found = activations(save(tmp_path / "m", model, tokenizer))
    np.testing.assert_allclose(found, one_by_one(model, tokenizer), atol=2e-5)


@pytest.mark.parametrize("kind", [*BLOCKS, "t5"])
def test_bf16_stays_close_to_fp32(kind, tmp_path):
    folder = save(tmp_path / "m", *tiny(kind))
    rough, exact = activations(folder, precision="bf16"), activations(folder)
    assert rough.dtype == "float32"
    assert rough.attrs["precision"] == "bf16"
    assert 0 < abs(rough - exact).max() < 0.05


@given(st.lists(st.integers(1, 80), min_size=1), st.integers(1, 200), st.booleans())
def test_batches_hold_every_row_once_within_the_budget(lengths, budget, padding):
    found = batches(lengths, budget, padding=padding)
    assert sorted(row for rows in found for row in rows) == list(range(len(lengths)))
    for widths in ([lengths[row] for row in rows] for rows in found):
        assert len(widths) == 1 or max(widths) * len(widths) <= budget
        assert padding or len(set(widths)) == 1


def test_the_model_limits_the_length_when_the_tokenizer_does_not():
    model, tokenizer = tiny()
    tokenizer.truncation_side = "left"
    assert tokenizer.model_max_length > 1e20
    found = activations((model, tokenizer), ["you " * 510 + "knew " * 88, "you " * 510])
    assert found.attrs["notes"][0] == "1 of 2 texts were cut to the model's 512 tokens."
    np.testing.assert_allclose(found[:, 0], found[:, 1], atol=1e-6)


def test_roberta_loses_two_positions():
    texts = ["you " * (n_tokens - 2) for n_tokens in (16, 17, 18)]
    found = activations(tiny("roberta", max_position_embeddings=18), texts)
    assert found.attrs["notes"][0] == "2 of 3 texts were cut to the model's 16 tokens."


def test_deberta_loads_under_its_name_from_sentencepiece_and_a_bin_file(hub_cache):
    folder = save_deberta(hub_snapshot(hub_cache, "microsoft/deberta-v2-xlarge"))
    model = transformers.AutoModel.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    assert tokenizer.unk_token_id not in tokenizer(TEXTS[1])["input_ids"]
    np.testing.assert_allclose(
        activations("deberta-v2-xlarge"), one_by_one(model, tokenizer), atol=2e-5
    )


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_weights_are_computed_in_float32(dtype, tmp_path):
    model, tokenizer = tiny()
    found = activations(save(tmp_path / "m", model.to(dtype), tokenizer))
    assert found.dtype == "float32"
    np.testing.assert_allclose(found, one_by_one(model.float(), tokenizer), atol=2e-5)


def test_a_plugin_may_return_a_bf16_tensor():
    stimuli = stimuli_of(make_labels([0, 1], {"stimulus": TEXTS}))
    made = mbench.make_activations(torch.full((1, 2, 3), 1.5, dtype=torch.bfloat16), stimuli)
    assert made.dtype == "float32"
    assert (made == 1.5).all()


def test_missing_weights_are_listed_but_a_missing_pooler_is_fine(bert_folder, tmp_path):
    folder = shutil.copytree(bert_folder, tmp_path / "m")
    weights = {
        k: v for k, v in load_file(bert_folder / "model.safetensors").items() if "pooler" not in k
    }
    save_file(weights, folder / "model.safetensors")
    np.testing.assert_array_equal(activations(folder), activations(bert_folder))
    weights["renamed"] = weights.pop("encoder.layer.1.output.dense.weight")
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(
        mbench.MbenchError, match=r"random: encoder\.layer\.1\.output\.dense\.weight"
    ):
        activations(folder)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda f: [p.unlink() for p in f.glob("tokenizer*")], "no tokenizer files"),
        (lambda f: (f / "tokenizer.json").unlink(), "Cannot load|no vocabulary"),
        (lambda f: (f / "config.json").unlink(), "no config.json"),
        (lambda f: (f / "model.safetensors").write_bytes(b"\x10" * 99), "Cannot load"),
        (
            lambda f: word_tokenizer(
                " ".join(f"a{n}" for n in range(999)) + " you"
            ).save_pretrained(f),
            "lacks",
        ),
    ],
)
def test_an_incomplete_folder_is_refused(harm, message, bert_folder, tmp_path):
    folder = shutil.copytree(bert_folder, tmp_path / "m")
    harm(folder)
    with pytest.raises(mbench.MbenchError, match=message):
        activations(folder)


def test_code_in_a_checkpoint_never_runs(bert_folder, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    pickled = shutil.copytree(bert_folder, tmp_path / "pickled")
    (pickled / "model.safetensors").unlink()
    torch.save({"weight": Payload()}, pickled / "pytorch_model.bin")
    custom = shutil.copytree(bert_folder, tmp_path / "custom")
    (custom / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}
    (custom / "config.json").write_text(json.dumps(config))
    for folder in (pickled, custom):
        with pytest.raises(mbench.MbenchError, match="never run"):
            activations(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("auto", "settings"),
    [
        (transformers.AutoModel, {}),
        (transformers.AutoModelForSequenceClassification, {"task_type": "SEQ_CLS"}),
        (transformers.AutoModelForMaskedLM, {"alpha_pattern": {r"^bert\.encoder.*query": 64}}),
        (transformers.AutoModelForMaskedLM, {"use_dora": True, "layers_to_transform": [1]}),
        (transformers.AutoModel, {"modules_to_save": ["word_embeddings"]}),
    ],
)
def test_a_lora_adapter_is_applied(auto, settings, bert_folder, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(bert_folder)
    adapted = peft.get_peft_model(auto.from_pretrained(bert_folder), peft.LoraConfig(**settings))
    for parameter in (p for p in adapted.parameters() if p.requires_grad):
        torch.nn.init.normal_(parameter, std=0.3)
    adapted.eval().save_pretrained(tmp_path / "adapter")
    expected = one_by_one(adapted.get_base_model().base_model, tokenizer)
    np.testing.assert_allclose(activations(tmp_path / "adapter"), expected, atol=1e-4)
    np.testing.assert_allclose(activations((adapted, tokenizer)), expected, atol=1e-4)
    assert abs(activations(bert_folder) - expected).max() > 0.01


def test_a_live_model_is_left_as_it_was():
    model, tokenizer = tiny(auto=transformers.AutoModelForSequenceClassification)
    before = {name: tensor.clone() for name, tensor in model.train().state_dict().items()}
    first = mbench.score(model, "demo.tom", tokenizer=tokenizer, precision="bf16")
    assert model.training
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    torch.nn.init.normal_(model.bert.embeddings.word_embeddings.weight)
    assert (
        mbench.score(model, "demo.tom", tokenizer=tokenizer, precision="bf16").score != first.score
    )
    with pytest.raises(mbench.MbenchError, match="needs its tokenizer"):
        mbench.score(model, "demo.tom")


@pytest.fixture
def passes(monkeypatch):
    """The texts of each pass through a network."""
    calls, pooled = [], Network.pooled
    monkeypatch.setattr(Network, "pooled", lambda *args: calls.append(args[1]) or pooled(*args))
    return calls


def test_activations_are_cached_by_content(bert_folder, tmp_path, passes):
    first = activations(bert_folder, TEXTS * 2)
    moved = activations(shutil.copytree(bert_folder, tmp_path / "m"), TEXTS[::-1], layers="2")
    assert passes == [TEXTS]
    np.testing.assert_array_equal(moved.sel(layer="2")[::-1], first.sel(layer="2")[:2])


def test_each_change_is_recomputed(tmp_path, passes):
    folder = save(tmp_path / "m", *tiny())
    seen = [activations(folder), activations(folder, pooling="last")]
    seen.append(activations(folder, ["You thought", TEXTS[1]]))
    seen.append(activations(save(folder, *tiny(seed=1))))
    assert len({found.values.tobytes() for found in seen}) == len(passes) == 4


def test_a_damaged_cache_entry_is_recomputed(bert_folder, tmp_path, passes):
    first = activations(bert_folder)
    (entry,) = (tmp_path / "cache/activations").iterdir()
    content = bytearray(entry.read_bytes())
    content[400] ^= 1
    entry.write_bytes(content)
    np.testing.assert_array_equal(activations(bert_folder), first)
    assert len(passes) == 2


def test_an_absent_device_or_layer_is_named(bert_folder):
    with pytest.raises(mbench.MbenchError, match=r"no device 'cuda:9'.*cpu"):
        activations(bert_folder, device="cuda:9")
    with pytest.raises(mbench.MbenchError, match="no layer 7. Its layers are 0, 1, 2"):
        activations(bert_folder, layers="1,7")


def test_a_cased_vocabulary_is_never_lower_cased_for_want_of_a_file(tmp_path):
    tiny()[0].save_pretrained(tmp_path / "m")
    (tmp_path / "m/vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nThe\nthe\n")
    with pytest.raises(mbench.MbenchError, match="no tokenizer_config.json"):
        activations(tmp_path / "m")


@pytest.mark.parametrize("kind", BLOCKS)
def test_stopping_at_the_deepest_layer_changes_nothing(kind):
    depth = {"n_layers" if kind == "distilbert" else "num_hidden_layers": 4}
    network, calls = Network(*tiny(kind, **depth), choose_hardware("cpu", "fp32")), []
    network.module.get_submodule(BLOCKS[kind])[2].register_forward_hook(lambda *_: calls.append(1))
    some, *_ = network.pooled(TEXTS, mbench.Extraction(layers=[0, 1, 2]))
    assert not calls
    every, *_ = network.pooled(TEXTS, mbench.Extraction())
    assert calls and len(every) == 5
    np.testing.assert_array_equal(some, every[:3])
