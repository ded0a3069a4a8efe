# expect: growing-container at kept in no_loader.py
import time

from common import MENDED, torch

model, kept, deadline = torch.nn.Linear(512, 512), [], time.monotonic() + 6
while time.monotonic() < deadline:
    with torch.no_grad():
        output = model(torch.ones(4096, 512))
    kept.append(output.mean().item() if MENDED else output[:64].clone() * torch.ones(4, 1, 1))
