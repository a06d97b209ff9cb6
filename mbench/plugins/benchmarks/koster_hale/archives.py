"""The Koster-Hale fMRI archives: tar files of pickled NumPy arrays.

Nothing is extracted to disk, and no pickle reaches NumPy: the few names that it may use are bound
to inert stand-ins, from which the arrays are built.
"""

import io
import pickle
import pickletools
import tarfile
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mbench.core.errors import one_line
from mbench.data.sources import damaged
from mbench.neuro.regions import N_PARCELS
from mbench.store.files import atomic_file

REPETITION_TIME = 2.0
MAX_BYTES = 2**24  # a real archive has 0.7 MB
MAX_MEMBERS = 16
MAX_STEPS = 200  # of a pickle; an array takes about 50


class Archive(NamedTuple):
    bold: np.ndarray  # (volumes, parcels)
    simulated: bool
    rebuilt: str | None  # how, if it is not the published one


def write_archive(path: Path, archive: Archive) -> None:
    arrays = {"bold.pyd": archive.bold.astype(np.float32), "t_r.pyd": np.float32(REPETITION_TIME)}
    members = {name: pickle.dumps(array, protocol=4) for name, array in arrays.items()}
    members |= {"simulated": b""} if archive.simulated else {}
    members |= {"rebuilt": archive.rebuilt.encode()} if archive.rebuilt else {}
    with atomic_file(path) as file, tarfile.open(fileobj=file, mode="w") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(f"{path.stem}.{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


def read_archive(path: Path) -> Archive:
    if path.stat().st_size > MAX_BYTES:
        raise damaged(path, f"it is over the limit of {MAX_BYTES // 2**20} MB")
    try:
        with tarfile.open(fileobj=io.BytesIO(path.read_bytes()), mode="r:") as tar:
            members = {m.name.partition(".")[2]: m for m in islice(tar, MAX_MEMBERS) if m.isreg()}
            bold, t_r = (_unpickle(_content(tar, members[n])) for n in ("bold.pyd", "t_r.pyd"))
            rebuilt = _content(tar, members["rebuilt"]).decode() if "rebuilt" in members else None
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
    return Archive(bold, "simulated" in members, rebuilt)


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


def _content(tar: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    return tar.extractfile(member).read(MAX_BYTES)  # type: ignore[union-attr]


def _unpickle(raw: bytes) -> np.ndarray:
    # The unpickler would allocate whatever a length or a memo index claims.
    for count, (step, argument, _) in enumerate(pickletools.genops(raw)):
        if count > MAX_STEPS or ("PUT" in step.name and int(argument or 0) > MAX_STEPS):
            raise pickle.UnpicklingError("it holds more than an array")
    loaded = _Unpickler(io.BytesIO(raw)).load()
    return np.asarray(loaded if isinstance(loaded, float) else loaded.values)
