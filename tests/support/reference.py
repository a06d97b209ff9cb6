"""The standard protocol, written literally with scikit-learn."""

import numpy as np
from scipy.stats import pearsonr
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.preprocessing import StandardScaler


def fit_predict(train, responses, groups, test):
    scaler = StandardScaler().fit(train)
    train, test = scaler.transform(train), scaler.transform(test)
    penalties = train.shape[1] * np.logspace(-2, 3, 11)
    errors = np.zeros((len(penalties), responses.shape[1]))
    for fit, held in LeaveOneGroupOut().split(train, groups=groups):
        for error, penalty in zip(errors, penalties, strict=True):
            predicted = Ridge(penalty).fit(train[fit], responses[fit]).predict(train[held])
            error += ((predicted.reshape(len(held), -1) - responses[held]) ** 2).sum(axis=0)
    ridge = Ridge(penalties[errors.argmin(axis=0)]).fit(train, responses)
    return ridge.predict(test).reshape(len(test), -1), errors.min(axis=0)


def scores(features, responses, groups):
    """Pearson and R², each (fold, target). Groups are numbers."""
    folds = np.searchsorted(np.unique(groups), groups) % 6
    r, r2 = [], []
    for test in (folds == fold for fold in range(6)):
        predicted, _ = fit_predict(features[~test], responses[~test], groups[~test], features[test])
        baseline = ((responses[test] - responses[~test].mean(axis=0)) ** 2).sum(axis=0)
        r.append(pearsonr(predicted, responses[test]).statistic)
        r2.append(1 - ((responses[test] - predicted) ** 2).sum(axis=0) / baseline)
    return np.array(r), np.array(r2)
