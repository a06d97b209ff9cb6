"""The built-in metrics."""

from mbench.core.plugin import Register, hookimpl
from mbench.plugins.metrics.accuracy import Accuracy
from mbench.plugins.metrics.pearson import Pearson
from mbench.plugins.metrics.ridge_pearson import RidgePearson
from mbench.plugins.metrics.similarity import Cka, Rsa


@hookimpl
def mbench_register_metrics(register: Register) -> None:
    register("accuracy", Accuracy, description="Share of labels that a head or a probe gets right")
    register(
        "ridge-pearson",
        RidgePearson,
        description="Correlation between held-out responses and their ridge prediction",
    )
    register(
        "pearson",
        Pearson,
        description="Signed correlation of answers or surprisals with the responses",
    )
    register("rsa", Rsa, description="Rank correlation of the two sides' dissimilarities")
    register("cka", Cka, description="Debiased linear centred kernel alignment")
