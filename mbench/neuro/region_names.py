"""Telling a term of the literature from the path of a map."""

from pathlib import Path

from mbench.core.errors import MbenchError


def term_or_map(spec: str) -> str | Path:
    if not spec.lower().endswith((".nii", ".nii.gz")):
        return spec
    if not (path := Path(spec).expanduser().absolute()).is_file():
        raise MbenchError(f"There is no map {path}. Check the path.")
    return path
