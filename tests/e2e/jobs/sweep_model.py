"""A classifier that saves every 20 steps and resumes by itself. It waits at step 50 until the file "go" exists."""

import argparse
import time
from pathlib import Path

import torch

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
parser.add_argument("--width", type=int, default=16)
parser.add_argument("--out", type=Path)
parser.add_argument("--resume")
args = parser.parse_args()

torch.manual_seed(0)
inputs = torch.randn(1200, 8)
labels = (inputs[:, 0] * inputs[:, 1] > 0).long()
model = torch.nn.Sequential(torch.nn.Linear(8, args.width), torch.nn.ReLU(), torch.nn.Linear(args.width, 2))
optimizer = torch.optim.SGD(model.parameters(), lr=args.lr)
done = 0
if args.resume:
    saved = torch.load(args.resume)
    model.load_state_dict(saved["model"])
    done = saved["step"]
args.out.mkdir(exist_ok=True)
for step in range(done + 1, 201):
    loss = torch.nn.functional.cross_entropy(model(inputs[200:]), labels[200:])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step}/200 loss {loss.item():.4f}")
    if step % 20 == 0:
        print(f"val_acc {(model(inputs[:200]).argmax(1) == labels[:200]).float().mean():.3f}")
        torch.save({"model": model.state_dict(), "step": step}, args.out / f"step-{step}.pt")
    while step == 50 and not Path("go").exists():
        time.sleep(0.05)
