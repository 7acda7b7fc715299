"""How fast logs are read and judged."""

import json
import random
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import tensorboard_data_server
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from bench.measure import PROGRAM, Figure, peak_megabytes, race


def write_log(path: Path, lines: int) -> None:
    noise = random.Random(0)
    with path.open("w") as log:
        for step in range(1, lines + 1):
            if step % 4 == 1:
                stamp = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(1_767_225_600 + step // 4))
            log.write(
                f"[{stamp}] [INFO] step {step} | loss {2 + 8 / step**0.3 + noise.gauss(0, 0.05):.4f} "
                f"| lr {2e-4 * (1.01 - step / lines):.2e} | gnorm {noise.uniform(0.7, 1.2):.3f} "
                f"| tok/s {noise.randint(35_000, 37_000):,} | mem {noise.uniform(48, 49):.1f}GB\n"
            )


def text(folder: Path) -> Iterator[Figure]:
    write_log(folder / "long.log", 2_000_000)
    write_log(folder / "short.log", 200_000)
    check = [PROGRAM, "check", "long.log"]
    ours, mawk, short = race(
        [check, ["mawk", "{s += $8} END {print s}", "long.log"], [PROGRAM, "check", "short.log"]], folder
    )
    yield Figure(
        "2 million lines, against mawk summing a column",
        ours / mawk,
        "x",
        f"{ours:.3f} s, mawk {mawk:.3f} s",
        at_most=0.6,
    )
    yield Figure("2 million lines: memory", peak_megabytes(check, folder), "MB", at_most=100)
    yield Figure("ten times the lines take", ours / short, "x", at_most=11)


def write_metrics(path: Path, names: int) -> None:
    """A line a metric, or a line a step, by the file's ending."""
    noise = random.Random(0)
    with path.open("w") as log:
        for step in range(1, 301):
            values = {f"layer_{n}/norm": round(noise.random(), 4) for n in range(names)} | {"loss": 1 + 1 / step}
            if path.suffix == ".jsonl":
                log.write(json.dumps({"step": step, **values}) + "\n")
            else:
                log.writelines(f"step {step} {name} {value}\n" for name, value in values.items())


def many_names(folder: Path) -> Iterator[Figure]:
    for ending, what in (".jsonl", "on one line"), (".log", "a line each"):
        for names in 500, 5000:
            write_metrics(folder / f"{names}{ending}", names)
        few, many = race([[PROGRAM, "check", f"{names}{ending}"] for names in (500, 5000)], folder)
        yield Figure(f"5,000 metrics against 500, {what}", many / few, "x", f"{many:.3f} s, {few:.3f} s", at_most=12)


def seconds_in_rust_loader(folder: Path) -> float:
    """The server's own figure for one load, which leaves out its start."""
    command = [tensorboard_data_server.server_binary(), "--logdir=.", "--reload=once", "--port=0", "--host=127.0.0.1"]
    command += ["--verbose", "--die-after-stdin", "--checksum", "--samples-per-plugin=scalars=all"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, text=True, **pipes) as server:  # type: ignore[call-overload]
        found = next(filter(None, (re.search(r"Finished load cycle \(([\d.]+)(m?)s", line) for line in server.stderr)))
        server.kill()
    return float(found[1]) / (1000 if found[2] else 1)


def events(folder: Path) -> Iterator[Figure]:
    noise = random.Random(0)
    with (folder / "events.out.tfevents.1767225600.bench").open("wb") as file:
        writer = RecordWriter(file)
        for step in range(100_000):
            for tag in "train/loss", "train/grad_norm", "train/lr", "train/accuracy", "speed/tokens":
                event = Event(wall_time=1_767_225_600 + step / 4, step=step)
                event.summary.value.add(tag=tag, simple_value=noise.uniform(2, 2.2))
                writer.write(event.SerializeToString())
    rust = sorted(seconds_in_rust_loader(folder) for _ in range(5))[2]
    (ours,) = race([[PROGRAM, "check", "."]], folder)
    yield Figure(
        "500,000 event scalars, against the Rust loader",
        rust / ours,
        "x faster",
        f"{ours:.3f} s, loader {rust:.3f} s",
        at_least=5,
    )
