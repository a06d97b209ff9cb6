"""Precision, memory and devices."""

import json

import accelerate
import numpy as np
import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import mbench
from mbench.huggingface import hardware, precision
from mbench.huggingface.hardware import Hardware
from mbench.registry import default_registry
from tests.huggingface.test_transformer import activations, one_by_one
from tests.support.tiny_models import save, tiny

CPU = torch.device("cpu")


@pytest.fixture
def with_bf16(monkeypatch):
    monkeypatch.setattr(hardware, "_has_bf16", lambda _: True)


def fragile():
    """As in Pythia's last layers, attention rests on small differences between large numbers."""
    model, tokenizer = tiny(initializer_range=0.2)
    for layer in model.encoder.layer:
        layer.attention.self.key.bias.data += 300
    return model, tokenizer


def load(spec, hardware):
    return default_registry().create("model", spec)._load(hardware, "states").prepared()


def test_the_default_precision_is_checked_once_and_printed(with_bf16, tmp_path, cli, monkeypatch):
    sound, unsound = save(tmp_path / "a", *tiny()), save(tmp_path / "b", *fragile())
    assert "ran in    bf16 on cpu" in cli("score", "-m", sound, "-b", "demo.tom").stdout
    assert "ran in    fp32 on cpu" in cli("score", "-m", unsound, "-b", "demo.tom").stdout
    assert activations(fragile(), precision="auto").attrs["precision"] == "fp32"

    monkeypatch.setattr(precision, "probe", None)
    np.testing.assert_array_equal(activations(unsound, precision="auto"), activations(unsound))
    assert activations(sound, precision="auto").attrs["precision"] == "bf16"
    assert activations(unsound, precision="bf16").attrs["precision"] == "bf16"
    training = default_registry().create("model", unsound).trainable("cpu", "auto")
    assert training.describe()["precision"] == "fp32"


def test_a_network_that_cannot_run_in_bf16_falls_back(with_bf16):
    assert activations(tiny("deberta"), precision="auto").attrs["precision"] == "fp32"


def test_the_first_run_equals_later_ones(with_bf16, tmp_path):
    folder = save(tmp_path / "m", *tiny("llama"))
    first = activations(folder, precision="auto")
    np.testing.assert_array_equal(first, activations(folder, precision="auto", fresh=True))


def test_pythia_falls_back_to_fp32(with_bf16, real_data, monkeypatch):
    monkeypatch.delenv("MBENCH_OFFLINE")
    found = mbench.score("EleutherAI/pythia-70m", "koster-hale.behavior", pooling="last")
    assert found.provenance["precision"] == "fp32"
    assert (found.score, found.layers["4"]) == pytest.approx((0.470, 0.524), abs=0.005)


@pytest.mark.parametrize(("stored", "bf16"), [(torch.float32, True), (torch.bfloat16, False)])
def test_experts_are_never_held_in_float32(stored, bf16, tmp_path):
    model, tokenizer = tiny("mixtral")
    folder = save(tmp_path / "m", model.to(stored), tokenizer)
    network = default_registry().create("model", folder)._load(Hardware(CPU, bf16), "states")
    network.states([[5, 6, 7]])
    wide = {name for name, p in network.whole.named_parameters() if p.dtype != torch.bfloat16}
    assert all("norm" in name or "embed" in name or "gate.weight" in name for name in wide)
    assert "embed_tokens.weight" in wide


def test_a_large_mixture_takes_two_bytes_a_weight(tmp_path, cli, with_bf16):
    folder = save(tmp_path / "m", *tiny("mixtral"))
    size = {"hidden_size": 2048, "num_hidden_layers": 48, "num_attention_heads": 32}
    config = transformers.Qwen3MoeConfig(**size, head_dim=128, num_experts=128)  # 30.5 billion
    config.save_pretrained(folder)
    (account,) = cli("score", "-m", folder, "-b", "demo.tom", "--dry-run", "--json").objects
    assert 60e9 < account["scoring"][0]["n_bytes"] < 75e9


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_live_model_lends_its_weights(dtype):
    model, tokenizer = tiny("llama")
    network = load((model.to(dtype), tokenizer), Hardware(CPU, bf16=False))
    found, *_ = network.pooled(["You knew"], mbench.Extraction())
    for own, lent in zip(
        model.layers.parameters(), network.module.layers.parameters(), strict=True
    ):
        assert own.dtype == dtype and own.requires_grad
        assert own.ndim == 1 or own.data_ptr() == lent.data_ptr()
    np.testing.assert_allclose(
        found, one_by_one(model.float(), tokenizer, texts=["You knew"]), atol=2e-5
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("way", ["device_map", "cpu_offload"])
def test_a_live_model_with_offloaded_layers_is_scored(way, dtype, tmp_path, with_bf16):
    model, tokenizer = tiny("llama")
    folder = save(tmp_path / "m", model.to(dtype), tokenizer)
    places = dict.fromkeys(["embed_tokens", "layers.0", "norm", "rotary_emb"], "cpu")
    places = places | {"layers.1": "disk"} if way == "device_map" else None
    live = transformers.AutoModel.from_pretrained(folder, device_map=places)
    if way == "cpu_offload":
        accelerate.cpu_offload(live, CPU)
    assert any(weight.is_meta for weight in live.parameters())
    before = live(torch.tensor([[5, 6]])).last_hidden_state
    np.testing.assert_allclose(activations((live, tokenizer)), activations(folder), atol=2e-5)
    np.testing.assert_allclose(
        activations((live, tokenizer), precision="auto"), activations(folder), atol=0.02
    )
    assert live(torch.tensor([[5, 6]])).last_hidden_state.equal(before)


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: 2)
    monkeypatch.setattr(torch.accelerator, "get_memory_info", lambda _: (40e9, 48e9))
    monkeypatch.setattr(torch.accelerator, "memory_reserved", lambda _: 0)


