"""usage: slow_lines_job.py LOOP FAULT SECONDS. Each fault is one function that takes at least a third of the time."""

import copy
import gc
import json
import os
import random
import re
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import nn

LOOP, FAULT, SECONDS = sys.argv[1], sys.argv[2], float(sys.argv[3])
WIDTH, BATCH = (8, 16) if LOOP == "tiny" else (512, 128)
HISTORY = [{"step": step, "loss": random.random()} for step in range(6000)]
TEXT = " ".join(f"word{number}, and" for number in range(150))
LAYERS = nn.Sequential(*(nn.Linear(4, 4) for _ in range(40)))


def python_metric() -> float:
    total = 0.0
    for number in range(150_000):
        total += number**0.5
    return total


def item_by_item() -> float:
    values = torch.rand(3000)
    return sum([float(values[place].item()) for place in range(len(values))])


def copy_of_model() -> object:
    return [copy.deepcopy(LAYERS) for _ in range(2)]


def remote_logging() -> None:
    time.sleep(0.012)


def collecting_garbage() -> None:
    if random.random() < 0.1:
        gc.collect()


def numpy_statistic() -> object:
    return np.linalg.svd(np.random.rand(220, 220))


def whole_history() -> None:
    with open("history.json", "w") as file:
        json.dump(HISTORY[:3000], file)


def mask_in_forward() -> object:
    return [[float(column <= row) for column in range(330)] for row in range(330)]


def augmentation() -> object:
    return [random.gauss(0, 1) for _ in range(WIDTH if LOOP == "workers" else WIDTH // 2)]


def tokenizing() -> object:
    return [re.findall(r"\w+|\S", TEXT) for _ in range(BATCH)]


def one_rank_alone() -> object:
    return sorted(random.random() for _ in range(90_000 * int(os.environ["RANK"])))


IN_STEP = python_metric, item_by_item, copy_of_model, remote_logging, collecting_garbage, numpy_statistic, whole_history


class Suffering:
    """A fault is repeated up to its share, since what a call costs beside a step depends on the machine."""

    def __init__(self) -> None:
        self.began = self.spent = 0.0

    def __call__(self, *faults: Callable[[], object]) -> None:
        for fault in faults:
            while fault.__name__ == FAULT:
                before = time.monotonic()
                self.began = self.began or before
                fault()
                self.spent += time.monotonic() - before
                if LOOP in ("workers", "ranks") or 3 * self.spent >= time.monotonic() - self.began:
                    break


suffer = Suffering()


class Samples(torch.utils.data.Dataset):
    def __init__(self) -> None:
        self.values = torch.randn(1024, WIDTH)

    def __len__(self) -> int:
        return 1 << 20

    def __getitem__(self, place: int) -> torch.Tensor:
        suffer(augmentation)
        return self.values[place % 1024]


def collate(samples: list[torch.Tensor]) -> dict[str, torch.Tensor]:
    suffer(tokenizing)
    return {"values": torch.stack(samples)}


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(3))

    def forward(self, values: torch.Tensor) -> dict[str, torch.Tensor]:
        suffer(mask_in_forward)
        hidden = values
        for layer in self.layers:
            hidden = torch.tanh(layer(hidden))
            if LOOP == "attention":
                hidden = torch.softmax(hidden @ hidden.T / WIDTH**0.5, 1) @ hidden
        return {"loss": (hidden - values).square().mean()}


def batches() -> Iterator[torch.Tensor]:
    until = time.monotonic() + SECONDS
    for batch in torch.utils.data.DataLoader(Samples(), BATCH, collate_fn=collate, num_workers=int(LOOP == "workers")):
        is_over = torch.tensor(float(time.monotonic() > until))
        if dist.is_initialized():
            dist.all_reduce(is_over)
        if is_over:
            return
        yield batch["values"]


def train_plainly() -> None:
    model = Model()
    if LOOP == "ranks":
        dist.init_process_group("gloo")
        model = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.AdamW(model.parameters())
    for step, batch in enumerate(batches(), 1):
        loss = model(batch)["loss"]
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        suffer(*IN_STEP, one_rank_alone)
        if step % 10 == 0 and os.environ.get("RANK", "0") == "0":
            print(f"step {step} loss {loss.item():.4f}")


def train_by_hand() -> None:
    """With no module and no optimizer, all of the work is in lines of the job's own."""
    weights = torch.randn(WIDTH, 4 * WIDTH) / WIDTH
    for step, batch in enumerate(batches(), 1):
        error = (batch @ weights).tanh() - 0.1
        weights -= 1e-4 * batch.T @ error
        print(f"step {step} loss {error.square().mean():.4f}")


def train_with_trainer() -> None:
    transformers: Any = __import__("transformers")
    began: list[float] = []

    class Callback(transformers.TrainerCallback):
        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            began.append(began[0] if began else time.monotonic())
            control.should_training_stop = time.monotonic() > began[0] + SECONDS
            suffer(*IN_STEP)

    options = transformers.TrainingArguments("out", per_device_train_batch_size=BATCH, save_strategy="no", use_cpu=True)
    transformers.Trainer(Model(), options, collate, Samples(), callbacks=[Callback()]).train()


if __name__ == "__main__":
    torch.set_num_threads(1)
    {"trainer": train_with_trainer, "by-hand": train_by_hand}.get(LOOP, train_plainly)()
    sys.stdout.flush()
    os._exit(0)  # Gloo's threads may abort an exiting Python.
