import numpy as np
import pytest
from scipy import stats

import mbench
from mbench.data.leakage import seen_texts
from tests.plugins.metrics.test_accuracy import Labelled
from tests.support.plugins import features_of, table

DATA = table(120, noise=2)


class Blurred(mbench.Model):
    """Knows what explains `table`, through noise of its own."""

    def __init__(self, blur, seed=1, tuned_on=()):
        self.blur, self.seed, self.tuned_on, self.name = blur, seed, tuned_on, f"blur{blur}@{seed}"

    def seen(self):
        return seen_texts(self.tuned_on)

    def activations(self, stimuli, extraction):
        noise = self.blur * features_of(stimuli.values, salt=self.seed)
        return mbench.make_activations((features_of(stimuli.values) + noise)[None], stimuli)


def test_a_better_model_is_found_in_one_direction_only():
    (gain,), (loss,) = (
        mbench.compare(Blurred(1), Blurred(0), DATA),
        mbench.compare(Blurred(0), Blurred(1), DATA),
    )
    assert gain.difference == pytest.approx(
        mbench.score(Blurred(0), DATA).score - mbench.score(Blurred(1), DATA).score
    )
    assert 0 < gain.ci[0] < gain.difference < gain.ci[1]
    assert loss.p_value == pytest.approx(1 - gain.p_value)
    assert gain.interpretation.startswith("The other model is better. These data could detect")
    assert loss.interpretation.startswith("The other model is worse")


def test_pairing_finds_what_separate_intervals_cannot():
    (found,) = mbench.compare(Blurred(0.9), Blurred(0.8), DATA)
    assert found.p_value < 0.01
    assert mbench.score(Blurred(0.9), DATA).ci[1] > mbench.score(Blurred(0.8), DATA).score


def test_a_model_is_no_better_than_itself():
    (found,) = mbench.compare(Blurred(1), Blurred(1), DATA)
    assert (found.difference, found.p_value) == (0, 1)


def test_seeds_that_disagree_widen_the_interval():
    (steady,), (wild,) = (
        mbench.compare(Blurred(1), [Blurred(blur) for blur in blurs], DATA)
        for blurs in ([0.59, 0.6, 0.61], [0, 0.6, 1.2])
    )
    assert steady.p_value < 0.01 < wild.p_value
    assert len(wild.other) == 3


def test_both_sides_are_scored_on_what_neither_has_seen():
    (found,) = mbench.compare(Blurred(1), Blurred(0, tuned_on=DATA["text"][:50]), DATA)
    assert found.n_stimuli == 70
    assert found.base == {"blur1@1": mbench.score(Blurred(1), DATA[50:]).score}


def test_accuracy_gets_a_paired_test():
    benchmark = Labelled(lambda x: x[:, 0] > 0)

    class Guessing(Blurred):
        def answers(self, task):
            return True

        def predictions(self, stimuli, task, extraction):
            return stimuli.copy(data=self.activations(stimuli, extraction).values[0, :, 0] > 0)

    benchmark.load = lambda: mbench.Dataset(Labelled.load(benchmark).target)
    texts, labels = benchmark.texts[500:], benchmark.labels[500:]
    right = [
        ((features_of(texts) + b * features_of(texts, salt=1))[:, 0] > 0) == labels
        for b in (1, 0.8)
    ]
    expected = stats.ttest_rel(*np.array(right[::-1], float), alternative="greater").pvalue
    assert mbench.compare(Guessing(1), Guessing(0.8), benchmark)[0].p_value == pytest.approx(
        expected
    )


def test_the_command_corrects_for_its_benchmarks_and_subtracts_the_vision_control(cli, planted):
    benchmarks = ["-b", "koster-hale.tom", "-b", "koster-hale.moral", "-b", "koster-hale.all"]
    tom, _, everything = cli("compare", "length", "design", *benchmarks, "--json").objects
    (vision,) = mbench.compare("length", "design", "koster-hale.vision")
    assert tom["p_corrected"] == pytest.approx(3 * tom["p_value"])
    assert tom["versus_control"]["difference"] == pytest.approx(
        tom["difference"] - vision.difference
    )
    assert tom["versus_control"]["p_corrected"] < 0.001
    assert everything["versus_control"] is None
    assert "simulated" in cli("compare", "length", "design", "-b", "demo.tom").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("length,length design", "same one twice"),
        ("length design --protocol paper", "no calibrated"),
    ],
)
def test_a_comparison_that_would_mislead_is_refused(arguments, message, cli):
    assert message in cli("compare", *arguments.split(), "-b", "demo.tom", fails=True).stderr
