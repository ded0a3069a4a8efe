# expect: growing-container at metric in metric_state.py.value
from common import MENDED, Noise, steps, torch
from torchmetrics import CatMetric

metric = CatMetric()
for batch in steps(torch.utils.data.DataLoader(Noise(), 8), seconds=6):
    metric.update(batch.mean() + torch.ones(50_000))
    if MENDED:
        metric.reset()
