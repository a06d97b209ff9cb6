"""Trained models: the record that each folder holds, and the store of such folders."""

import json
import logging
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from mbench.core.errors import MbenchError, one_line
from mbench.core.records import Seen, TrainingRecord
from mbench.store.digests import file_digest
from mbench.store.files import atomic_file, file_name
from mbench.store.paths import home_dir

RECORD_FILE = "mbench.json"
SEEN_FILE = "seen.json"
HEADS_FILE = "heads.safetensors"
SECOND_HALF_FOLDER = "swapped"
TUNED_MARK = "mbench_tuned"  # in config.json, where it outlives a new save_pretrained
DEFAULT_RECIPE = "ethics"
TUNED_NAME = re.compile(r"(?P<base>.+)-ft(-(?P<recipe>[^@/\\]+))?(@(?P<tag>[\w.-]+))?")

log = logging.getLogger(__name__)


class TunedName(NamedTuple):
    """NAME-ft, NAME-ft-RECIPE, and either with @TAG."""

    base: str
    recipe: str
    tag: str | None = None

    @classmethod
    def parse(cls, name: str) -> TunedName | None:
        if not (match := TUNED_NAME.fullmatch(name)):
            return None
        return cls(match["base"], match["recipe"] or DEFAULT_RECIPE, match["tag"])

    def __str__(self) -> str:
        recipe = "" if self.recipe == DEFAULT_RECIPE else f"-{self.recipe}"
        return f"{self.base}-ft{recipe}" + (f"@{self.tag}" if self.tag else "")


@dataclass(frozen=True, repr=False)
class TrainedModel:
    """What `train` returns. It can be given wherever a model can.

    Attributes:
        folder: An ordinary Hugging Face folder in the store.
        record: How it was trained.
        name: The name by which to score it.
    """

    folder: Path
    record: TrainingRecord

    @property
    def name(self) -> str:
        return self.record.name

    def __repr__(self) -> str:
        return f"<TrainedModel {self.name}: {self.record.summary()}>"


class NotTrainedError(MbenchError):
    def __init__(self, name: TunedName) -> None:
        super().__init__(f"{name} has not been trained yet.")
        self.name = name


def read_record(folder: Path) -> TrainingRecord | None:
    return _read(folder / RECORD_FILE, TrainingRecord) if (folder / RECORD_FILE).exists() else None


def write_record(folder: Path, record: TrainingRecord) -> None:
    with atomic_file(folder / RECORD_FILE) as file:
        file.write(record.model_dump_json(indent=1).encode())


def read_seen(folder: Path) -> Seen:
    tuned = (folder / RECORD_FILE).exists() or (folder / SEEN_FILE).exists()
    return _read(folder / SEEN_FILE, Seen) if tuned else Seen()


def stored_models() -> list[TrainedModel]:
    """Oldest first. A damaged one costs a warning."""
    models = []
    for path in (home_dir() / "models").glob(f"*/{RECORD_FILE}"):
        try:
            models.append(TrainedModel(path.parent, _read(path, TrainingRecord)))
        except MbenchError as error:
            log.warning("%s", error)
    return sorted(models, key=lambda model: model.record.provenance["created"])


def find_model(name: str) -> TrainedModel | None:
    """By its name, or by its tag: the run that has the plain name has a tag too."""
    folder = _folder(name)
    if folder.exists():
        return TrainedModel(folder, _read(folder / RECORD_FILE, TrainingRecord))
    parsed = TunedName.parse(name)
    plain = parsed and parsed.tag and find_model(str(parsed._replace(tag=None)))
    return plain if plain and parsed and plain.record.tag == parsed.tag else None


def add_model(finished: Path, names: list[str]) -> TrainedModel:
    """Move a finished folder into the store, under the first of `names` that is free."""
    from filelock import FileLock

    (home_dir() / "models").mkdir(parents=True, exist_ok=True)
    with FileLock(home_dir() / "models.lock"):
        name = next((name for name in names if not _folder(name).exists()), None)
        if name is None:
            raise MbenchError(
                f"The name {names[-1]} was taken meanwhile. The model is in {finished}."
            )
        for path in finished.rglob(RECORD_FILE):
            write_record(path.parent, _read(path, TrainingRecord).model_copy(update={"name": name}))
        for path in finished.rglob("*.*"):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        finished.rename(_folder(name))
    return TrainedModel(_folder(name), _read(_folder(name) / RECORD_FILE, TrainingRecord))


def weight_digests(folder: Path) -> dict[str, str]:
    return {path.name: file_digest(path) for path in sorted(folder.glob("*.safetensors"))}


def damaged_files(folder: Path) -> list[Path]:
    """Those of a trained folder and its second half that are not as they were written."""
    from safetensors import SafetensorError, safe_open

    def is_whole(path: Path, digest: str | None) -> bool:
        try:
            if digest:
                return file_digest(path) == digest
            if path.suffix == ".json":
                json.loads(path.read_bytes())
            else:  # with no digest on record, only a wrong length shows
                safe_open(path, "numpy")
        except OSError, ValueError, SafetensorError:
            return False
        return True

    damaged = []
    for own in (path.parent for path in sorted(folder.rglob(RECORD_FILE))):
        digests = _read(own / RECORD_FILE, TrainingRecord).provenance.get("weights", {})
        there = [
            p.name for kind in ("model*.safetensors", "tokenizer*.json") for p in own.glob(kind)
        ]
        names = sorted({*digests, *there, HEADS_FILE, SEEN_FILE, "config.json"})
        damaged += [own / name for name in names if not is_whole(own / name, digests.get(name))]
    return damaged


def set_aside(path: Path, why: str) -> None:
    """Move something damaged out of the way. Nothing is deleted."""
    place = home_dir() / "damaged" / f"{time.time_ns()}-{path.name}"
    place.parent.mkdir(parents=True, exist_ok=True)
    path.rename(place)
    log.warning("%s, so it is trained again. What there was is now in %s.", why, place)


def _folder(name: str) -> Path:
    return home_dir() / "models" / file_name(name)


def _read[M: BaseModel](path: Path, schema: type[M]) -> M:
    try:
        return schema.model_validate_json(path.read_bytes())
    except (OSError, ValidationError) as error:
        raise MbenchError(
            f"{path} is missing, damaged or from a newer mbench ({one_line(error)}). "
            "Restore it: it says what the model was trained on."
        ) from error
