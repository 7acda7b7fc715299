"""The time that a checkpoint takes to reach a mirror, beside a bare `rclone copy`."""

import json
import os
import statistics
import struct
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.measure import PROGRAM, Figure
from bench.s3_server import S3Server

# It only links the checkpoint into place.
JOB = "mkdir out; ln ../weights out/step-1.safetensors; touch out/*; echo step 1 loss 1; sleep 9999"


def write_weights(path: Path, megabytes: int) -> None:
    size = megabytes * 10**6
    header = json.dumps({"w": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}).encode()
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        for _ in range(megabytes):
            file.write(os.urandom(10**6))


def ours(server: S3Server, folder: Path) -> float:
    """From the second link to the checkpoint, which is our first act, until the server has its manifest."""
    folder.mkdir()
    command = [
        PROGRAM,
        "run",
        "-q",
        "--checkpoints",
        "out",
        "--mirror",
        f"s3:bucket/{folder.name}",
        "--",
        "sh",
        "-c",
        JOB,
    ]
    run = subprocess.Popen(command, cwd=folder, env=os.environ | server.variables, stdout=subprocess.DEVNULL)
    moments = []
    for place, pattern in (
        (folder, "runs/*/.spare-*"),
        (server.folder / "data/bucket" / folder.name, "manifests/*.json"),
    ):
        while not any(place.glob(pattern)):
            if run.poll() is not None:
                raise RuntimeError("the run has ended")
            time.sleep(0.01)
        moments.append(time.perf_counter())
    run.terminate()
    run.wait()
    server.rclone("purge", f"s3:bucket/{folder.name}")
    return moments[1] - moments[0]


def bare(server: S3Server, weights: Path) -> float:
    began = time.perf_counter()
    server.rclone("copy", weights, "s3:bucket/bare")
    took = time.perf_counter() - began
    server.rclone("purge", "s3:bucket/bare")
    return took


def upload(folder: Path) -> Iterator[Figure]:
    server = S3Server(folder / "server")
    server.start()
    try:
        for megabytes, target in (200, None), (2000, 1.2):
            write_weights(folder / "weights", megabytes)
            rounds = [(ours(server, folder / f"{megabytes}-{n}"), bare(server, folder / "weights")) for n in range(3)]
            own, peer = (statistics.median(column) for column in zip(*rounds, strict=True))
            detail = f"{own:.2f} s, rclone copy {peer:.2f} s"
            yield Figure(f"an upload of {megabytes} MB, over a bare one", own / peer, "x", detail, at_most=target)
    finally:
        server.stop()
