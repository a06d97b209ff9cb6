"""The peer: the standard protocol as one would write it with transformers and scikit-learn.

Usage: python speed/peers/by_hand.py HUB_ID RESPONSES.npz. RidgeCV cannot leave out groups without
refitting, so with groups the penalties come from the hat matrix.
"""

import json
import sys

import numpy as np
import torch
from scipy.stats import pearsonr
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.preprocessing import StandardScaler
from transformers import AutoModel, AutoTokenizer

BATCH = 16
PENALTIES = np.logspace(-2, 3, 11)


def best_penalties(features, responses, groups):
    penalties = features.shape[1] * PENALTIES
    values, vectors = np.linalg.eigh(features @ features.T)
    same_group, errors = groups[:, None] == groups, []
    for penalty in penalties:
        hat = (vectors * (values / (values + penalty))) @ vectors.T + 1 / len(features)
        rest = np.eye(len(hat)) - hat
        left_out = np.linalg.solve(rest * same_group, rest @ responses)
        errors.append((left_out**2).sum(axis=0))
    return penalties[np.argmin(errors, axis=0)]


repo, data = sys.argv[1], np.load(sys.argv[2])
texts, responses, groups = data["texts"].tolist(), data["responses"], data["groups"]
tokenizer, model = AutoTokenizer.from_pretrained(repo), AutoModel.from_pretrained(repo).eval()

pooled = []
with torch.no_grad():
    for start in range(0, len(texts), BATCH):
        batch = tokenizer(texts[start : start + BATCH], padding=True, return_tensors="pt")
        states = torch.stack(model(**batch, output_hidden_states=True).hidden_states)
        mask = batch["attention_mask"][..., None]
        pooled.append(((states * mask).sum(2) / mask.sum(1)).numpy())

scores = []
for features in np.concatenate(pooled, axis=1)[1:].astype(float):
    for test in (groups % 6 == fold for fold in range(6)):
        scaled = StandardScaler().fit(features[~test]).transform(features)
        if len(set(groups)) == len(groups):
            ridge = RidgeCV(features.shape[1] * PENALTIES, alpha_per_target=True)
        else:
            ridge = Ridge(best_penalties(scaled[~test], responses[~test], groups[~test]))
        predicted = ridge.fit(scaled[~test], responses[~test]).predict(scaled[test])
        scores.append(pearsonr(predicted, responses[test]).statistic)
weights = data["weights"]
print(json.dumps((weights @ np.mean(scores, axis=0) / weights.sum(axis=1)).tolist()))
