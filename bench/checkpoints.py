"""How fast checkpoints are verified, and how fast the newest is found among many."""

import functools
import io
import json
import os
import pickle
import statistics
import struct
import subprocess
import sys
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

from bench.measure import PROGRAM, Command, Figure, peak_megabytes, race, seconds_of

# The zip is over 4 GiB, so it needs zip64 throughout.
SAVE = """
import sys, torch, safetensors.torch
weights = torch.randn(2**23).to(torch.bfloat16)
state = {f"layers.{n}.weight": weights.clone() for n in range(260)}
(torch.save if sys.argv[1].endswith(".pt") else safetensors.torch.save_file)(state, sys.argv[1])
"""


def verify(folder: Path) -> Iterator[Figure]:
    for name in "model.pt", "model.safetensors":
        subprocess.run([sys.executable, "-c", SAVE, name], cwd=folder, check=True)
        subprocess.run(["sync", name], cwd=folder, check=True)
        full = [PROGRAM, "ckpt", "verify", name]
        verdict = subprocess.check_output(full, cwd=folder, text=True).split()[0]
        ours, cat, quick = race([full, ["cat", name], [*full, "--quick"]], folder, rounds=5)
        yield Figure(
            f"4.4 GB {name}, against cat", ours / cat, "x", f"{ours:.2f} s, cat {cat:.2f} s; {verdict}", at_most=2
        )
        yield Figure(f"4.4 GB {name}: memory", peak_megabytes(full, folder), "MB", at_most=64)
        yield Figure(f"4.4 GB {name}: --quick", 1000 * quick, "ms", at_most=50)
        (folder / name).unlink()


def write_series(out: Path, count: int, as_folders: bool) -> Path:
    """Write checkpoints a minute apart, as files or as Trainer's folders, and return the newest."""
    header = json.dumps({"layer.weight": {"dtype": "F32", "shape": [64], "data_offsets": [0, 256]}}).encode()
    weights = struct.pack("<Q", len(header)) + header + struct.pack("<f", 1) * 64
    began = time.time() - 60 * (count + 60)
    out.mkdir(parents=True)
    for step in range(1, count + 1):
        if as_folders:
            checkpoint = out / f"checkpoint-{step}"
            checkpoint.mkdir()
            files = {checkpoint / name: content for name, content in trainer_files(weights, step).items()}
        else:
            checkpoint = out / f"model_{step}.safetensors"
            files = {checkpoint: weights}
        for path, content in files.items():
            path.write_bytes(content)
        for path in {*files, checkpoint}:
            os.utime(path, (began + 60 * step,) * 2)
    return checkpoint


def trainer_files(weights: bytes, step: int) -> dict[str, bytes]:
    return {
        "config.json": b'{"model_type": "gpt2"}',
        "model.safetensors": weights,
        **dict.fromkeys(("optimizer.pt", "scheduler.pt", "rng_state.pth", "training_args.bin"), empty_torch_file()),
        "trainer_state.json": json.dumps({"global_step": step, "best_model_checkpoint": None}).encode(),
    }


@functools.cache
def empty_torch_file() -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}, protocol=2))
        archive.writestr("archive/version", "3\n")
    return content.getvalue()


def first_line(command: Command, folder: Path) -> tuple[str, float]:
    """Run a command to its end, and return the first line that it printed and the seconds until then."""
    began = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        return next(iter(process.stdout or []), "").strip(), time.perf_counter() - began


def seconds_to_choose(command: Command, folder: Path, newest: Path) -> float:
    chosen, seconds = first_line(command, folder)
    if (folder / chosen).resolve() != newest.resolve():
        raise RuntimeError(f"{chosen!r} was chosen, and not {newest}")
    return seconds


def many(folder: Path) -> Iterator[Figure]:
    run = ["env", f"XDG_STATE_HOME={folder}/state", PROGRAM, "run", "--auto-restart", "--checkpoints"]
    commands = {
        "`ckpt latest`": ([PROGRAM, "ckpt", "latest"], []),
        "start of `run`": (run, ["--", "printenv", "TRAINSITTER_CHECKPOINT"]),
    }
    for layout in "files", "folders":
        few, lots = f"{layout}/1000", f"{layout}/10000"
        newest_of_few = write_series(folder / few, 1_000, as_folders=layout == "folders")
        newest = write_series(folder / lots, 10_000, as_folders=layout == "folders")
        for name, (before, after) in commands.items():
            rounds = [
                (
                    seconds_to_choose([*before, lots, *after], folder, newest),
                    seconds_to_choose([*before, few, *after], folder, newest_of_few),
                    seconds_of(["find", lots, "-printf", "%s %T@"], folder),
                )
                for _ in range(7)
            ]
            ours, among_few, find = map(statistics.median, zip(*rounds, strict=True))
            title = f"{name}, 10,000 {layout}"
            yield Figure(title, ours, "s", f"find with stat {find:.3f} s", at_most=1)
            yield Figure(f"{title}: memory", peak_megabytes([*before, lots, *after], folder), "MB", at_most=100)
            yield Figure(f"{title}, against 1,000", ours / among_few, "x", f"1,000 take {among_few:.3f} s", at_most=12)
