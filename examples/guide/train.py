"""A plain PyTorch loop on generated data, which saves every 200 steps and can load a checkpoint."""

import argparse
import os
import time
from pathlib import Path

import torch
from faults import crash_if_due, is_due
from torch import nn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, default=0.1)
parser.add_argument("--steps", type=int, default=600)
parser.add_argument("--out", type=Path, default=Path("out"))
parser.add_argument("--resume", default=os.environ.get("TRAINSITTER_CHECKPOINT"))
parser.add_argument("--crash-at", type=int)
parser.add_argument("--nan-at", type=int)
arguments = parser.parse_args()

torch.manual_seed(0)
centres = torch.randn(10, 32)
model = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 10))
optimizer = torch.optim.SGD(model.parameters(), lr=arguments.lr, momentum=0.5)


def make_batch(seed: int, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    generator = torch.Generator().manual_seed(seed)
    labels = torch.randint(10, (size,), generator=generator)
    return centres[labels] + 2 * torch.randn(size, 32, generator=generator), labels


last_step = 0
if arguments.resume:
    state = torch.load(arguments.resume)
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    last_step = state["step"]

for step in range(last_step + 1, arguments.steps + 1):
    crash_if_due(step, arguments.crash_at)
    time.sleep(0.01)  # As a larger model would take.
    inputs, labels = make_batch(step, 256)
    if is_due("nan", step, arguments.nan_at):
        inputs[0] = float("nan")
    loss = nn.functional.cross_entropy(model(inputs), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 20 == 0:
        print(f"step {step}/{arguments.steps} | loss {loss.item():.4f}")
    if step % 200 == 0:
        inputs, labels = make_batch(0, 2000)
        print(f"step {step} | val_acc {(model(inputs).argmax(1) == labels).float().mean():.3f}")
        arguments.out.mkdir(parents=True, exist_ok=True)
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}
        torch.save(state, arguments.out / f"step_{step}.pt")
