"""Writing a new plugin package."""

import re
from pathlib import Path
from string import Template

from mbench.core.errors import MbenchError

TEMPLATES = Path(__file__).with_name("plugin_template")
FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "plugin.py": "src/${package}/__init__.py",
    "tests.py": "tests/test_plugin.py",
}


def write_package(folder: Path) -> None:
    name = folder.name
    if not re.fullmatch(r"[a-z][a-z0-9]*([_-][a-z0-9]+)*", name):
        raise MbenchError(f"{name!r} cannot name a package. Use lower case and hyphens: my-plugin.")
    if folder.exists():
        raise MbenchError(f"{folder} exists already. Choose another name.")
    # The prefix keeps a name such as `json` from hiding another package.
    package = "mbench_" + re.sub(r"^mbench[_-]", "", name).replace("-", "_")
    for template, place in FILES.items():
        text = Template((TEMPLATES / f"{template}.txt").read_text("utf-8"))
        path = folder / Template(place).substitute(package=package)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.substitute(name=name, package=package), "utf-8")
