"""What is installed."""

from typing import Any, cast

from mbench.registry import KINDS, Entry, Kind, Registry, default_registry
from mbench.store.trained import TrainedModel, stored_models


def catalogue(kind: str) -> list[dict[str, Any]]:
    registry = default_registry()
    if kind == "plugin":
        return _plugins(registry)
    items = [_described(entry) for entry in registry.entries(cast(Kind, kind))]
    return items + [_trained(model) for model in stored_models()] if kind == "model" else items


def _trained(model: TrainedModel) -> dict[str, Any]:
    how = model.record.model_dump(include={"base", "recipe", "seed", "tag", "options", "simulated"})
    about = {"kind": "model", "name": model.name, "description": model.record.summary()}
    return {**about, "trained": True, "folder": str(model.folder), **how}


def _described(entry: Entry) -> dict[str, Any]:
    return {key: getattr(entry, key) for key in ("kind", "name", "description", "plugin")}


def _plugins(registry: Registry) -> list[dict[str, Any]]:
    def offers(name: str) -> str:
        counts = {kind: sum(e.plugin == name for e in registry.entries(kind)) for kind in KINDS}
        return ", ".join(f"{n} {kind}{'s' if n > 1 else ''}" for kind, n in counts.items() if n)

    about = {name: offers(name) for name in registry.plugins.names}
    about |= {name: f"failed: {why}" for name, why in registry.plugins.failures.items()}
    return [{"kind": "plugin", "name": name, "description": text} for name, text in about.items()]
