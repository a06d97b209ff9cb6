import numpy as np
import pytest

import mbench
from mbench.scoring.jobs import plan
from mbench.scoring.score import run
from tests.support.plugins import Hashed, table
from tests.support.tiny_models import save, tiny


class Altered(Hashed):
    def __init__(self, change):
        super().__init__()
        self.change = change

    def activations(self, stimuli, extraction):
        return self.change(super().activations(stimuli, extraction))


def test_rows_are_aligned_by_id():
    shuffled = Altered(lambda a: a[:, np.random.default_rng(0).permutation(48)].T)
    assert mbench.score(shuffled, table()).layers == mbench.score(Hashed(), table()).layers


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: a[:, 1:], "lacks the ids s00"),
        (lambda a: a[:, [0, *range(48)]], "repeats the ids s00"),
        (
            lambda a: a.assign_coords(stimulus=a["stimulus"].variable[::-1]),
            "different texts .* s00",
        ),
        (lambda a: a.where(a["stimulus_id"] != "s07"), "NaN or infinite activations for s07"),
        (lambda a: a.values, "must return an assembly"),
    ],
)
def test_a_models_faulty_output_is_named(change, message):
    with pytest.raises(mbench.MbenchError, match=message):
        mbench.score(Altered(change), table().assign(id=[f"s{n:02d}" for n in range(48)]))


def test_the_score_averages_the_layers_above_the_embeddings_or_those_asked_for(bert_folder):
    usual = mbench.score(bert_folder, "demo.tom")
    assert usual.score == pytest.approx((usual.layers["1"] + usual.layers["2"]) / 2)
    chosen = mbench.score(bert_folder, "demo.tom", layers=[2, 0])
    assert chosen.layers == {name: usual.layers[name] for name in ("0", "2")}
    assert chosen.score == pytest.approx((usual.layers["0"] + usual.layers["2"]) / 2)


def test_a_result_is_reused_until_something_changes(tmp_path):
    folder, data = save(tmp_path / "m", *tiny()), tmp_path / "data.csv"
    frame = table().assign(text=lambda rows: ["you " * (n + 1) for n in rows.index])
    frame.to_csv(data, index=False)
    found = [mbench.score(folder, data)]
    assert mbench.score(folder, data) == found[0]
    found += [
        mbench.score(folder, data, pooling="last"),
        mbench.score(folder, data, targets="left"),
    ]
    found.append(mbench.score(save(folder, *tiny(seed=1)), data))
    frame.replace({"text": {"you ": "knew"}}).to_csv(data, index=False)
    found.append(mbench.score(folder, data))
    assert len({result.score for result in found}) == 5
    again = mbench.score(folder, data, recompute=True)
    assert again != found[-1]
    assert again.score == found[-1].score
    assert len(list((tmp_path / "home").rglob("*.json"))) == 6


def test_a_changed_dataframe_is_never_answered_from_the_store(bert_folder):
    frame = table().assign(text=lambda rows: ["you " * (n + 1) for n in rows.index])
    first = mbench.score(bert_folder, frame)
    frame["left"] = frame.index * 0.5
    assert mbench.score(bert_folder, frame).score > first.score


def test_files_that_change_after_planning_store_nothing(tmp_path):
    folder, data = save(tmp_path / "m", *tiny()), tmp_path / "data.csv"
    table().to_csv(data)
    jobs = plan([folder], ["demo.tom", data]).make_ready()
    save(folder, *tiny(seed=1))
    table(seed=1).to_csv(data)
    for job in jobs:
        with pytest.raises(mbench.MbenchError, match="changed meanwhile"):
            list(run([job]))
    assert not [*tmp_path.glob("home/*"), *tmp_path.glob("cache/activations/*")]
