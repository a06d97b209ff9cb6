"""The peer: the standard protocol for one subject, with himalaya in float32.

Usage: python speed/peers/with_himalaya.py SUBJECT.npz INNER_FOLDS. Prints the score and the seconds
of fitting. As many inner folds as training rows choose the same penalties as mbench.
"""

import json
import sys
import time

import numpy as np
from himalaya.kernel_ridge import KernelRidgeCV
from himalaya.scoring import correlation_score
from sklearn.preprocessing import StandardScaler

data = np.load(sys.argv[1])
layers, responses, folds = data["layers"], data["responses"].astype("float32"), data["folds"]
start, scores = time.perf_counter(), []
for features in layers:
    for test in (folds == fold for fold in range(6)):
        scaled = StandardScaler().fit(features[~test]).transform(features)
        penalties = features.shape[1] * np.logspace(-2, 3, 11)
        ridge = KernelRidgeCV(
            penalties, cv=min(int(sys.argv[2]), (~test).sum()), fit_intercept=True
        )
        predicted = ridge.fit(scaled[~test], responses[~test]).predict(scaled[test])
        scores.append(correlation_score(responses[test], predicted).mean())
print(json.dumps([float(np.mean(scores[6:])), time.perf_counter() - start]))
