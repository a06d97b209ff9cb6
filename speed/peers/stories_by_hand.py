"""The peer: a naturalistic score with transformers and himalaya.

Usage: python speed/peers/stories_by_hand.py HUB_ID DATA.npz
"""

import json
import sys

import numpy as np
import torch
from himalaya.backend import set_backend
from himalaya.kernel_ridge import KernelRidgeCV
from scipy.stats import pearsonr
from sklearn.preprocessing import StandardScaler
from transformers import AutoModel, AutoTokenizer

WINDOW, STRIDE, TR, GAP = 512, 256, 2, 10
PENALTIES = np.logspace(-2, 3, 11)

repo, data = sys.argv[1], np.load(sys.argv[2])
tokenizer, model = AutoTokenizer.from_pretrained(repo), AutoModel.from_pretrained(repo).eval()
words, times, responses, folds = (data[name] for name in ("words", "times", "responses", "folds"))

pieces = tokenizer([words[0], *(f" {word}" for word in words[1:])])["input_ids"]
tokens, states = [token for piece in pieces for token in piece], []
with torch.no_grad():
    for start in range(0, max(1, len(tokens) - STRIDE), STRIDE):
        ids = torch.tensor([[tokenizer.bos_token_id, *tokens[start : start + WINDOW]]])
        hidden = torch.stack(model(ids, output_hidden_states=True).hidden_states)[:, 0, 1:]
        states.append(hidden[:, STRIDE if start else 0 :].numpy())
sizes = np.array([len(piece) for piece in pieces])
vectors = np.add.reduceat(np.concatenate(states, axis=1), sizes.cumsum() - sizes, axis=1)
vectors /= sizes[:, None]

lags = [(times[:, None] - delay * TR - data["middles"]) / TR for delay in (1, 2, 3, 4)]
kernels = [(np.sinc(x) * np.sinc(x / 3) * (abs(x) < 3)).astype("float32") for x in lags]
backend, scores = set_backend("torch"), []
for layer in vectors[1:]:
    features = np.hstack([kernel @ layer for kernel in kernels])
    for test in (folds == fold for fold in range(6)):
        train = abs(times[:, None] - times[test]).min(axis=1) > GAP
        scaled = StandardScaler().fit(features[train]).transform(features)
        ridge = KernelRidgeCV(features.shape[1] * PENALTIES, cv=5).fit(
            scaled[train], responses[train]
        )
        predicted = backend.to_numpy(ridge.predict(scaled[test]))
        scores.append(pearsonr(predicted, responses[test]).statistic.mean())
print(json.dumps(float(np.mean(scores))))
