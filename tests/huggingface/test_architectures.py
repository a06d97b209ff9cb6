"""Whatever the architecture or adapter, the states are the given model's, or it is refused."""

import numpy as np
import peft
import pytest
import torch
import transformers

import mbench
from mbench.huggingface.trainable import TrainableNetwork
from tests.huggingface.test_transformer import TEXTS, activations, one_by_one
from tests.support import learnable
from tests.support.tiny_models import save, tiny

CAUSAL = transformers.AutoModelForCausalLM


@pytest.fixture
def table(tmp_path):
    learnable.responses().to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


@pytest.mark.parametrize(
    "kind", ["llama4", "t5gemma", "mamba", "mixtral", "rwkv", "funnel", "canine"]
)
def test_an_unusual_architecture_gives_its_own_states(kind, tmp_path):
    model, tokenizer = tiny(kind)
    texts = [f"You knew that {text}" for text in TEXTS]  # funnel needs five tokens
    folder = save(tmp_path / "m", model, tokenizer)
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    live = activations((model, tokenizer), texts)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    expected = one_by_one(model, tokenizer, texts=texts)
    np.testing.assert_allclose(live, expected, atol=2e-5)
    np.testing.assert_allclose(activations(folder, texts), expected, atol=2e-5)
    rough = activations(folder, texts, precision="bf16")
    assert np.linalg.norm(rough - expected) < 0.05 * np.linalg.norm(expected)


def test_several_streams_for_each_token_are_refused_as_such(tmp_path):
    live = tiny("gemma3n_text")
    for spec in (live, save(tmp_path / "m", *live)):
        with pytest.raises(mbench.MbenchError, match="not give one vector for each token"):
            activations(spec)


@pytest.mark.parametrize("kind", ["t5", "bart", "bert"])
def test_a_score_says_when_it_is_of_an_encoder_alone(kind, tmp_path):
    notes = activations(save(tmp_path / "m", *tiny(kind))).attrs["notes"]
    assert any("Only the encoder" in note for note in notes) == (kind != "bert")


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("llama", {"target_modules": "all-linear", "layer_replication": [(0, 2), (0, 2)]}),
        ("llama", {"target_modules": ["q_proj"], "new_tokens": ["knew it"]}),
        ("llama", {"target_modules": ["q_proj", "embed_tokens"], "new_tokens": ["knew it"]}),
        ("llama", {"target_modules": ["v_proj"], "trainable_token_indices": list(range(480))}),
        ("llama", {"trainable_token_indices": [482], "new_tokens": ["knew it"]}),
        ("llama", {"trainable_token_indices": {"embed_tokens": [482]}, "new_tokens": ["knew it"]}),
        ("llama", {"target_modules": ["v_proj"], "modules_to_save": ["norm"], "use_rslora": True}),
        ("llama", {"target_modules": ["v_proj"], "init_lora_weights": "pissa"}),
        ("mixtral", {"target_modules": ["v_proj"], "target_parameters": ["experts.down_proj"]}),
        ("mixtral", {"target_modules": [], "target_parameters": ["down_proj", "gate_up_proj"]}),
        ("mamba", {"target_modules": ["in_proj", "x_proj"]}),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_adapter_gives_the_states_of_the_unmerged_model(kind, settings, tmp_path):
    model, tokenizer = tiny(kind, auto=CAUSAL)
    model = CAUSAL.from_pretrained(save(tmp_path / "base", model, tokenizer))
    if tokenizer.add_tokens(settings.pop("new_tokens", [])):
        model.resize_token_embeddings(len(tokenizer))
    adapted = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM", **settings))
    for weight in (weight for weight in adapted.parameters() if weight.requires_grad):
        weight.data += 0.15 * torch.randn_like(weight)
    folder, texts = save(tmp_path / "adapter", adapted.eval(), tokenizer), ["You knew it", *TEXTS]
    expected = one_by_one(adapted, tokenizer, texts=texts)
    for spec in (folder, (adapted, tokenizer)):
        np.testing.assert_allclose(activations(spec, texts), expected, atol=1e-4)
        network = mbench.registry.default_registry().create("model", spec).trainable("cpu", "bf16")
        network.save(tmp_path / "merged")
        np.testing.assert_allclose(activations(tmp_path / "merged", texts), expected, atol=1e-3)


def test_adapter_layers_without_their_wrapper_are_refused_before_training(table):
    model, tokenizer = tiny("llama")
    model.add_adapter(peft.LoraConfig())
    with pytest.raises(mbench.MbenchError, match="is not a PeftModel"):
        mbench.train(model, table, tokenizer=tokenizer, name="mine")


def test_an_offloaded_rwkv_is_refused(tmp_path):
    model, tokenizer = tiny("rwkv")
    folder = save(tmp_path / "m", model, tokenizer)
    offloaded = transformers.AutoModel.from_pretrained(folder, device_map={"": "disk"})
    with pytest.raises(mbench.MbenchError, match="misses those that are offloaded"):
        activations((offloaded, tokenizer))


def test_a_merge_that_changes_the_model_is_refused(table, bert_folder, monkeypatch):
    model = transformers.AutoModel.from_pretrained(bert_folder)
    adapted = peft.get_peft_model(model, peft.LoraConfig(init_lora_weights=False, lora_alpha=800))
    monkeypatch.setattr(peft.tuners.lora.Linear, "merge", lambda *_, **__: None)
    tokenizer = transformers.AutoTokenizer.from_pretrained(bert_folder)
    with pytest.raises(mbench.MbenchError, match="Merging the adapter"):
        mbench.train(adapted, table, tokenizer=tokenizer, name="mine")


@pytest.mark.parametrize(("kind", "lora"), [("rwkv", 0), ("rwkv", 2), ("mamba", 2)])
def test_what_is_saved_computes_what_was_trained(kind, lora, table, tmp_path, monkeypatch):
    states, save_network = [], TrainableNetwork.save
    model, tokenizer = tiny(kind, corpus=learnable.CORPUS)
    texts = learnable.responses()["text"][:3].tolist()

    def noting(network, folder):
        states.append(one_by_one(network.module.eval(), tokenizer, texts=texts))
        save_network(network, folder)

    monkeypatch.setattr(TrainableNetwork, "save", noting)
    base = save(tmp_path / "m", model, tokenizer)
    trained = mbench.train(base, table, epochs=1, lora=lora, precision="fp32")
    np.testing.assert_allclose(activations(trained, texts), states[0], atol=1e-4)


def test_a_model_that_changes_on_saving_is_not_stored(table, tmp_path, monkeypatch):
    monkeypatch.setattr(TrainableNetwork, "_stop_rescaling", lambda _: None)
    base = save(tmp_path / "m", *tiny("rwkv", corpus=learnable.CORPUS))
    with pytest.raises(mbench.MbenchError, match="does not compute the same after saving"):
        mbench.train(base, table, epochs=1)
    assert not list(tmp_path.glob("home/models/*"))
