import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.cluster.hierarchy import DisjointSet

import mbench
from mbench.data.folds import linked
from tests.support import reference
from tests.support.plugins import Hashed, features_of, table

ROWS = table(120).rename(columns={"text": "stimulus"})


def benchmark(rows, is_train=None):
    def load(_):
        whole = mbench.make_responses(
            rows[["left", "right"]], rows.drop(columns=["left", "right"]), {}
        )
        if is_train is None:
            return mbench.Dataset(whole)
        return mbench.Dataset(whole[~is_train], train=whole[is_train])

    return mbench.ResponseBenchmark(load)


def test_a_fixed_split_equals_a_literal_fit_and_the_same_as_a_coordinate():
    is_train = np.arange(120) < 80
    features, responses = features_of(ROWS["stimulus"]), ROWS[["left", "right"]].to_numpy()
    predicted, _ = reference.fit_predict(features[:80], responses[:80], range(80), features[80:])
    expected = np.mean([np.corrcoef(predicted[:, k], responses[80:, k])[0, 1] for k in (0, 1)])
    as_fold = benchmark(ROWS.assign(fold=np.where(is_train, "train", "test")))
    for one in (benchmark(ROWS, is_train), as_fold):
        found = mbench.score(Hashed(), one)
        assert (found.score, found.n_stimuli) == (pytest.approx(expected, abs=1e-5), 40)


@pytest.mark.parametrize(
    ("rows", "is_train", "message"),
    [
        (ROWS.assign(group=np.arange(120) // 2), np.arange(120) % 2 == 0, "share `group`s"),
        (ROWS, np.arange(120) < 118, "Too few stimuli to test: 2 text"),
        (ROWS, np.arange(120) < 2, "Too few stimuli to train on"),
        (
            ROWS.assign(stimulus=[*ROWS["stimulus"][:-1], ROWS["stimulus"][0].upper()]),
            np.arange(120) < 80,
            "share `stimulus`s",
        ),
        (ROWS.assign(group=np.arange(120) // 2, fold=np.arange(120) % 3), None, "folds share"),
        (ROWS.assign(fold=[0] * 60 + [1] * 58 + [2] * 2), None, "2 in the smallest fold"),
        (ROWS.assign(fold=0), None, "Too few stimuli to train on"),
    ],
)
def test_every_kind_of_split_passes_the_same_checks(rows, is_train, message):
    model = Hashed()
    with pytest.raises(mbench.MbenchError, match=message):
        mbench.score(model, benchmark(rows, is_train))
    assert not model.shown


def test_few_tested_groups_get_no_interval_however_many_are_trained_on():
    rows = ROWS.assign(group=np.arange(120) // 3)
    assert mbench.score(Hashed(), benchmark(rows, np.arange(120) < 96)).ci is None


def test_a_fixed_split_honours_the_subject_level():
    each = [table(120, noise).rename(columns={"text": "stimulus"}) for noise in (1, 9)]
    rows, is_train = pd.concat(each).assign(subject=np.arange(240) // 120), np.arange(120) < 80
    found = mbench.score(Hashed(), benchmark(rows, np.tile(is_train, 2)), level="subject")
    own = [mbench.score(Hashed(), benchmark(one, is_train)).score for one in each]
    assert found.score == pytest.approx(np.mean(own))


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9) | st.none()), min_size=1))
def test_linked_rows_are_those_of_a_disjoint_set(rows):
    sets = DisjointSet(range(len(rows)))
    for i, j in np.ndindex(len(rows), len(rows)):
        if any(a == b and a is not None for a, b in zip(rows[i], rows[j], strict=True)):
            sets.merge(i, j)
    found = linked(*(pd.Series(own, dtype=object) for own in zip(*rows, strict=True)))
    assert list(pd.factorize(found)[0]) == list(
        pd.factorize(np.array([*map(sets.__getitem__, sets)]))[0]
    )