def test_only_a_model_that_is_too_large_for_one_gpu_is_spread(two_gpus):
    free, named = (hardware.choose_hardware(name, "bf16") for name in ("auto", "cuda:1"))
    assert free.placement(30e9) == {"device_map": torch.device("cuda")}
    assert named.placement(60e9) == {"device_map": torch.device("cuda:1")}
    spread = free.placement(60e9)
    assert spread["device_map"] == "sequential"
    assert spread["max_memory"].keys() == {0, 1, "cpu"}
    assert spread["max_memory"][1] == 32e9


@pytest.mark.parametrize("kind", ["bert", "llama"])
@pytest.mark.parametrize("asked", ["fp32", "auto"])
def test_a_model_that_accelerate_spreads_gives_the_same(kind, asked, tmp_path, monkeypatch):
    model, tokenizer = tiny(kind, num_hidden_layers=6)
    folder = save(tmp_path / "m", model.bfloat16(), tokenizer)
    expected = activations(folder, precision="fp32")
    room = {"cpu": 4 * model.num_parameters() - 150_000}  # the rest stays on disk
    monkeypatch.setattr(
        Hardware, "placement", lambda *_: {"device_map": "sequential", "max_memory": room}
    )
    assert any(p.is_meta for p in load(folder, Hardware(CPU, False)).whole.parameters())
    found = activations(folder, precision=asked, fresh=True)
    np.testing.assert_allclose(found, expected, atol=2e-5 if asked == "fp32" else 0.05)


def test_an_adapter_is_never_put_on_offloaded_layers(tmp_path, monkeypatch):
    base = transformers.AutoModel.from_pretrained(save(tmp_path / "base", *tiny("llama")))
    peft.get_peft_model(base, peft.LoraConfig()).save_pretrained(tmp_path / "adapter")
    spread = {"device_map": "sequential", "max_memory": {"cpu": 120_000}}
    monkeypatch.setattr(Hardware, "placement", lambda *_: spread)
    with pytest.raises(mbench.MbenchError, match="cannot be put on offloaded layers"):
        activations(tmp_path / "adapter")


def test_a_quantised_checkpoint_is_scored_but_not_tuned(tmp_path):
    model, tokenizer = tiny("llama")
    folder = save(tmp_path / "m", model, tokenizer)
    weights = load_file(folder / "model.safetensors")
    for name in [name for name in weights if name.endswith("_proj.weight")]:
        weights[name] = (64 * weights[name]).to(torch.float8_e4m3fn)
        weights[f"{name}_scale_inv"] = torch.full([n // 16 for n in weights[name].shape], 1 / 64)
        model.get_parameter(name).data = weights[name].float() / 64
    save_file(weights, folder / "model.safetensors")
    config = json.loads((folder / "config.json").read_text())
    config["quantization_config"] = {"quant_method": "fp8", "weight_block_size": [16, 16]}
    (folder / "config.json").write_text(json.dumps(config))
    found = activations(folder, precision="auto")
    np.testing.assert_allclose(found, one_by_one(model, tokenizer), atol=0.02)
    with pytest.raises(mbench.MbenchError, match="quantised, so it cannot be tuned"):
        default_registry().create("model", folder).trainable("cpu", "auto")


class Scaled(torch.nn.Parameter):
    """As in bitsandbytes, where a layer takes the scale from its weight in the first pass."""


def test_a_quantised_live_model_runs_as_it_is(with_bf16):
    model, tokenizer = tiny("llama")
    model.is_quantized = True
    layer = model.layers[0].mlp.up_proj
    layer.weight = Scaled(layer.weight)
    layer.weight.scale = 2
    with layer.register_forward_pre_hook(lambda own, _: setattr(own.weight, "scale", None)):
        found = activations((model, tokenizer), precision="auto")
    assert layer.weight.scale == 2
    assert found.attrs["precision"] == "quantised"
    np.testing.assert_allclose(found, one_by_one(model, tokenizer), atol=2e-5)
    with pytest.raises(mbench.MbenchError, match="runs as it is stored"):
        activations((model, tokenizer), precision="bf16")


def test_weights_of_a_type_of_their_own_are_left_as_they_were():
    class Own(torch.Tensor):
        pass

    model, tokenizer = tiny("llama")
    model.bfloat16()
    model.norm.weight = torch.nn.Parameter(model.norm.weight.data.as_subclass(Own))
    activations((model, tokenizer), precision="auto")
    assert (model.norm.weight.dtype, model.norm.weight.requires_grad) == (torch.bfloat16, True)


def allocate_too_much(*_, **__):
    torch.empty(2**60, dtype=torch.uint8)


def fail_as_mps(*_, **__):
    raise RuntimeError("MPS backend out of memory (MPS allocated: 9.01 GB). Tried to allocate...")


@pytest.mark.parametrize("fail", [allocate_too_much, fail_as_mps])
@pytest.mark.parametrize("where", ["loading._load_module", "network.Network.pooled"])
def test_running_out_of_memory_gets_advice(fail, where, bert_folder, cli, monkeypatch):
    monkeypatch.setattr(f"mbench.huggingface.{where}", fail)
    failed = cli("score", "-m", bert_folder, "-b", "demo.tom", fails=True)
    assert "Error: Out of memory. " in failed.stderr
