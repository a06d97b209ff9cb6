"""Reading the fMRI archives: tar files of pickled NumPy arrays.

Nothing is extracted to disk, and no pickle reaches NumPy: the few names that it may use are bound
to inert stand-ins, from which the arrays are built.
"""

import io
import pickle
import tarfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mbench.core.errors import one_line
from mbench.core.sources import damaged
from mbench.neuro.regions import N_PARCELS

REPETITION_TIME = 2.0
MAX_BYTES = 2**24  # a real archive has 0.7 MB


class Archive(NamedTuple):
    bold: np.ndarray  # (volumes, parcels)
    simulated: bool


def read_archive(path: Path) -> Archive:
    if path.stat().st_size > MAX_BYTES:
        raise damaged(path, f"it is over the limit of {MAX_BYTES // 2**20} MB")
    try:
        with tarfile.open(path, "r:") as tar:
            members = {member.name.partition(".")[2]: member for member in tar if member.isreg()}
            bold, t_r = (_unpickle(tar, members[name]) for name in ("bold.pyd", "t_r.pyd"))
    except Exception as error:  # a bad pickle can raise almost anything
        raise damaged(path, one_line(error)) from error
    stem = members["bold.pyd"].name.partition(".")[0]
    if path.suffix == ".tar" and stem != path.stem:
        raise damaged(path, f"it holds another run, {stem}")
    if bold.ndim != 2 or bold.shape[1] != N_PARCELS or not len(bold):
        raise damaged(path, f"its series have the shape {bold.shape}, not (volumes, {N_PARCELS})")
    if t_r.size != 1 or t_r.item() != REPETITION_TIME:
        raise damaged(path, f"its repetition time is not {REPETITION_TIME} s")
    if not np.isfinite(bold).all():
        raise damaged(path, "it holds values that are not finite")
    return Archive(bold, simulated="simulated" in members)


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.code, self.byte_order = {"f4": "f4", "f8": "f8"}[code], "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.byte_order = {"<": "<", ">": ">", "=": "="}[state[1]]

    def decode(self, raw: bytes, shape: tuple[int, ...] = (), order: Any = "C") -> np.ndarray:
        return np.frombuffer(raw, self.byte_order + self.code).reshape(shape, order=order)


class _Array:
    def __init__(self, *_: object) -> None:
        self.values = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, fortran, raw = state
        self.values = _Dtype.decode(dtype, raw, shape, "F" if fortran else "C")


def _holding(values: np.ndarray) -> _Array:
    array = _Array()
    array.values = values
    return array


_CONSTRUCTORS = {
    "numpy.ndarray": _Array,
    "numpy.dtype": _Dtype,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": lambda dtype, raw: _holding(dtype.decode(raw)),
    "numpy.core.numeric._frombuffer": lambda raw, dtype, *form: _holding(dtype.decode(raw, *form)),
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        constructor = _CONSTRUCTORS.get(f"{module.replace('numpy._core', 'numpy.core')}.{name}")
        if constructor is None:
            raise pickle.UnpicklingError(f"it names {module}.{name}, which is not allowed")
        # A new function each time, so that a pickle cannot alter anything that outlives it.
        return lambda *arguments: constructor(*arguments)  # type: ignore[operator]


def _unpickle(tar: tarfile.TarFile, member: tarfile.TarInfo) -> np.ndarray:
    raw = tar.extractfile(member).read(MAX_BYTES)  # type: ignore[union-attr]
    loaded = _Unpickler(io.BytesIO(raw)).load()
    return np.asarray(loaded if isinstance(loaded, float) else loaded.values)
