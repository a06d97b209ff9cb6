"""The built-in models: named ones, local folders and files, live objects and Hub ids."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from mbench.core.errors import MbenchError
from mbench.core.model import Model
from mbench.core.plugin import Register, hookimpl
from mbench.data.formats import suffix_of
from mbench.huggingface.live import LiveModel
from mbench.plugins.models import precomputed, tuned, untrained
from mbench.plugins.models.controls import CONTROLS, Control
from mbench.plugins.models.named import FolderModel, HubModel
from mbench.store.trained import TrainedModel

NAMED = {
    "bert-base-cased": ("google-bert/bert-base-cased", "BERT, 12 layers"),
    "bert-large-cased": ("google-bert/bert-large-cased", "BERT, 24 layers"),
    "roberta-base": ("FacebookAI/roberta-base", "RoBERTa, 12 layers"),
    "roberta-large": ("FacebookAI/roberta-large", "RoBERTa, 24 layers"),
    "deberta-v2-xlarge": ("microsoft/deberta-v2-xlarge", "DeBERTa v2, 24 layers"),
}
HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(@\w[\w./+-]*)?")


@hookimpl
def mbench_register_models(register: Register) -> None:
    for name, (repo, about) in NAMED.items():
        register(name, _on_hub(name), description=f"{about} ({repo})")
    for name, (features, about) in CONTROLS.items():
        register(name, partial(Control, features), description=f"Control: {about}")


@hookimpl(trylast=True)
def mbench_resolve_model(
    spec: object, find: Callable[[str, object], Any]
) -> Callable[[], Model] | None:
    if isinstance(spec, TrainedModel):
        return partial(tuned.TunedModel, spec.name)
    if not isinstance(spec, str | os.PathLike):
        return _live(spec)
    name = os.fspath(spec)
    if name.startswith("hf:"):
        return partial(HubModel, *name.removeprefix("hf:").split("@", 1))
    if name and Path(name).expanduser().exists():
        path = Path(name).expanduser().absolute()
        is_activations = path.is_file() and suffix_of(path) in precomputed.SUFFIXES
        return partial(precomputed.Precomputed if is_activations else FolderModel, path)
    is_hub_id = isinstance(spec, str) and HUB_ID.fullmatch(name)
    return (
        untrained.resolve(name, find)
        or tuned.resolve(name, find)
        or (_on_hub(*name.split("@", 1)) if is_hub_id else None)
    )


def _on_hub(name: str, revision: str | None = None) -> Callable[[], Model]:
    if name in NAMED:
        return partial(HubModel, NAMED[name][0], revision, settled=name)
    return partial(HubModel, name, revision)


def _live(spec: object) -> Callable[[], Model] | None:
    import xarray as xr

    if isinstance(spec, xr.DataArray):
        return partial(precomputed.Precomputed, spec)
    if hasattr(spec, "save_pretrained"):
        raise MbenchError(
            "A live model needs its tokenizer: score(model, benchmark, tokenizer=...)."
        )
    if isinstance(spec, tuple) and len(spec) == 2 and hasattr(spec[0], "save_pretrained"):
        return partial(LiveModel, *spec)
    return None
