"""How fast a trace is summed up."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from bench.measure import PROGRAM, Figure, peak_megabytes, race

MAKE_TRACE = """
import time, torch
torch.set_num_threads(1)
model = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), 6)
optimizer = torch.optim.Adam(model.parameters())
with torch.profiler.profile(record_shapes=True, profile_memory=True) as profiler:
    for _ in range(26):
        model(torch.randn(2, 8, 16)).square().mean().backward(); optimizer.step(); optimizer.zero_grad()
profiler.export_chrome_trace("trace.json")
began = time.perf_counter(); profiler.key_averages(); print(time.perf_counter() - began)
"""

LOAD = """
import gc, json, time
gc.disable(); began = time.perf_counter(); trace = json.load(open("trace.json"))
print(time.perf_counter() - began, flush=True)
import os; os._exit(0)
"""

# The hook is taken off and put on in turn within one process, so that noise meets both alike.


def python_prints(source: str, folder: Path, launcher: tuple[str, ...] = ()) -> list[float]:
    done = subprocess.run([*launcher, sys.executable, "-c", source], cwd=folder, capture_output=True, check=True)
    return [float(word) for word in done.stdout.split()]


def repeat_until(size: int, source: Path, target: Path) -> None:
    """The same events again and again, each time later."""
    text = source.read_bytes()
    first = text.index(b"[", text.index(b'"traceEvents"')) + 1
    events = text[first : text.rindex(b"]", 0, text.index(b'"traceName"', first))]
    pieces = re.split(rb'(?<="ts": )', events)
    with target.open("wb") as file:
        file.write(text[:first])
        for number in range(1, size // len(events) + 2):
            file.write((b"," if number > 1 else b"") + str(number).encode().join(pieces))
        file.write(b"]}")


def summary(folder: Path) -> Iterator[Figure]:
    (averages,) = python_prints(MAKE_TRACE, folder)
    command = [PROGRAM, "trace", "trace.json"]
    rounds = [(race([command], folder, rounds=3)[0], python_prints(LOAD, folder)[0]) for _ in range(5)]
    ours, load = (sorted(column)[2] for column in zip(*rounds, strict=True))
    detail = f"{1000 * ours:.0f} ms for {(folder / 'trace.json').stat().st_size / 1e6:.0f} MB"
    yield Figure(
        "`trace` is faster than json.load by", load / ours, "x", f"{detail}, against {load:.2f} s", at_least=10
    )
    yield Figure("  and than key_averages() by", averages / ours, "x", f"against {averages:.1f} s", at_least=50)

    repeat_until(2_000_000_000, folder / "trace.json", folder / "large.json")
    began = time.perf_counter()
    trace = json.loads(
        subprocess.run([PROGRAM, "trace", "--json", "large.json"], cwd=folder, capture_output=True).stdout
    )
    detail = f"{trace['traces'][0]['events']:,} events in {time.perf_counter() - began:.1f} s"
    yield Figure(
        "memory for a 2 GB trace", peak_megabytes([PROGRAM, "trace", "large.json"], folder), "MB", detail, at_most=500
    )
