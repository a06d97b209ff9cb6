import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import ShuffleSplit

import mbench
from mbench.data.leakage import seen_texts
from mbench.neuro.regions import parcels_of
from mbench.plugins.benchmarks.koster_hale.archives import read_archive
from tests.support import archives
from tests.support.plugins import Hashed, features_of, table


def paper_loop(features, responses):
    def predict(n_train):
        ridge = RidgeCV([0.001, 0.01, 0.1, 1], alpha_per_target=True)
        return ridge.fit(features[:n_train], responses[:n_train]).predict(features[n_train:])

    n = int(0.8 * len(responses))
    error, spread = (
        ((responses[n:] - guess) ** 2).sum(axis=0)
        for guess in (predict(n), responses[:n].mean(axis=0))
    )
    mean_only = pearsonr(responses[:-1].mean(axis=0), responses[-1]).statistic
    return pearsonr(predict(-1)[0], responses[-1]).statistic, mean_only, 1 - error / spread


@pytest.mark.parametrize(
    ("options", "windows"),
    [
        ({}, [[8]]),
        ({"sampling": "avg"}, [range(11)]),
        ({"sampling": "sentences"}, [[3], [2], [2], [8]]),
    ],
)
def test_the_paper_protocol_equals_a_literal_loop(options, windows, planted):
    stories = pd.read_csv(planted / "koster-hale/scenarios.csv", index_col="item")
    group = pd.read_csv(planted / "ds000212/participants.tsv", sep="\t", index_col=0)["group"]
    parcels, by_subject = parcels_of("moral"), {}
    for subject, run, events in archives.event_tables(planted):
        bold = read_archive(archives.archive_path(planted, subject, run)).bold[:, parcels.index]
        if group[subject] == "NT" and len(bold) == 166:
            for onset, item, condition in events.query("key > 0")[
                ["onset", "item", "condition"]
            ].values:
                ending = "accidental" if condition < "F" else "intentional"
                parts = list(stories.loc[item, ["background", "action", "outcome", ending]])
                for text, window in zip(
                    parts if len(windows) > 1 else [" ".join(parts)], windows, strict=True
                ):
                    volumes = bold[onset // 2 + np.array(window)].astype(float)
                    by_subject.setdefault(subject, []).append((text, volumes.mean(axis=0)))
    loops = [
        paper_loop(
            features_of([text for text, _ in own]).astype("float32").astype(float),
            np.array([v for _, v in own]),
        )
        for own in by_subject.values()
    ]
    score, mean_only, r2 = (np.mean(part, axis=0) for part in zip(*loops, strict=True))

    result = mbench.score(Hashed(), "koster-hale.moral", protocol="paper", **options)
    assert result.score == pytest.approx(score, abs=1e-6)
    assert result.controls == {"mean-only": pytest.approx(mean_only, abs=1e-6)}
    assert result.r2 == pytest.approx(np.average(r2, weights=parcels["weight"]), abs=1e-6)
    assert (result.n_subjects, result.ci, result.provenance["pooling"]) == (22, None, "last")
    assert "mean-only" in str(result)


@pytest.mark.parametrize("shared_up_to", [0, 2000])
def test_the_brain_score_protocol_equals_a_literal_loop(shared_up_to, monkeypatch):
    monkeypatch.setattr("mbench.ridge.leave_one_out.SHARED_UP_TO_ROWS", shared_up_to)
    frame = (
        table(60, noise=4).assign(third=table(60, seed=1)["left"]).sample(frac=1, random_state=0)
    )
    features, responses = features_of(frame["text"]), frame.drop(columns="text").to_numpy()
    medians = []
    for train, test in ShuffleSplit(10, train_size=0.9, random_state=1).split(features):
        ridge = RidgeCV(np.logspace(-3, 3, 7)).fit(features[train], responses[train])
        medians.append(
            np.median(pearsonr(ridge.predict(features[test]), responses[test]).statistic)
        )
    assert mbench.score(Hashed(), frame, protocol="brain-score").score == pytest.approx(
        np.mean(medians), abs=1e-6
    )


def test_a_protocol_that_cannot_leave_out_seen_stories_is_marked():
    class Tuned(Hashed):
        def seen(self):
            return seen_texts(table()["text"][:6])

    marked = mbench.score(Tuned(), table(), protocol="brain-score")
    assert (marked.contaminated, marked.n_stimuli > 0) == (True, True)
    assert "[contaminated]" in str(marked)
    assert not mbench.score(Tuned(), table()).contaminated


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"protocol": "paper", "metric": "rsa"}, "is for ridge-pearson"),
        ({"protocol": "paper"}, "across targets, so it needs at least 3"),
    ],
)
def test_what_a_protocol_cannot_do_is_refused_before_the_model_runs(settings, message):
    model = Hashed()
    with pytest.raises(mbench.MbenchError, match=message):
        mbench.score(model, table().assign(subject=1), **settings)
    assert not model.shown
