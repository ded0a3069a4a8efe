# expect: retained-graph at outputs in kept_predictions.py
import torch
from common import MENDED, Noise, steps
from torch.utils.data import DataLoader

model, outputs = torch.nn.Linear(16, 1), []
for x in steps(DataLoader(Noise(), 8), 3):
    with torch.set_grad_enabled(not MENDED):
        outputs.append(model(x))
