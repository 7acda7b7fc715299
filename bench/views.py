"""How fast runs are shown."""

import fcntl
import os
import pty
import shutil
import struct
import subprocess
import sys
import termios
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from bench.measure import PROGRAM, Figure, race
from bench.overhead import cpu_seconds

STEPS = """
import random, sys, time
for step in range(1, int(sys.argv[1])):
    print(f"step {step} | loss {2 + random.random() / 9:.4f} | lr {1 / step:.2e} | gnorm {1 + random.random():.3f}")
    time.sleep(0 if step < int(sys.argv[2]) else 0.05)
"""


def run_of(steps: int, at_once: int) -> list[str]:
    return [PROGRAM, "run", "-q", "--name", "job", "--", sys.executable, "-c", STEPS, str(steps + 1), str(at_once)]


def report(folder: Path) -> Iterator[Figure]:
    subprocess.run(run_of(1_000_000, 2_000_000), cwd=folder, stdout=subprocess.DEVNULL, check=True)
    ours, check = race([[PROGRAM, "report", "runs", "-o", "page.html"], [PROGRAM, "check", "runs"]], folder, rounds=3)
    yield Figure("the report of a million steps takes", ours, "s", f"{ours / check:.1f} times `check`", at_most=2)
    yield Figure("  and has", (folder / "page.html").stat().st_size / 1e6, "MB", at_most=2)


def listing(folder: Path) -> Iterator[Figure]:
    settings = [f"setting{number}={number}" for number in range(30)]
    subprocess.run([*run_of(60, 0), "lr=LR", *settings], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    for number in range(2, 1001):
        record = shutil.copytree(folder / "runs/job_1", folder / f"runs/job_{number}") / "run.json"
        record.write_text(record.read_text().replace("LR", str(1 / number)))
    peer = "import glob, json; [json.load(open(name)) for name in glob.glob('runs/*/run.json')]"
    ours, theirs = race([[PROGRAM, "ls"], [sys.executable, "-c", peer]], folder)
    yield Figure(
        "`ls` of 1,000 runs", 1000 * ours, "ms", f"Python loads their records in {1000 * theirs:.0f} ms", at_most=200
    )
    ours, theirs = race([[PROGRAM, "compare"], [sys.executable, "-c", peer]], folder)
    yield Figure("`compare` of 1,000 runs", 1000 * ours, "ms", f"{ours / theirs:.1f} times Python's", at_most=500)


def drain(terminal: int) -> None:
    try:
        while os.read(terminal, 1 << 16):
            continue
    except OSError:
        return


def top(folder: Path) -> Iterator[Figure]:
    seconds = 20
    with subprocess.Popen(run_of(999_999, 50_000), cwd=folder, stdout=subprocess.DEVNULL) as run:
        time.sleep(5)
        ours, theirs = pty.openpty()
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
        threading.Thread(target=drain, args=(ours,), daemon=True).start()
        env = os.environ | {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8"}
        with subprocess.Popen([PROGRAM, "top", "runs"], cwd=folder, stdin=theirs, stdout=theirs, env=env) as view:
            time.sleep(3)
            before = cpu_seconds([psutil.Process(view.pid)])
            time.sleep(seconds)
            used = cpu_seconds([psutil.Process(view.pid)]) - before
            view.terminate()
        run.terminate()
    yield Figure("`top` at 160 by 50 takes", 100 * used / seconds, "% core", "on a live run of 50,000 steps", at_most=1)
