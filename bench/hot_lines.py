"""Whether `why` names the line that slows a job, and what sampling costs."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from bench.bottlenecks import TORCHRUN
from bench.measure import PROGRAM, ROOT, Figure

# The loop, the function at fault, and the verdict.
FAULTS = [
    ("plain", "python_metric", "host_code"),
    ("plain", "item_by_item", "host_code"),
    ("plain", "copy_of_model", "host_code"),
    ("plain", "remote_logging", "host_code"),
    ("plain", "collecting_garbage", "host_code"),
    ("plain", "numpy_statistic", "host_code"),
    ("plain", "mask_in_forward", "host_code"),
    ("plain", "augmentation", "data_loader"),
    ("plain", "tokenizing", "data_loader"),
    ("workers", "augmentation", "data_loader"),
    ("trainer", "whole_history", "host_code"),
    ("ranks", "one_rank_alone", "straggler"),
]
HEALTHY = ["plain", "tiny", "attention", "by-hand", "workers", "trainer", "ranks"]


def command(loop: str, fault: str, seconds: float) -> list[str]:
    job = [str(ROOT / "bench" / "slow_lines_job.py"), loop, fault, str(seconds)]
    return [PROGRAM, "run", "-q", "--", sys.executable, *(TORCHRUN if loop == "ranks" else []), *job]


def diagnose(loop: str, fault: str, folder: Path, env: dict[str, str] | None = None) -> Any:
    folder.mkdir()
    env = {"OMP_NUM_THREADS": "1", **(env or os.environ)}
    subprocess.run(command(loop, fault, 10), cwd=folder, env=env, capture_output=True, check=True)
    return json.loads(subprocess.run([PROGRAM, "why", "--json", "runs"], cwd=folder, capture_output=True).stdout)


def kinds_in(report: Any) -> list[str]:
    return [finding["kind"] for finding in report["findings"]]


def culprits(folder: Path) -> Iterator[Figure]:
    named = judged = 0
    for loop, fault, verdict in FAULTS:
        report = diagnose(loop, fault, folder / f"{loop}-{fault}")
        top = report["hot_lines"][:2]
        named += any(line["function"] == fault for line in top)
        judged += verdict in kinds_in(report)
        lines = ", ".join(f"{line['function']} {line['share']:.0%}" for line in top)
        print(f"       {loop}, {fault}: {', '.join(kinds_in(report)) or 'nothing'}; {lines}", flush=True)
    blamed = [loop for loop in HEALTHY if "host_code" in kinds_in(diagnose(loop, "none", folder / loop))]
    yield Figure("culprits among the top two lines", named, f"of {len(FAULTS)}", at_least=len(FAULTS))
    yield Figure("with the right verdict", judged, f"of {len(FAULTS)}")
    yield Figure("healthy jobs with `host_code`", len(blamed), f"of {len(HEALTHY)}", " ".join(blamed), at_most=0)


def cost(folder: Path) -> Iterator[Figure]:
    """The sampler never stops the job, so all that it can take from it is the CPU time that it uses itself."""
    seconds = 180
    run = psutil.Popen(
        command("trainer", "none", seconds), cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
    )
    used = 0.0
    while run.poll() is None:
        for child in run.children():
            try:
                if "--watcher" in child.cmdline():
                    used = max(used, sum(child.cpu_times()[2:4]))
            except psutil.Error:
                continue
        time.sleep(0.5)
    samplings = len(json.loads(next(folder.glob("runs/*/stacks.json")).read_text())["recordings"])
    detail = f"{samplings} samplings of a Trainer job's first {seconds} s"
    yield Figure("CPU time of stack sampling", 100 * used / seconds, "%", detail, at_most=1)
