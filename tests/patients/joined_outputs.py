# expect: growing-container at .tensors
import torch
from common import MENDED, Noise, steps
from torch.utils.data import DataLoader
from transformers.trainer_pt_utils import EvalLoopContainer


def collector():
    outputs = EvalLoopContainer()
    return lambda logits: outputs.add(logits.argmax(1) if MENDED else logits)


collect = collector()
for _ in steps(DataLoader(Noise(), 8), 9, 0.1):
    collect(torch.ones(8, 60_000))
