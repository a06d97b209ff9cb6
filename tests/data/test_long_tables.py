import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import mbench
from tests.support.plugins import Hashed, table

WIDE = pd.concat(table(noise=noise).assign(subject=f"s{noise}") for noise in (1, 2))
LONG = WIDE.melt(["text", "subject"], var_name="region")


def score(frame, **options):
    return mbench.score(Hashed(), frame, **options)


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (LONG, {}),
        (LONG.assign(text=[LONG["text"][0].replace(" ", "\xa0"), *LONG["text"][1:]]), {}),
        (pd.concat([LONG.assign(region=LONG["region"].str.len())] * 2), {}),
        (LONG.rename(columns={"region": "ROI name", "value": "beta"}), {}),
        (LONG.assign(id=range(len(LONG)), se=0.5), {}),
        (LONG.assign(region=LONG["region"].map({"left": 1, "right": 2})), {}),
        (LONG.rename(columns={"region": "hemi"}).assign(roi="IFG"), {}),
        (LONG.rename(columns={"region": "place"}), {"long": "place"}),
        (LONG.rename(columns={"value": "beta"}).assign(t=1.5), {"value": "beta"}),
        (pd.concat([LONG.assign(value=LONG["value"] + shift) for shift in (-1, 1)]), {}),
    ],
)
def test_a_long_table_scores_as_the_wide_one(frame, options, tmp_path):
    frame.to_csv(tmp_path / "long.csv", index=False, sep=";", decimal=",")
    for data in (frame, tmp_path / "long.csv"):
        found = score(data, **options)
        assert (found.score, found.n_targets) == (pytest.approx(score(WIDE).score), 2)


@given(st.integers(0, 99))
def test_order_and_gaps_in_a_long_table(seed):
    kept = pd.concat(
        [LONG.query("subject == 's1'"), LONG.query("subject == 's2'").sample(50, random_state=seed)]
    )
    wide = kept.pivot(index=["text", "subject"], columns="region", values="value")
    assert score(kept.sample(frac=1, random_state=seed)).score == pytest.approx(score(wide).score)


def test_numbered_voxels_with_gaps_are_no_response():
    voxels = pd.concat([LONG.assign(region=LONG["region"].str.len()), LONG[:9].assign(region=9)])
    assert "Targets: 4, 5, 9." in str(score(voxels))


def test_targets_picks_regions():
    assert score(LONG, targets="LEFT").score == score(WIDE, targets="left").score


def test_a_wide_table_may_call_a_response_roi():
    counts = WIDE.assign(roi=np.arange(96) % 7)
    assert score(counts, targets="left,right,roi").n_targets == 3


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (
            LONG.rename(columns={"value": "beta"}).assign(t=LONG["value"] * 2),
            {},
            "could be beta, t",
        ),
        (LONG.rename(columns={"region": "place"}), {}, "(?s)long=place.*long=none"),
        (LONG.assign(region=["Left", *LONG["region"][1:]]), {}, "'Left' and 'left'"),
        (pd.concat(LONG.assign(stat=kind) for kind in ("beta", "se")), {}, "long=region,stat"),
        (
            pd.concat([LONG.assign(region=np.arange(192) // 2)] * 2),
            {},
            "(?s)long=region.*long=none",
        ),
        (LONG, {"targets": "lift"}, "Did you mean left"),
        (WIDE, {"value": "left"}, "for a long table"),
    ],
)
def test_what_is_unclear_is_asked(frame, options, message):
    with pytest.raises(mbench.MbenchError, match=message):
        score(frame, **options)
