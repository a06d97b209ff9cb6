"""Models that know nothing of language, against which the others are held."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

from mbench.core.errors import MbenchError
from mbench.core.features import Extraction
from mbench.core.model import Model
from mbench.data.texts import word_count, words

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr

MAX_WORDS = 5000
DESIGN = ("story_type", "intent", "part")


class Control(Model):
    has_tokens = False
    needs_all_texts = True

    def __init__(self, features: Callable[[xr.DataArray], np.ndarray]) -> None:
        self._features = features

    def fingerprint(self) -> str:
        return self.name

    def cache_key(self) -> None:
        return None

    def activations(self, stimuli: xr.DataArray, extraction: Extraction) -> xr.DataArray:
        from mbench.core.assemblies import make_activations

        return make_activations(self._features(stimuli)[None], stimuli, [self.name])


def length(stimuli: xr.DataArray) -> np.ndarray:
    import numpy as np

    return np.array([[word_count(text)] for text in stimuli.values])


def tf_idf(stimuli: xr.DataArray) -> np.ndarray:
    """scikit-learn's default tf-idf, but for any script, and quicker to import."""
    import numpy as np

    documents = [
        Counter(word for word in words(text) if len(word) > 1 or not word.isascii())
        for text in stimuli.values
    ]
    frequency = Counter(word for document in documents for word in document)
    common = sorted(sorted(frequency, key=lambda word: (-frequency[word], word))[:MAX_WORDS])
    column = {word: position for position, word in enumerate(common)}
    counts = np.zeros((len(documents), max(len(common), 1)), np.float32)
    for row, document in zip(counts, documents, strict=True):
        for word in document.keys() & column.keys():
            row[column[word]] = document[word]
    counts *= 1 + np.log((1 + len(documents)) / (1 + np.count_nonzero(counts, axis=0)))
    return counts / np.linalg.norm(counts, axis=1, keepdims=True).clip(1e-12)


def design(stimuli: xr.DataArray) -> np.ndarray:
    """One feature for each cell of story type × intent (× part read, where that varies)."""
    import pandas as pd

    if "story_type" not in stimuli.coords or "intent" not in stimuli.coords:
        raise MbenchError("The design control needs stimuli with a `story_type` and an `intent`.")
    cells = zip(*(stimuli[name].values for name in DESIGN if name in stimuli.coords), strict=True)
    return pd.get_dummies(pd.Series(map(str, cells))).to_numpy(float)


def source(stimuli: xr.DataArray) -> np.ndarray:
    import pandas as pd

    if "source" not in stimuli.coords:
        raise MbenchError("The source control needs stimuli with a `source`.")
    return pd.get_dummies(stimuli["source"].values).to_numpy(float)


def nothing(stimuli: xr.DataArray) -> np.ndarray:
    import numpy as np

    return np.zeros((len(stimuli), 1))


CONTROLS = {
    "length": (length, "the text's length in words"),
    "tf-idf": (tf_idf, "which words the text has"),
    "design": (design, "the story's type and intent"),
    "source": (source, "the study that the text comes from"),
    "mean-only": (nothing, "always predicts the training mean"),
    "majority": (nothing, "always gives the commonest label"),
}
