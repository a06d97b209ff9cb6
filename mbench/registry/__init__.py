"""Finding plugins, and looking up what they offer by name."""

from mbench.registry.lookup import KINDS, Entry, Kind, Registry, default_registry

__all__ = ["KINDS", "Entry", "Kind", "Registry", "default_registry"]
