"""The peer: Brain-Score's protocol as one would write it with transformers and scikit-learn.

Usage: python speed/peers/by_hand_published.py HUB_ID TABLE.csv
"""

import json
import sys

import numpy as np
import pandas as pd
import torch
from scipy.stats import pearsonr
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import ShuffleSplit
from transformers import AutoModel, AutoTokenizer

BATCH = 32

repo, table = sys.argv[1], pd.read_csv(sys.argv[2])
tokenizer, model = AutoTokenizer.from_pretrained(repo), AutoModel.from_pretrained(repo).eval()
tokenizer.pad_token, y = tokenizer.eos_token, table["lang_LH_netw"].to_numpy()

last = []
with torch.no_grad():
    for start in range(0, len(table), BATCH):
        texts = list(table["sentence"][start : start + BATCH])
        batch = tokenizer(texts, padding=True, return_tensors="pt")
        states = torch.stack(model(**batch, output_hidden_states=True).hidden_states[1:])
        last.append(states[:, range(len(texts)), batch["attention_mask"].sum(1) - 1].numpy())

scores = [
    pearsonr(RidgeCV(np.logspace(-3, 3, 7)).fit(x[train], y[train]).predict(x[test]), y[test])[0]
    for x in np.concatenate(last, axis=1).astype(float)
    for train, test in ShuffleSplit(10, train_size=0.9, random_state=1).split(y)
]
print(json.dumps([np.mean(scores)]))
