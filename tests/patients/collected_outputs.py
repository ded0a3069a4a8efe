# expect: growing-container at EvalLoopContainer.tensors
import time

import torch
from common import MENDED
from transformers import Trainer, TrainingArguments


class Model(torch.nn.Linear):
    def forward(self, x, labels):
        time.sleep(0.05)
        logits = super().forward(x)
        return {"loss": logits.mean(), "logits": logits}


rows = [{"x": torch.rand(4), "labels": 0} for _ in range(1800)]
options = {"per_device_eval_batch_size": 64, "eval_strategy": "steps", "eval_steps": 100}
Trainer(
    Model(4, 100_000),
    TrainingArguments("out", max_steps=160, save_strategy="no", use_cpu=True, **options),
    train_dataset=rows,
    eval_dataset=rows,
    compute_metrics=lambda _: {},
    preprocess_logits_for_metrics=(lambda logits, _: logits.argmax(1)) if MENDED else None,
).train()
