"""Where things live, as the environment sets it."""

import os
from pathlib import Path

import platformdirs


def home_dir() -> Path:
    return _folder("MBENCH_HOME") or platformdirs.user_data_path("mbench")


def cache_dir() -> Path:
    return _folder("MBENCH_CACHE") or platformdirs.user_cache_path("mbench")


def data_dir() -> Path | None:
    return _folder("MBENCH_DATA")


def offline() -> bool:
    return os.environ.get("MBENCH_OFFLINE", "").lower() not in {"", "0", "false", "no", "off"}


def _folder(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().absolute() if value else None
