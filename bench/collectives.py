"""A rank that is stuck in its batch, and what the flight recorder costs a job."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.measure import PROGRAM, Figure

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2", "job.py"]
STICKS_IN_A_BATCH = """
import os, time, torch, torch.distributed as dist
if os.path.exists("stuck"): raise SystemExit
class Numbers(torch.utils.data.Dataset):
    def __len__(self): return 200
    def __getitem__(self, index):
        if index == 150 and dist.get_rank() == 1:
            with open("stuck", "w") as file: file.write(str(time.time()))
            time.sleep(1e6)
        return torch.ones(2)
dist.init_process_group("gloo")
model = torch.nn.Linear(2, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
for batch in torch.utils.data.DataLoader(Numbers()):
    optimizer.zero_grad(); model(batch).square().sum().backward(); time.sleep(0.02)
    dist.all_reduce(model.weight.grad, async_op=True).wait()
    optimizer.step()
"""
# A group of one has no network to wait for, so all that is left is the cost of the call.
CALLS_ALONE = """
import statistics, time, torch, torch.distributed as dist
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
ones, times = torch.ones(8), []
for _ in range(20):
    began = time.process_time()
    for _ in range(1000): dist.all_reduce(ones)
    times.append(1000 * (time.process_time() - began))
print(statistics.median(times))
"""
TIMES_THE_PROBE = """
import sys, time, timeit, torch, torch.distributed as dist
dist.init_process_group("gloo")
for _ in range(2000): dist.all_reduce(torch.ones(8))
dumper = sys.modules["trainsitter_probe.flight_dumps"].Dumper(dist.distributed_c10d)
dumper.join(dist.group.WORLD)
def cpu(work, times): return timeit.timeit(work, timer=time.thread_time, number=times) / times
if dist.get_rank() == 0: print(cpu(dumper.attend, 1000), cpu(lambda: dumper.recorder.calls(0), 5))
dist.barrier(); dist.destroy_process_group()
"""


def stuck_batch(folder: Path) -> Iterator[Figure]:
    (folder / "job.py").write_text(STICKS_IN_A_BATCH)
    command = ["timeout", "300", PROGRAM, "run", "--auto-restart", "--", *TORCHRUN]
    subprocess.run(command, cwd=folder, capture_output=True, check=False)
    stuck = float((folder / "stuck").read_text())
    attempts = json.loads(next(folder.glob("runs/*/run.json")).read_text())["attempts"]
    seconds = attempts[1]["started"] - stuck if len(attempts) > 1 else float("inf")
    yield Figure("from a stuck batch to the next start", seconds, "s", at_most=120)


def recorder(folder: Path) -> Iterator[Figure]:
    def microseconds(size: str) -> float:
        environment = os.environ | {"TORCH_FR_BUFFER_SIZE": size}
        return float(subprocess.check_output([sys.executable, "-c", CALLS_ALONE], env=environment))

    rounds = [(microseconds("2000"), microseconds("0")) for _ in range(3)]
    on, off = (statistics.median(column) for column in zip(*rounds, strict=True))
    yield Figure("PyTorch's recorder adds to a collective", on - off, "µs", f"of CPU, to {off:.0f} µs")

    (folder / "job.py").write_text(TIMES_THE_PROBE)
    output = subprocess.run([PROGRAM, "run", "--", *TORCHRUN], cwd=folder, capture_output=True, check=True).stdout
    listening, dumping = map(float, output.split())
    yield Figure("listening for requests takes", 100 * 4 * listening, "% of a core", at_most=0.05)
    yield Figure("a dump of a full buffer takes", 1000 * dumping, "ms")
