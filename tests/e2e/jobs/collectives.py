"""Three gloo ranks, of which rank 1 goes wrong at step 10.

usage: torchrun --nproc-per-node 3 collectives.py FAULT TIMEOUT_SECONDS
"""

import os
import sys
import time
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.distributed.algorithms.join import Join

fault, timeout = sys.argv[1], timedelta(seconds=float(sys.argv[2]))
rank = int(os.environ["RANK"])
attempt = os.environ["TRAINSITTER_ATTEMPT"]


def start(name):
    dist.init_process_group("gloo", f"file://{os.getcwd()}/{name}-{attempt}", rank=rank, world_size=3)


def uneven_but_right():
    """Its numbers come again after the groups are made anew, with other calls."""
    dist.broadcast(torch.ones(2, 3) if rank else torch.ones(6), 0)
    dist.all_gather_object([None] * 3, "x" * 100 * rank)
    dist.monitored_barrier()
    pairs = [dist.new_group([0, 1]), dist.new_group([0, 2])]
    for peer, pair in enumerate(pairs, 1):
        if rank in (0, peer):
            dist.all_reduce(torch.ones(peer), group=pair)
            (dist.recv if rank else dist.send)(torch.ones(2), peer - rank)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1))
    with Join([model]):
        for _ in range(1 + rank):
            model(torch.ones(2)).sum().backward()


def pause():
    """Rank 0 evaluates, rank 1 waits to hear from it, and rank 2 is at the barrier."""
    while rank == 0 and not os.path.exists("go"):
        time.sleep(0.05)
    if rank < 2:
        (dist.recv if rank else dist.send)(torch.ones(2), 1 - rank)
    dist.barrier()


def go_wrong():
    if fault == "kind":
        work = dist.broadcast(torch.ones(4), 0, group=steps, async_op=True)
        work.wait()
    elif fault in ("smaller", "larger"):
        dist.all_reduce(torch.ones(4 if fault == "smaller" else 4000), group=steps)
    elif fault == "order":
        dist.barrier()
    elif fault == "absent":
        time.sleep(1e6)
    elif fault == "pause":
        time.sleep(1)  # An error with a step printed after it counts as survived.
        raise ConnectionResetError(104, "Connection reset by peer")


start("first")
if fault == "pause":
    uneven_but_right()
    dist.destroy_process_group()
    start("second")
    uneven_but_right()
steps = dist.new_group()
dist.barrier(steps)
# Only now, since a busy machine starts the ranks far apart.
steps._get_backend(torch.device("cpu"))._set_default_timeout(timeout)
for step in range(1, 13):
    if step == 8 and fault == "pause":
        pause()
    if step == 10 and rank == 1 and attempt == "1":
        go_wrong()
    dist.all_reduce(torch.ones(1000), group=steps)
    time.sleep(0.05)
    if rank == 0:
        print(f"step {step}/12 loss {1 / step}", flush=True)
dist.barrier()
os._exit(0)
