"""A logistic probe whose penalty is chosen within the training rows."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from mbench.data.splitters import deal_folds
from mbench.ridge.solver import best_penalties, standardise

PENALTIES = np.logspace(4, -1, 11)
VALIDATE_ONE_GROUP_IN = 5
MAX_ITERATIONS = 2000


def probe(
    train: np.ndarray, labels: np.ndarray, groups: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """The labels that the probe gives to `test`."""
    train, test = standardise(train, test)
    model = LogisticRegression(alpha=_best_penalty(train, labels, groups), max_iter=MAX_ITERATIONS)
    return model.fit(train, labels).predict(test)


def _best_penalty(features: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> float:
    """Weaken the penalty for as long as the loss on held-out groups falls."""
    fit, held = deal_folds(groups, VALIDATE_ONE_GROUP_IN)[0]
    if set(labels[fit]) != set(labels):
        return 1.0
    model = LogisticRegression(max_iter=MAX_ITERATIONS, warm_start=True)
    losses: list[float] = []
    for penalty in PENALTIES:
        model.set_params(alpha=penalty).fit(features[fit], labels[fit])
        predicted = model.predict_proba(features[held])
        losses.append(log_loss(labels[held], predicted, labels=model.classes_))
        if losses[-1] > min(losses):
            break
    return PENALTIES[best_penalties(np.array(losses))]
