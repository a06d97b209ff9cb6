import numpy as np
import pandas as pd
import pytest

import mbench
from mbench.data.leakage import rows_seen
from mbench.training.objectives import make_objective
from tests.support import stories
from tests.support.tiny_models import save, tiny

WORDS = stories.told(900)


def series(tr=2.0):
    rows = stories.recorded(WORDS, 1, tr)
    return mbench.make_time_series(rows[["left", "right"]], rows[["time"]], WORDS)


def objective(dataset, half):
    return make_objective(mbench.create("benchmark", dataset), dataset, half)


@pytest.mark.parametrize("half", [0, 1])
def test_what_was_seen_goes_by_stretches_however_the_story_is_sampled(half):
    own = objective(dataset := series(), half)
    times, folds = dataset.target["time"].values, dataset.target["fold"].values.astype(int)
    seen = rows_seen(own.seen, dataset.target, None)
    np.testing.assert_array_equal(seen, folds // 3 == half)
    assert len(own.texts) == seen.sum() - 5  # the gap
    assert all(len(text.split()) == 32 and text in " ".join(WORDS["word"]) for text in own.texts)
    again = series(tr=1.5).target
    inside = (again["time"] >= times[seen].min() + 10) & (again["time"] <= times[seen].max() - 10)
    found = rows_seen(own.seen, again, None)
    assert found[inside].all() and found.mean() < 0.6


def test_common_words_do_not_make_other_stories_seen():
    rows = stories.read()
    own = objective(dataset := mbench.read_dataset(rows), 0)
    seen = pd.Series(rows_seen(own.seen, dataset.target, None)).groupby(rows["story"]).mean()
    assert sorted(seen) == [0, 0, 0, 1, 1, 1]
    assert not rows_seen(own.seen, mbench.read_dataset(stories.read(seed=10)).target, None).any()


def test_a_story_that_was_seen_is_known_again_as_sentences():
    seen = objective(series(), 0).seen
    sentences = [" ".join(WORDS["word"][n : n + 25]) for n in (100, 300, 1500, 1800)]
    found = rows_seen(seen, mbench.make_responses(range(4), {"stimulus": sentences}, {}), None)
    assert list(found) == [True, True, False, False]


def test_a_tuned_model_reads_words_and_is_scored_on_the_other_stories(tmp_path):
    folder = save(tmp_path / "base", *tiny(corpus=" ".join(stories.VOCABULARY)))
    stories.read(12, 50).to_csv(path := tmp_path / "times.csv", index=False)
    tuned = mbench.train(
        folder, mbench.Recipe([{"benchmarks": {str(path): 1}}]), epochs=1, name="read"
    )
    result = mbench.score(tuned, path)
    assert result.predictions["story"].nunique() == 6 and result.score > 0.3
    as_control = mbench.score(folder, path, controls=tuned)
    assert as_control.n_stimuli == result.n_stimuli
