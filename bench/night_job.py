"""An ordinary Trainer script, which knows nothing of resuming or of what supervises it."""

import importlib
from typing import Any

import torch

from bench import night_faults

# Hidden from mypy, which would take minutes over it.
transformers: Any = importlib.import_module("transformers")

STEPS = 1000
BATCH = 8
RANKS = 2


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.net = torch.nn.Sequential(
            torch.nn.Linear(8, 32), torch.nn.Tanh(), torch.nn.Dropout(0.1), torch.nn.Linear(32, 1)
        )

    def forward(self, x: torch.Tensor, labels: torch.Tensor) -> dict[str, torch.Tensor]:
        return {"loss": (self.net(x)[:, 0] - labels).square().mean()}


def examples(count: int) -> list[dict[str, torch.Tensor]]:
    return [{"x": row, "labels": row.sum()} for row in torch.randn(count, 8)]


def make_trainer(**more_settings: float) -> Any:
    torch.manual_seed(0)
    settings = transformers.TrainingArguments(
        "out",
        max_steps=STEPS,
        per_device_train_batch_size=BATCH,
        learning_rate=3e-3,
        logging_steps=10,
        eval_strategy="steps",
        eval_steps=25,
        dataloader_num_workers=1,
        use_cpu=True,
        report_to=[],
        **more_settings,
    )
    trainer = transformers.Trainer(
        Model(), settings, train_dataset=examples(STEPS * BATCH * RANKS), eval_dataset=examples(BATCH * RANKS)
    )
    night_faults.attach(trainer)
    return trainer


if __name__ == "__main__":
    make_trainer().train()
