"""The CPU time and memory of our own processes while a job runs."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.bottlenecks import TORCHRUN
from bench.measure import PROGRAM, Figure

BUSY_TREE = """
import os, subprocess, threading, time
first = os.getpid()
for _ in range(4): os.fork()
for _ in range(19): threading.Thread(target=time.sleep, args=(999,), daemon=True).start()
for step in range(1, 999):
    if os.getpid() == first:
        print(f"step {step} | loss {2 + 1 / step:.4f} | lr 2.00e-04 | gnorm 0.912")
        subprocess.run(["true"])  # On a shared machine, something is always starting.
    until = time.thread_time() + 0.02  # A process that does not run at all would be cheaper to watch.
    while time.thread_time() < until: pass
    time.sleep(1)
"""

# Its steps wait, as they would for a GPU. Its checkpoints are small, since `verify` measures what reading them costs.
TRAINER = """
import time, torch, transformers
class Model(torch.nn.Linear):
    def forward(self, x):
        time.sleep(0.1)
        return {"loss": super().forward(x).square().mean()}
settings = transformers.TrainingArguments(
    "out", max_steps=100_000, logging_steps=10, dataloader_num_workers=2, use_cpu=True
)
transformers.Trainer(Model(8, 8), settings, train_dataset=[{"x": row} for row in torch.randn(100_000, 8)]).train()
"""


@dataclass
class Cost:
    """In percent of a core."""

    when: str
    ours: float
    peer: float


def supervisors(front: int, folder: Path) -> list[psutil.Process]:
    job = json.loads(next(folder.glob("runs/*/run.json")).read_text())["attempts"][0]["pid"]
    return [psutil.Process(front), *(child for child in psutil.Process(front).children() if child.pid != job)]


def cpu_seconds(processes: list[psutil.Process]) -> float:
    files = [file for process in processes for file in Path(f"/proc/{process.pid}/task").glob("*/schedstat")]
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def resident_megabytes(processes: list[psutil.Process]) -> float:
    """A page that several share is split among them."""
    return float(sum(process.memory_full_info().pss for process in processes)) / 1e6


def sample_with_psutil(root: int, with_threads: bool) -> None:
    """Read what we read, as often as we do."""
    for process in psutil.Process(root).children(recursive=True):
        try:
            with process.oneshot():
                process.cpu_times(), process.memory_info(), process.io_counters(), process.status()
                if with_threads:
                    # psutil has no call for the time that a thread has waited.
                    for file in Path(f"/proc/{process.pid}/task").glob("*/schedstat"):
                        file.read_text().split()
        except (psutil.Error, OSError):
            continue
    psutil.disk_usage(".")
    if with_threads:
        psutil.cpu_times(percpu=True), psutil.virtual_memory()
        for file in Path("/proc/pressure").glob("[im]*"):
            file.read_text()


def cost_beside_psutil(root: int, ours: list[psutil.Process], seconds: int, threads_every: int) -> tuple[float, float]:
    before, peer_before = cpu_seconds(ours), time.process_time()
    for second in range(seconds):
        sample_with_psutil(root, second % threads_every == 0)
        time.sleep(1)
    peer = 100 * (time.process_time() - peer_before) / seconds
    return 100 * (cpu_seconds(ours) - before) / seconds, peer


def costs_by_age(root: int, ours: list[psutil.Process]) -> list[Cost]:
    first = cost_beside_psutil(root, ours, 30, threads_every=1)
    then = cost_beside_psutil(root, ours, 90, threads_every=5)
    later = cost_beside_psutil(root, ours, 120, threads_every=20)
    early = ((one + 3 * other) / 4 for one, other in zip(first, then, strict=True))
    return [Cost("first 30 s", *first), Cost("first 2 minutes", *early), Cost("later", *later)]


def figures_of(job: str, costs: list[Cost]) -> Iterator[Figure]:
    for cost in costs:
        detail = f"a psutil loop takes {cost.peer:.2f}%"
        yield Figure(f"{job}, {cost.when}", cost.ours, "% core", detail, at_most=None if cost is costs[0] else 0.3)


def of_many_threads(folder: Path) -> Iterator[Figure]:
    command = [PROGRAM, "run", "-q", "--", sys.executable, "-c", BUSY_TREE]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as run:
        time.sleep(5)
        ours = supervisors(run.pid, folder)
        costs = costs_by_age(run.pid, ours)
        memory = resident_megabytes(ours)
        run.terminate()
    yield from figures_of("16 processes of 20 threads", costs)
    for cost in costs[1:]:
        yield Figure(f"  {cost.when}, a psutil loop takes", cost.peer / cost.ours, "x that", at_least=4)
    detail = "summed over our processes, with shared pages split"
    yield Figure("16 processes of 20 threads: memory", memory, "MB", detail, at_most=25)


def of_a_trainer(folder: Path) -> Iterator[Figure]:
    (folder / "train.py").write_text(TRAINER)
    command = [PROGRAM, "run", "-q", "--auto-restart", "--", sys.executable, *TORCHRUN, "train.py"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as run:
        next(line for line in run.stdout or [] if "'loss'" in line)
        costs = costs_by_age(run.pid, supervisors(run.pid, folder))
        run.terminate()
        run.communicate()
    yield from figures_of("a probed two-rank Trainer", costs)
