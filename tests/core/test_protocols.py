import pytest
from hypothesis import given
from hypothesis import strategies as st

from mbench.core.protocols import deal_folds, sorted_groups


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
