"""Helpers for driving the built program."""

import contextlib
import json
import os
import struct
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("TEST_PROGRAM", str(ROOT / "build" / "trainsitter"))
PYTHON = sys.executable
TORCHRUN = [PYTHON, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"]
RECOVERS = ["run", "--name", "job", "--auto-restart", "--checkpoints", "out", "--resume-args", "--resume {checkpoint}"]
PATIENCE = int(os.environ.get("TEST_PATIENCE_SECONDS", "180"))


def wait_for(condition, every=0.02, times=1):
    """Return the condition's first true value."""
    deadline = time.monotonic() + times * PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(every)
    return value


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def kinds(verdict):
    return [finding["kind"] for finding in verdict["findings"] if finding["severity"] != "info"]


def causes(work):
    return [attempt["failure"] and attempt["failure"]["cause"] for attempt in work.record()["attempts"]]


def steps_log(losses, first=1, total=None):
    of_total = f"/{total}" if total else ""
    return "".join(f"step {step}{of_total} | loss {loss}\n" for step, loss in enumerate(losses, first))


def safetensors(count=4, nan=False):
    header = json.dumps({"w": {"dtype": "F32", "shape": [count], "data_offsets": [0, 4 * count]}}).encode()
    return struct.pack("<Q", len(header)) + header + struct.pack("<f", float("nan") if nan else 1) * count


def backdate(folder, minutes=60):
    for path in [folder, *folder.rglob("*")]:
        with contextlib.suppress(FileNotFoundError):  # A live run's drafts come and go.
            os.utime(path, (time.time() - 60 * minutes,) * 2, follow_symlinks=False)


def job_output(stderr):
    return b"".join(line for line in stderr.splitlines(keepends=True) if not line.startswith(b"trainsitter:"))


class Workplace:
    """A folder to work in, which ends whatever was started from it."""

    def __init__(self, path):
        self.path = path
        self.env = {
            k: v for k, v in os.environ.items() if not k.startswith(("TRAINSITTER_", "SLURM", "PYTHONUNBUFFERED"))
        }
        # The machine's own disk may be full.
        self.env |= {"TRAINSITTER_DISK_WARNING": "100", "TRAINSITTER_DISK_CRITICAL": "100", "OMP_NUM_THREADS": "1"}
        self.env |= {"STARTED_BY_TEST": str(path), "XDG_STATE_HOME": str(path.parent / f"state-{path.name}")}

    def inside(self, name):
        (self.path / name).mkdir()
        inner = Workplace(self.path / name)
        inner.env = self.env | {"STARTED_BY_TEST": str(inner.path)}
        return inner

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)
        return name

    def append(self, name, text):
        with (self.path / name).open("a") as file:
            file.write(text)

    def read(self, name):
        return (self.path / name).read_text(errors="replace") if (self.path / name).exists() else ""

    def script(self, source, name="job.py"):
        prelude = "import os, signal, subprocess, sys, time\n"
        prelude += "def wait_for(name):\n    while not os.path.exists(name): time.sleep(0.01)\n"
        return [PYTHON, self.write(name, prelude + textwrap.dedent(source))]

    def spawn(self, command, **options):
        options = {"stdin": subprocess.DEVNULL, "env": self.env, "start_new_session": True} | options
        return subprocess.Popen(command, cwd=self.path, **options)

    def start(self, *arguments, log="", **options):
        """Start the program, with its output in the files out and err."""
        with (self.path / f"{log}out").open("wb") as out, (self.path / f"{log}err").open("wb") as err:
            return self.spawn([PROGRAM, *arguments], **({"stdout": out, "stderr": err} | options))

    def call(self, *arguments, **options):
        options = {"env": self.env, "input": b""} | options
        return subprocess.run(
            [PROGRAM, *arguments], cwd=self.path, capture_output=True, timeout=2 * PATIENCE, **options
        )

    def json(self, *arguments):
        return json.loads(self.call(*arguments, "--json").stdout)

    def check(self, *arguments):
        return self.json("check", *arguments)

    def with_gpus(self, count, generation=580):
        from bench.stand_in import Machine  # Jobs import this module too, and have no bench on their path.

        machine = Machine(self.path, count, generation)
        self.env = machine.environment(self.env)
        return machine

    def record(self, run="runs/job_1"):
        return json.loads(wait_for(lambda: self.read(f"{run}/run.json")))

    def wait_for_text(self, name, text):
        wait_for(lambda: text in self.read(name))

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if Path(process.environ().get("STARTED_BY_TEST", "/")).is_relative_to(self.path):
                    found.append(process)
        return found

    def close(self):
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                process.kill()
