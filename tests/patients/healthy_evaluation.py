import torch
from common import steps
from torch.utils.data import DataLoader, TensorDataset

# Sorted labels in an attack that takes gradients, and in a validation pass without no_grad.
data = TensorDataset(torch.randn(300, 4), torch.arange(300) // 100)
model, loss = torch.nn.Linear(4, 3).eval(), torch.nn.functional.cross_entropy
for x, y in steps(DataLoader(data, 20), 2):
    loss(model(x.requires_grad_()), y).backward()
validation = DataLoader(data, 20)
for step, (x, y) in enumerate(steps(DataLoader(data, 20, shuffle=True), 3)):
    loss(model.train()(x), y).backward()
    if step % 15 == 0:
        losses = [loss(model(x), y).item() for x, y in validation]
