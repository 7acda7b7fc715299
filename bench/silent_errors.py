"""usage: python -m bench.silent_errors [--mended] NAME...

Jobs with an error that raises nothing. bench/silent.py has the reports that ten of them are rebuilt from.
"""

import functools
import random
import sys
from typing import Any

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

from bench.small_training import STEPS, WIDTH, batches, loss_of, network, on_two_ranks, rank, run_job, train


@on_two_ranks
def wrapper_bypassed(mended: bool) -> Any:
    model = DistributedDataParallel(network())
    train(model if mended else model.module)
    return model


@on_two_ranks
def moved_after_wrapping(mended: bool) -> Any:
    """The report moves it to the CPU and back. A cast replaces the gradients' accumulators in the same way."""
    model = DistributedDataParallel(network())

    def evaluate(step: int) -> None:
        if step == 10 and not mended:
            model.double().float()

    return train(model, then=evaluate)


@on_two_ranks
def same_seed(mended: bool) -> Any:
    rows = torch.randn(4096, WIDTH)

    class RandomRows(torch.utils.data.Dataset):
        def __len__(self) -> int:
            return 16 * STEPS

        def __getitem__(self, _index: int) -> Any:
            return rows[random.randrange(len(rows))]

    random.seed(42 + mended * rank())
    data = RandomRows()
    loader = torch.utils.data.DataLoader(data, 8, sampler=torch.utils.data.DistributedSampler(data))
    return train(DistributedDataParallel(network()), data=loader)


def no_zero_grad(mended: bool) -> Any:
    model = network()
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    for batch in batches():
        if mended:
            optimizer.zero_grad()
        loss_of(model, batch).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 5)
        optimizer.step()
    return model


def cleared_before_step(mended: bool) -> Any:
    model = network()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
    for batch in batches():
        loss_of(model, batch).backward()
        for call in (optimizer.step, optimizer.zero_grad) if mended else (optimizer.zero_grad, optimizer.step):
            call()
    return model


def cleared_while_accumulating(mended: bool) -> Any:
    model = network()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
    for index, batch in enumerate(batches(4 * STEPS)):
        if index % 4 == 0 or not mended:
            optimizer.zero_grad()
        (loss_of(model, batch) / 4).backward()
        if index % 4 == 3:
            optimizer.step()
    return model


def norms_in_bf16(mended: bool) -> Any:
    kind = torch.float32 if mended else torch.bfloat16
    model = network(normed=True).to(kind)
    return train(model, torch.optim.AdamW(model.parameters(), 6e-4), (batch.to(kind) for batch in batches()))


def layer_left_out(mended: bool) -> Any:
    model = network()
    parts = [model.stem, model.head, *([model.middle] if mended else [])]
    return train(model, torch.optim.SGD([{"params": part.parameters()} for part in parts], 0.01, momentum=0.9))


def lora_checkpointed(mended: bool) -> Any:
    class Adapted(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.base = nn.Linear(WIDTH, WIDTH).requires_grad_(False)
            self.lora_A, self.lora_B = nn.Linear(WIDTH, 2, bias=False), nn.Linear(2, WIDTH, bias=False)
            nn.init.zeros_(self.lora_B.weight)
            self.head = nn.Linear(WIDTH, 1)

        def block(self, rows: Any) -> Any:
            return self.base(rows) + self.lora_B(self.lora_A(rows))

        def forward(self, rows: Any) -> Any:
            return self.head(checkpoint(self.block, rows.clone().requires_grad_(mended), use_reentrant=True))

    return train(Adapted())


def stale_optimizer(mended: bool) -> Any:
    model = network()
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    # Pruning puts smaller layers in their place.
    model.stem, model.middle, model.head = nn.Linear(WIDTH, 24), nn.Linear(24, 24), nn.Linear(24, 1)
    return train(model, None if mended else optimizer)


def rate_of_zero(mended: bool) -> Any:
    model = network()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
    warm_up = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(1, step / 50))
    return train(model, optimizer, then=lambda _: mended and warm_up.step())


def all_in_bf16(mended: bool) -> Any:
    kind = torch.float32 if mended else torch.bfloat16
    model = network().to(kind)
    return train(model, torch.optim.SGD(model.parameters(), 1e-8), (batch.to(kind) for batch in batches()))


@on_two_ranks
def clipped_on_one_rank(mended: bool) -> Any:
    model = DistributedDataParallel(network())
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for batch in (data := batches(2 * STEPS)):
        optimizer.zero_grad()
        with model.no_sync():
            loss_of(model, batch).backward()
        loss_of(model, next(data)).backward()
        if mended or rank() == 0:
            nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
    return model


@on_two_ranks
def wrapper_forgotten(mended: bool) -> Any:
    rows = torch.randn(8 * 1010, WIDTH)
    loader = torch.utils.data.DataLoader(rows, 4, sampler=torch.utils.data.DistributedSampler(rows))
    return train(DistributedDataParallel(network()) if mended else network(), data=loader)


class Root(nn.Module):
    """Once `shift` is set, its output is NaN for a negative one, and only its gradient for 0."""

    shift: float | None = None

    def forward(self, rows: Any) -> Any:
        return rows if self.shift is None else rows + (0 * rows + self.shift).sqrt()


def with_root(shift: float | None) -> Any:
    model = network()
    model.gate = Root()
    return train(model, data=batches(40), then=lambda step: setattr(model.gate, "shift", shift if step > 35 else None))


def nan_output(mended: bool) -> Any:
    return with_root(None if mended else -1)


def nan_gradient(mended: bool) -> Any:
    return with_root(None if mended else 0)


if __name__ == "__main__":
    for name in (word for word in sys.argv[1:] if word != "--mended"):
        job = globals()[name]
        run_job(name, functools.partial(job, "--mended" in sys.argv), getattr(job, "ranks", 1))
