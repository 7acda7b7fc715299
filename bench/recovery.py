"""Time lost to a fault, on real two-rank PyTorch at default settings."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.measure import PROGRAM, ROOT, Figure

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
JOB = [str(ROOT / "bench" / "faulty_job.py"), "--step-seconds=0.1"]
OURS = [PROGRAM, "run", "--auto-restart", "--checkpoints=out", "--resume-args=--resume {checkpoint}", "--"]
CHECKPOINT_BYTES = 256 << 20
DIES_AGAIN_AND_AGAIN = """date +%s.%N >>starts
n=$(wc -l <starts)
[ $n -gt 7 ] && exit
echo "step ${n}00 loss 2"
mkdir -p out && cp saved out/model_step${n}00.safetensors && sleep 5
date +%s.%N >>deaths
kill -9 $$
"""


@dataclass
class Outcome:
    seconds: float
    weights: str
    left_behind: int


def works_in(process: psutil.Process, folder: Path) -> bool:
    with contextlib.suppress(psutil.Error):
        return Path(process.cwd()) == folder
    return False


def train(folder: Path, command: list[str]) -> Outcome:
    folder.mkdir()
    began = time.perf_counter()
    subprocess.run(
        ["timeout", "300", *command],
        cwd=folder,
        capture_output=True,
        check=False,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    )
    seconds = time.perf_counter() - began
    weights = (folder / "weights").read_text() if (folder / "weights").exists() else "none"
    return Outcome(seconds, weights, sum(works_in(process, folder) for process in psutil.process_iter()))


def seconds_to_next_start(folder: Path, launcher: list[str]) -> float:
    """Of a job that does nothing but save, and die or note that it has started."""
    folder.mkdir()
    (folder / "job.sh").write_text(DIES_AGAIN_AND_AGAIN)
    (folder / "saved").write_bytes(safetensors(CHECKPOINT_BYTES))
    subprocess.run(["timeout", "300", *launcher, "sh", "job.sh"], cwd=folder, capture_output=True, check=False)
    starts, deaths = ([float(time) for time in (folder / name).read_text().split()] for name in ("starts", "deaths"))
    return statistics.median(start - death for death, start in zip(deaths, starts[1:], strict=True))


def safetensors(size: int) -> bytes:
    header = json.dumps({"w": {"dtype": "F32", "shape": [size // 4], "data_offsets": [0, size]}}).encode()
    return len(header).to_bytes(8, "little") + header + bytes(size)


def restarts(folder: Path) -> Iterator[Figure]:
    ours = seconds_to_next_start(folder / "ours", OURS)
    theirs = seconds_to_next_start(folder / "theirs", [*TORCHRUN[:-1], "--max-restarts=9", "--no-python"])
    yield Figure("from a death to the next start", ours, "s", f"torchrun: {theirs:.3g} s", at_most=0.5)


def faults(folder: Path) -> Iterator[Figure]:
    def ours(fault: str) -> Outcome:
        return train(folder / fault, [*OURS, *TORCHRUN, *JOB, fault])

    def theirs(fault: str) -> Outcome:
        """Its workers often fail to find one another again, and only a restart that works at once is a fair peer."""
        command = [*TORCHRUN, "--max-restarts=1", *JOB, fault, "--own-resume"]
        tries = (train(folder / f"torchrun-{fault}-{number}", command) for number in range(3))
        return next((outcome for outcome in tries if outcome.weights != "none"), Outcome(0, "none", 0))

    calm = ours("none")
    calm_peer = train(folder / "torchrun", [*TORCHRUN, *JOB, "none"])
    for fault in "kill", "mid-save", "nan", "mismatch", "async-mismatch":
        outcome = ours(fault)
        lost = outcome.seconds - calm.seconds
        is_sound = outcome.weights == calm.weights != "none" and not outcome.left_behind
        yield Figure(f"{fault}: same weights, no process left", float(is_sound), "", at_least=1)
        if fault.endswith("mismatch"):
            yield Figure(f"{fault}: time lost", lost, "s", "torchrun: waits 30 min for gloo (not run)", at_most=20)
            continue
        peer = theirs(fault)
        versus = f"{peer.seconds - calm_peer.seconds:.1f} s" if peer.weights == calm.weights else "does not recover"
        yield Figure(f"{fault}: time lost", lost, "s", f"torchrun --max-restarts: {versus}")
