"""Digests of the code that computes a value, so that no other change makes it stale."""

import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from mbench.core.plugin import Plugin, modules_of
from mbench.store.digests import digest, file_digest

DISTRIBUTION = "moral-brain-bench"
LIBRARIES = (
    *("nilearn", "numpy", "peft", "scikit-learn", "scipy"),
    *("tokenizers", "torch", "transformers"),
)
PACKAGE = Path(__file__).parents[1]
# Parsing every file would take as long as the rest of answering from the store.
IMPORT = re.compile(r"^ *from mbench\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)

_first_digests: dict[object, str] = {}


def code_digest(*modules: str, plugins: Iterable[Plugin] = (), hooks: bool = True) -> str | None:
    """The digest of these modules, of those behind the plugins, and of the libraries' versions.

    A module of mbench counts with those that it imports. Any other counts with its whole package
    and all of mbench, any part of which it may call. Without `hooks`, mbench's own modules that
    only register a plugin are left out. None if some of the code has no files, or has been edited
    while running: which version is loaded is then unknown.
    """
    names, packages = set(modules), []
    for plugin in plugins:
        if (found := modules_of(plugin)) is None:
            return None
        names |= found[0] | found[1] if hooks else found[0]
        packages += _packages_of(plugin)
    files = [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.csv")] if packages else files_behind(names)
    parts = [_unchanged(path, [path]) for path in sorted(files)]
    parts += [_unchanged(name, _package_files(name)) for name in sorted(set(packages))]
    versions = {k: v for k, v in library_versions().items() if k != DISTRIBUTION}
    return None if None in parts else digest(parts, versions)


def plugin_digest(plugin: Plugin) -> str | None:
    """That of a third party's own code alone, which an upgrade of mbench does not change."""
    parts = [_unchanged(name, _package_files(name)) for name in _packages_of(plugin)]
    return None if None in parts or not modules_of(plugin) else digest(parts)


def is_built_in(plugin: Plugin) -> bool:
    return bool(modules_of(plugin)) and not _packages_of(plugin)


def _packages_of(plugin: Plugin) -> list[str]:
    modules = (name for own in modules_of(plugin) or () for name in own)
    return sorted({name.partition(".")[0] for name in modules} - {"mbench"})


def files_behind(modules: Iterable[str]) -> set[Path]:
    """Modules of mbench with all that they import from it, and the tables that lie beside those."""
    found, waiting = set[Path](), {_file_of(module.removeprefix("mbench.")) for module in modules}
    while waiting:
        if (path := waiting.pop()) and path not in found:
            found.add(path)
            waiting.update(_imported_by(path))
    return found | {table for folder in {p.parent for p in found} for table in folder.glob("*.csv")}


@cache
def library_versions() -> dict[str, str]:
    versions = {}
    for name in (DISTRIBUTION, *LIBRARIES):
        with suppress(metadata.PackageNotFoundError):  # peft is optional
            versions[name] = metadata.version(name)
    return versions


@cache
def _imported_by(path: Path) -> set[Path | None]:
    return {
        _file_of(f"{module}.{name}") or _file_of(module)
        for module, names in IMPORT.findall(path.read_text("utf-8"))
        for name in re.findall(r"\w+", names)
    }


@cache
def _file_of(module: str) -> Path | None:
    place = PACKAGE.joinpath(*module.split("."))
    return next((p for p in (place.with_suffix(".py"), place / "__init__.py") if p.is_file()), None)


def _package_files(name: str) -> list[Path]:
    package = sys.modules.get(name)
    if folders := getattr(package, "__path__", None):
        files = [path for folder in folders for path in sorted(Path(folder).rglob("*"))]
        return [path for path in files if path.is_file() and "__pycache__" not in path.parts]
    file = getattr(package, "__file__", None)
    # A lone module's helpers lie beside it.
    return sorted(Path(file).parent.glob("*.py")) if file and name != "__main__" else []


def _unchanged(key: object, files: list[Path]) -> str | None:
    current = digest([file_digest(path) for path in files])
    return current if files and _first_digests.setdefault(key, current) == current else None
