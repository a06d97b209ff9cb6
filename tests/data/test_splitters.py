import pytest
from hypothesis import given, strategies as st
from sklearn.model_selection import ShuffleSplit

from mbench.core.protocols import sorted_groups
from mbench.data.splitters import deal_folds
from mbench.plugins.protocols import BRAIN_SCORE


@pytest.mark.parametrize(
    "ordered",
    [["-1", "2", "2.5", "10"], ["10", "2", "B", "a"], ["018", "18", "100"], ["1_10", "1_2"]],
)
def test_groups_sort_as_numbers_only_if_all_are(ordered):
    assert sorted_groups(ordered[::-1]) == ordered


@given(st.lists(st.integers(0, 30), min_size=1))
def test_groups_are_dealt_in_turn_and_never_split(numbers):
    distinct = sorted(set(numbers))
    for fold, split in enumerate(deal_folds(list(map(str, numbers)), 6)):
        assert {numbers[row] for row in split.test} == set(distinct[fold::6])
        assert not {numbers[row] for row in split.train} & set(distinct[fold::6])
        assert sorted([*split.train, *split.test]) == list(range(len(numbers)))


@given(st.integers(30, 2000))
def test_shuffled_rows_are_scikit_learns(n_rows):
    theirs = ShuffleSplit(10, train_size=0.9, random_state=1).split(range(n_rows))
    for ours, (train, test) in zip(BRAIN_SCORE.splitter.split(range(n_rows)), theirs, strict=True):
        assert (list(ours.train), list(ours.test)) == (list(train), list(test))
