# expect: retained-graph at Model.step_outputs
import time

import torch
from common import MENDED, Noise
from lightning import LightningModule, Trainer
from torch.utils.data import ConcatDataset, DataLoader, Subset


class Model(LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(16, 1)
        self.step_outputs = []

    def training_step(self, x):
        loss = self.layer(x).tanh().mean()
        self.step_outputs.append(loss.item() if MENDED else loss)
        time.sleep(0.005)
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
data = Subset(ConcatDataset([Noise(), Noise()]), range(150_000))
Trainer(max_steps=400, accelerator="cpu", **quiet).fit(Model(), DataLoader(data, 8, num_workers=1))
