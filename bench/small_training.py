"""What the small jobs of the `silent` benchmark share. Each job runs in a fork, so that torch is imported once."""

import gc
import hashlib
import multiprocessing
import os
import tempfile
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
import torch._dynamo  # Optimizers import it, which each fork would repeat.
import torch.distributed as dist
import torch.distributed.nn
from torch import nn

STEPS = 130
WIDTH = 16
Job = Callable[[], Any]  # It returns its model.


def network(normed: bool = False) -> Any:
    layers = OrderedDict(stem=nn.Linear(WIDTH, 32), norm=nn.LayerNorm(32) if normed else nn.Identity())
    layers.update(act=nn.Tanh(), middle=nn.Linear(32, 32), gate=nn.Tanh(), head=nn.Linear(32, 1))
    return nn.Sequential(layers)


def batches(steps: int = STEPS, seed: int | None = None) -> Iterator[Any]:
    """Each rank has its own, unless a seed is given."""
    generator = torch.Generator().manual_seed(rank() if seed is None else seed)
    return (torch.randn(16, WIDTH, generator=generator) for _ in range(steps))


def loss_of(model: Any, batch: Any) -> Any:
    return (model(batch)[:, 0].float() - batch[:, :4].sum(1)).square().mean()


def train(model: Any, optimizer: Any = None, data: Iterable[Any] | None = None, then: Any = lambda step: None) -> Any:
    optimizer = optimizer or torch.optim.AdamW(model.parameters(), 1e-3)
    for step, batch in enumerate(data or batches(), 1):
        optimizer.zero_grad()
        loss_of(model, batch).backward()
        optimizer.step()
        then(step)
    return model


def rank() -> int:
    return int(dist.get_rank()) if dist.is_initialized() else 0


def on_two_ranks(job: Any) -> Any:
    job.ranks = 2
    return job


def run_rank(name: str, job: Job, number: int, ranks: int, meeting: str) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    if ranks > 1:
        dist.init_process_group("gloo", f"file://{meeting}", rank=number, world_size=ranks)
    digest = hashlib.sha256()
    for weights in job().parameters():
        local = weights.to_local() if hasattr(weights, "to_local") else weights
        digest.update(b"" if local.is_meta else repr(local.tolist()).encode())
    digest.update(torch.get_rng_state().numpy().tobytes())
    if ranks > 1:
        digest.update(b"%d" % dist.group.WORLD._get_sequence_number_for_group())
        dist.barrier()
        gc.collect()
        dist.destroy_process_group()
    Path(f"result-{name}-{number}").write_text(digest.hexdigest())


def run_job(name: str, job: Job, ranks: int) -> None:
    """Each rank leaves a digest of its weights, its random state and its count of collectives."""
    with tempfile.TemporaryDirectory(dir=".") as folder:
        meeting = os.path.abspath(f"{folder}/store")
        fork = multiprocessing.get_context("fork").Process
        children = [fork(target=run_rank, args=(name, job, number, ranks, meeting)) for number in range(ranks)]
        for child in children:
            child.start()
        for child in children:
            child.join()
    if any(child.exitcode for child in children):
        raise SystemExit(f"{name} failed")
