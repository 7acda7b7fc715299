"""What exporting a long log costs."""

import time
from collections.abc import Iterator
from pathlib import Path

from bench.measure import PROGRAM, Figure, peak_megabytes


def memory(folder: Path) -> Iterator[Figure]:
    for millions in 2, 20:
        with (folder / "long.log").open("w") as log:
            log.writelines(f"step {step} loss 2.{step % 997:03} lr 0.001\n" for step in range(millions * 1_000_000))
        began = time.perf_counter()
        peak = peak_megabytes([PROGRAM, "export", "long.log", "-o", "/dev/null"], folder)
        took = f"{time.perf_counter() - began:.1f} s"
        yield Figure(f"exporting {millions} million lines: memory", peak, "MB", took, at_most=50)
