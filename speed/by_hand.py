"""The peer: the standard protocol as one would write it with transformers and scikit-learn.

Usage: python speed/by_hand.py HUB_ID RESPONSES.npz. The responses come ready averaged, and the
penalty is RidgeCV's leave-one-row-out choice, which costs less than leaving out stories.
"""

import json
import sys

import numpy as np
import torch
from scipy.stats import pearsonr
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from transformers import AutoModel, AutoTokenizer

BATCH = 16

repo, data = sys.argv[1], np.load(sys.argv[2])
texts, responses, folds = data["texts"].tolist(), data["responses"], data["folds"]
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
    penalties = features.shape[1] * np.logspace(-2, 3, 11)
    for test in (folds == fold for fold in range(6)):
        ridge = make_pipeline(StandardScaler(), RidgeCV(penalties, alpha_per_target=True))
        predicted = ridge.fit(features[~test], responses[~test]).predict(features[test])
        scores.append(pearsonr(predicted, responses[test]).statistic)
weights = data["weights"]
print(json.dumps((weights @ np.mean(scores, axis=0) / weights.sum(axis=1)).tolist()))
