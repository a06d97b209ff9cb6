"""Where a run has got to, saved often enough to lose little and seldom enough to cost little."""

import pickle
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile

import torch

from mbench.core.errors import MbenchError, one_line
from mbench.store.files import atomic_file

WORK_A_SAVE = 10  # after an epoch, save if that adds at most a tenth to the time


@dataclass
class Progress:
    """Plain values and tensors only, so that it loads without running code."""

    stage: int = 0
    step: int = 0  # steps done within the stage
    weights: dict[str, torch.Tensor] | None = None
    optimizer: dict[str, Any] | None = None
    best: dict[str, Any] | None = None  # the stage's epoch to keep, with its merit and weights
    kept_epochs: list[int] = field(default_factory=list)
    curve: list[dict[str, Any]] = field(default_factory=list)
    conditions: list[dict[str, Any]] = field(default_factory=list)  # one more if they change


class Checkpoints:
    def __init__(self, path: Path | None, minutes: float) -> None:
        """Without a path nothing is saved, for a run that could not be recognised again."""
        self._path, self._seconds = path, 60 * minutes
        self._saved_at, self._cost = time.monotonic(), 0.0

    def load(self) -> Progress:
        if not (self._path and self._path.exists()):
            return Progress()
        try:
            return Progress(**torch.load(self._path, "cpu", weights_only=True))
        except (RuntimeError, EOFError, OSError, TypeError, pickle.UnpicklingError) as error:
            raise MbenchError(
                f"The checkpoint {self._path} is damaged ({one_line(error)}). "
                "Remove it to train from the start."
            ) from error

    def due(self, *, after_epoch: bool) -> bool:
        waited = time.monotonic() - self._saved_at
        return waited >= self._seconds or (after_epoch and waited >= WORK_A_SAVE * self._cost)

    def save(self, progress: Progress) -> None:
        if not self._path:
            return
        start = time.monotonic()
        with atomic_file(self._path) as file:
            _write(vars(progress), file)
        self._saved_at = time.monotonic()
        self._cost = self._saved_at - start


def is_damaged(path: Path) -> bool:
    """torch writes a checksum for each part of its archive, but never reads them."""
    try:
        with ZipFile(path) as archive:
            return archive.testzip() is not None or not archive.namelist()
    except Exception:  # a damaged archive can raise almost anything
        return True


def _write(state: dict[str, Any], file: BinaryIO) -> None:
    try:
        torch.save(state, file)
    except RuntimeError as error:  # torch reports a full disk or Ctrl-C as its own failure
        raise (error.__context__ or error) from None
