"""A two-rank job that saves, resumes, and meets faults and pauses on its first way through.

usage: torchrun --nproc-per-node 2 faulty_job.py FAULT[@STEP],... [--resume PATH]

The faults are none, sleep, spin, kill, mismatch, async-mismatch, mid-save and nan, and the pauses evaluate and upload.
"""

import argparse
import gc
import hashlib
import os
import signal
import socket
import time
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.nn  # Imported later, as optimizers do, it would keep the process group alive.

STEPS = 60
SAVE_EVERY = 10
FAULT_STEP = 35

parser = argparse.ArgumentParser()
parser.add_argument("fault")
parser.add_argument("--resume", type=Path)
parser.add_argument("--own-resume", action="store_true", help="take the highest number, as frameworks do")
parser.add_argument("--step-seconds", type=float, default=0.05)
parser.add_argument("--pause-seconds", type=float, default=180)
parser.add_argument("--upload-port", type=int, help="on loopback")
parser.add_argument("--saves-on-signal", action="store_true")
arguments = parser.parse_args()
signals: list[int] = []
if arguments.saves_on_signal:
    signal.signal(signal.SIGUSR1, lambda number, _: signals.append(number))


def strikes(fault: str, step: int) -> bool:
    is_due = f"{fault}@{step}" in arguments.fault.split(",") or (arguments.fault, step) == (fault, FAULT_STEP)
    if not is_due or Path(f"struck-{fault}").exists():
        return False
    Path(f"struck-{fault}").touch()
    return True


def pause(step: int) -> None:
    """Nothing in its output or its stack says what rank 0 is doing."""
    if strikes("evaluate", step):
        time.sleep(arguments.pause_seconds)
    if strikes("upload", step):
        with socket.create_connection(("127.0.0.1", arguments.upload_port)) as peer:
            for _ in range(int(10 * arguments.pause_seconds)):
                peer.sendall(bytes(500_000))
                time.sleep(0.1)


def fetch_batch(step: int, rank: int) -> torch.Tensor:
    batch = torch.randn(32, 16, generator=torch.Generator().manual_seed(2 * step + rank))
    time.sleep(arguments.step_seconds)
    if rank == 0:
        pause(step)
    elif strikes("sleep", step):
        time.sleep(1e6)
    elif strikes("spin", step):
        any(iter(bool, True))
    elif strikes("kill", step):
        os.kill(os.getpid(), signal.SIGKILL)
    elif strikes("mismatch", step):
        dist.broadcast(torch.ones(4), 0)
    elif strikes("async-mismatch", step):
        dist.broadcast(torch.ones(4), 0, async_op=True).wait()
    elif strikes("nan", step):
        batch[0, 0] = float("nan")
    return batch


def save(state: dict[str, object], step: int) -> None:
    path = Path(f"out/checkpoint-{step}/model.pt")
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(state, path)
    if step > FAULT_STEP and strikes("mid-save", FAULT_STEP):
        os.truncate(path, path.stat().st_size // 2)
        os.kill(os.getpid(), signal.SIGKILL)


def train(rank: int) -> None:
    torch.manual_seed(0)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(16, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.005, momentum=0.5)
    resume = max(Path("out").glob("checkpoint-*"), default=None) if arguments.own_resume else arguments.resume
    done = 0
    if resume:
        state = torch.load(resume / "model.pt")
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        done = state["step"]

    for step in range(done + 1, STEPS + 1):
        batch = fetch_batch(step, rank)
        loss = (model(batch).squeeze() - batch.sum(1)).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if rank == 0:
            print(f"step {step}/{STEPS} loss {loss.item():.4f}")
            if signals:
                print("saving on a signal")
            if step % SAVE_EVERY == 0 or signals:
                signals.clear()
                save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}, step)
    if rank == 0:
        weights = torch.nn.utils.parameters_to_vector(model.parameters()).detach().numpy()
        Path("weights").write_text(hashlib.sha256(weights.tobytes()).hexdigest())


def main() -> None:
    store, rank, world = next(dist.rendezvous("env://"))
    # torchrun keeps its store across its own restarts, with the old addresses in it.
    store = dist.PrefixStore(os.environ["TORCHELASTIC_RESTART_COUNT"], store)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=world, timeout=timedelta(minutes=30))
    train(rank)
    gc.collect()  # Gloo's threads last while the model does, and abort an exiting Python.
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
