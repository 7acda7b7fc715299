"""usage: python -m bench [NAME...]"""

import sys
import tempfile
from pathlib import Path

from bench import (
    bottlenecks,
    checkpoints,
    collectives,
    exporting,
    gpus,
    hot_lines,
    mirroring,
    night,
    nodes,
    overhead,
    reading,
    recovery,
    silent,
    supervision,
    traces,
    views,
)
from bench.measure import Benchmark

BENCHMARKS: dict[str, Benchmark] = {
    "overhead": overhead.of_many_threads,
    "overhead-trainer": overhead.of_a_trainer,
    "start": supervision.start,
    "flood": supervision.flood,
    "latency": supervision.latency,
    "storm": supervision.storm,
    "soak": supervision.soak,
    "text": reading.text,
    "events": reading.events,
    "names": reading.many_names,
    "export": exporting.memory,
    "verify": checkpoints.verify,
    "many": checkpoints.many,
    "mirror": mirroring.upload,
    "restarts": recovery.restarts,
    "faults": recovery.faults,
    "night": night.night,
    "night-alone": night.night_alone,
    "stuck-batch": collectives.stuck_batch,
    "recorder": collectives.recorder,
    "why": bottlenecks.verdicts,
    "lines": hot_lines.culprits,
    "sampling": hot_lines.cost,
    "trace": traces.summary,
    "probe": supervision.probe,
    "silent": silent.errors,
    "report": views.report,
    "ls": views.listing,
    "top": views.top,
    "nodes": nodes.cluster,
    "pick": gpus.pick,
    "leases": gpus.leases,
    "gpu-cost": gpus.cost,
}


def main() -> None:
    names = sys.argv[1:] or [name for name in BENCHMARKS if name != "night-alone"]
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"unknown benchmark {unknown.pop()}; there are: {' '.join(BENCHMARKS)}")
    missed = 0
    for name in names:
        with tempfile.TemporaryDirectory(prefix="trainsitter-bench-") as folder:
            for figure in BENCHMARKS[name](Path(folder)):
                print(figure, flush=True)
                missed += not figure.met
    sys.exit(f"{missed} target(s) missed" if missed else 0)


main()
