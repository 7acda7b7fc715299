"""The steps and saves of a job that needs no framework."""

import os
import sys
import time
from pathlib import Path

from harness import safetensors

GIVEN = os.environ.get("TRAINSITTER_CHECKPOINT")


def log(step):
    print(f"step {step} loss {1 + 1 / step:.4f}", flush=True)


def step_until(name, step):
    """Log the steps after that one until the file exists, and return the last."""
    while not os.path.exists(name):
        log(step := step + 1)
        time.sleep(0.1)
    return step


def write(path, content, replaces=False):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    target = path.with_name("unfinished.tmp") if replaces else path
    target.write_bytes(content)
    target.replace(path)


def train(*steps, folder="out"):
    """Log and save each of the steps."""
    for step in steps:
        log(step)
        write(f"{folder}/checkpoint-{step}/model.safetensors", safetensors())


def crash():
    print("RuntimeError: Connection reset by peer", file=sys.stderr, flush=True)
    os._exit(1)


def note_start():
    """Add what this attempt was given to the file `given`."""
    with open("given", "a") as file:
        print(os.path.relpath(GIVEN) if GIVEN else "none", file=file)
