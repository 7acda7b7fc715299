"""What picking and reading GPUs costs. The driver is a stand-in, so none of this is a figure about a GPU."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from bench.measure import PROGRAM, Figure, race
from bench.overhead import cpu_seconds
from bench.stand_in import Machine


def in_machine(machine: Machine) -> list[str]:
    return ["env", "-u", "CUDA_VISIBLE_DEVICES", *(f"{name}={value}" for name, value in machine.env.items())]


def pick(folder: Path) -> Iterator[Figure]:
    prefix = in_machine(Machine(folder, 8))
    commands = [[*prefix, PROGRAM, "pick"], [*prefix, sys.executable, "-m", "gpustat", "--json"]]
    for command in commands:
        subprocess.run(command, check=True, capture_output=True)
    # Seven rounds, since each takes a lease and one is taken already.
    ours, peer = race(commands, folder, rounds=7)
    # gpustat sleeps 0.1 s for each GPU, to measure its processes.
    detail = f"{1000 * ours:.1f} ms against {1000 * peer:.0f} ms; {(peer - 0.8) / ours:.0f}x without gpustat's sleeps"
    yield Figure("`pick` is faster than gpustat by", peer / ours, "x", detail, at_least=10)


def concurrent_choices(folder: Path, env: dict[str, str]) -> set[bytes]:
    """Return the GPUs that eight runs got. Each lasts until all have told theirs."""
    command = [PROGRAM, "run", "-q", "--force", "--gpus", "1", "--", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES; cat"]
    runs = [
        subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(8)
    ]
    chosen = {run.stdout.readline().strip() for run in runs if run.stdout}
    for run in runs:
        run.communicate()
    return chosen - {b""}


def leases(folder: Path) -> Iterator[Figure]:
    env = Machine(folder, 8).environment(dict(os.environ))
    apart = sum(len(concurrent_choices(folder, env)) == 8 for _ in range(100))
    yield Figure("8 concurrent runs get 8 different GPUs", apart, "of 100", at_least=100)


def cost(folder: Path) -> Iterator[Figure]:
    machine = Machine(folder, 8)
    job = "import time\nfor step in range(1, 999): print(f'step {step} loss 2.5'); time.sleep(1)"
    command = [*in_machine(machine), PROGRAM, "run", "-q", "--gpus", "8", "--", sys.executable, "-c", job]
    seconds = 100
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as run:
        time.sleep(125)  # Past the first two minutes, which are recorded closely.
        front = psutil.Process(run.pid)
        ours = [front, *(child for child in front.children(recursive=True) if "trainsitter" in child.name())]
        events = next(folder.glob("runs/*/events.out.*"))
        size, used = events.stat().st_size, cpu_seconds(ours)
        time.sleep(seconds)
        size, used = events.stat().st_size - size, cpu_seconds(ours) - used
        run.terminate()
    detail = f"from {seconds} s, with a loss each second and the process tree's series"
    yield Figure("series of a run on 8 GPUs", size * 86400 / seconds / 1e6, "MB a day", detail, at_most=20)
    yield Figure("supervising it takes", 100 * used / seconds, "% core", "with the stand-in's own time", at_most=0.3)
