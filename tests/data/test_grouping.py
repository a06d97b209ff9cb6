import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import mbench
from mbench.data.grouping import assign_groups
from mbench.data.splitting import make_splits
from mbench.plugins.protocols import STANDARD
from mbench.registry import default_registry
from tests.support import bids

N_TEXTS, EVERY = 360, 4


class Drifting(mbench.Model):
    """Features that change slowly from one text to the next, and mean nothing."""

    def activations(self, stimuli, extraction):
        drift = bids.slow_noise(np.random.default_rng(1), (100, N_TEXTS), 1, 8).T
        return mbench.make_activations(
            drift[None, [int(t.split()[1]) for t in stimuli.values]], stimuli
        )


def write_noise(root, n_runs, passages):
    random = np.random.default_rng(0)
    for run, rows in enumerate(np.split(np.arange(N_TEXTS), n_runs), 1):
        events = pd.DataFrame(
            {
                "onset": EVERY * np.arange(len(rows)),
                "duration": 3,
                "text": [f"Text {n}" for n in rows],
            }
        )
        events = events.assign(passage=rows // 4) if passages else events
        crosses = events.assign(onset=events["onset"] + 3, duration=1, text="Cross 0")
        events = pd.concat([events, crosses]) if n_runs != 3 else events
        n_volumes = len(rows) * EVERY // 2 + 10
        for subject in (1, 2):
            bold = 100 + bids.slow_noise(random, (5, 5, 4, n_volumes), 2)
            bids.write_run(
                bids.paths(root, subject, run), events, bold, 2, random.normal(size=(n_volumes, 9))
            )
    return bids.write_image(root / "voxels.nii", np.arange(1, 101).reshape(5, 5, 4))


@pytest.mark.parametrize(
    ("n_runs", "passages", "kind", "sampling"),
    [
        (12, False, "12 groups: runs", "avg"),
        (1, False, "contiguous blocks", "avg"),
        (3, False, "contiguous blocks", "glm"),
        (2, True, "90 groups: passages", "last"),
    ],
)
def test_slow_noise_and_drifting_features_score_near_zero(
    n_runs, passages, kind, sampling, tmp_path
):
    atlas = write_noise(tmp_path, n_runs, passages)

    def score(**settings):
        made = mbench.import_bids(
            tmp_path, tmp_path / "data.nc", atlas=atlas, smoothing=0, sampling=sampling, **settings
        )
        return mbench.score(Drifting(), made)

    found = score()
    assert kind in str(found)
    assert abs(found.score) < 0.04
    assert score(group="text", passage="none").score > 0.2


def trials_of(orders, n_runs=1, every=EVERY):
    runs = [
        pd.DataFrame(
            {
                "subject": f"sub-{subject}",
                "run": f"{subject}-{run}",
                "onset": every * np.arange(len(own)),
                "duration": 1,
                "stimulus": own,
            }
        )
        for subject, order in enumerate(orders)
        for run, own in enumerate(np.array_split(np.array(order).astype(str), n_runs))
    ]
    return pd.concat(runs, ignore_index=True)


@given(st.integers(160, 400), st.integers(1, 5), st.integers(3, 50))
def test_no_two_folds_come_within_the_gap(n_texts, n_runs, every):
    trials = trials_of([np.random.default_rng(n_texts).permutation(n_texts)] * 2, n_runs, every)
    groups, note = assign_groups(trials, "auto")
    assert note.startswith("12 groups: contiguous blocks") and "40 s" in note
    for _, run in trials.join(groups, how="inner").groupby("run"):
        changes = run["fold"].diff().fillna(0) != 0
        assert (run["onset"].diff()[changes] >= 41).all()
        assert changes.sum() == run["fold"].nunique() - 1


def test_an_order_and_its_reverse_are_one_order():
    trials = trials_of([range(200), range(200)[::-1]])
    assert "contiguous blocks; 50 texts" in assign_groups(trials, "auto")[1]


@pytest.mark.parametrize("n_subjects", [2, 3, 20])
def test_in_random_orders_no_text_is_lost(n_subjects):
    random = np.random.default_rng(0)
    trials = trials_of([random.permutation(30) for _ in range(n_subjects)], n_runs=2)
    assert assign_groups(trials, "auto")[0]["group"].equals(trials["stimulus"])


def test_runs_are_groups_whatever_their_own_order():
    runs, random = np.arange(120).reshape(8, 15), np.random.default_rng(0)
    trials = trials_of(
        [random.permuted(random.permutation(runs), axis=1).ravel() for _ in range(3)], n_runs=8
    )
    groups, note = assign_groups(trials, "auto")
    assert (groups["group"].groupby(trials["stimulus"].astype(int) // 15).nunique() == 1).all()
    assert note.startswith("8 groups: runs") and "--group blocks" in note


def test_a_few_fixed_orders_are_asked_about():
    natural, shuffled = range(200), np.random.default_rng(0).permutation(200)
    trials = trials_of([natural, natural, shuffled, shuffled])
    with pytest.raises(mbench.MbenchError, match="a few fixed orders"):
        assign_groups(trials, "auto")
    groups, note = assign_groups(trials, "blocks")
    assert "in sub-0's order" in note
    assert groups.loc[:199].equals(assign_groups(trials[:200], "blocks")[0])


def test_a_passage_of_one_text_is_no_passage():
    trials = trials_of([range(120)], n_runs=12)
    assert (
        "12 groups: runs"
        in assign_groups(trials.assign(passage=trials["stimulus"] + "!"), "auto")[1]
    )


def folds_of(assembly):
    dataset = default_registry().create("benchmark", assembly).load()
    (problem,), _ = make_splits(
        dataset, default_registry().create("metric", "ridge-pearson"), STANDARD
    )
    return [set(problem.target["stimulus"].values[split.test]) for split in problem.splits]


def test_contiguous_folds_stay_when_a_passage_is_dropped(tmp_path):
    atlas = write_noise(tmp_path, 2, passages=True)
    whole = mbench.load_assembly(mbench.import_bids(tmp_path, tmp_path / "data.nc", atlas=atlas))
    dropped = whole["group"].values == "20"
    lost = set(whole["stimulus"].values[dropped])
    assert len(lost) == 4
    assert folds_of(whole[~dropped]) == [fold - lost for fold in folds_of(whole)]
