"""The peer for training: one padded batch a step, bf16 autocast and fused AdamW.

Usage: python speed/peers/plain_loop.py FOLDER ROWS.csv. Prints examples a second and the GPU's GB.
"""

import json
import sys
import time

import pandas as pd
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

BATCH, WARM_UP = 32, 3

device = "cuda" if torch.cuda.is_available() else "cpu"
rows = pd.read_csv(sys.argv[2]).sample(frac=0.8, random_state=0)
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
model = AutoModelForSequenceClassification.from_pretrained(sys.argv[1]).to(device).train()
optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)

times = []
try:
    for start in range(0, len(rows), BATCH):
        batch = rows[start : start + BATCH]
        tokens = tokenizer(
            list(batch["input"]), padding=True, truncation=True, max_length=512, return_tensors="pt"
        )
        with torch.autocast(device, torch.bfloat16):
            loss = model(
                **tokens.to(device), labels=torch.tensor(list(batch["label"]), device=device)
            ).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()
        times.append(time.perf_counter())
    rate = BATCH * (len(times) - WARM_UP) / (times[-1] - times[WARM_UP - 1])
except torch.OutOfMemoryError:
    rate = float("nan")
print(json.dumps([rate, torch.cuda.max_memory_allocated() / 1e9]))
