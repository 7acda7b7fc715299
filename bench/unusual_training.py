"""usage: python -m bench.unusual_training [NAME...]

Healthy jobs that come near to a silent error, or that a look at their tensors could harm.
"""

import copy
import gc
import io
import sys
import weakref
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from bench.small_training import STEPS, WIDTH, Job, batches, loss_of, network, on_two_ranks, rank, run_job, train

JOBS: dict[str, Job] = {}


def healthy(job: Job) -> Job:
    JOBS[job.__name__] = job
    return job


def split_rows() -> Any:
    rows = torch.randn(8 * STEPS, WIDTH)
    return torch.utils.data.DataLoader(rows, 4, sampler=torch.utils.data.DistributedSampler(rows))


def adversaries(critic_begins: int) -> Any:
    maker, critic = nn.Sequential(nn.Linear(WIDTH, 32), nn.ReLU(), nn.Linear(32, WIDTH)), network()
    of_maker, of_critic = (torch.optim.Adam(one.parameters(), 2e-4) for one in (maker, critic))
    softplus = nn.functional.softplus
    for step, real in enumerate(batches()):
        weight, fake = float(step >= critic_begins), maker(torch.randn(16, WIDTH))
        of_maker.zero_grad()
        (weight * softplus(-critic(fake)).mean() + (fake - real).abs().mean()).backward()
        of_maker.step()
        critic.zero_grad(set_to_none=False)
        (weight * softplus(-critic(real)).mean()).backward()
        (weight * softplus(critic(fake.detach())).mean()).backward()
        of_critic.step()
    return nn.ModuleList([maker, critic])


@healthy
def bilevel() -> Any:
    model, scale = network(), nn.Parameter(torch.ones(WIDTH))
    inner, outer = torch.optim.SGD(model.parameters(), 0.01), torch.optim.Adam([scale])
    for batch in batches():
        outer.zero_grad()
        [scale.grad] = torch.autograd.grad(loss_of(model, batch * scale), scale)
        outer.step()
        inner.zero_grad()
        loss_of(model, batch * scale).backward()
        inner.step()
    return model


@healthy
def converging() -> Any:
    model, rows, targets = nn.Linear(2, 1), torch.randn(50, 2), torch.randn(50, 1)
    optimizer = torch.optim.SGD(model.parameters(), 0.2)
    for _ in range(520):
        optimizer.zero_grad()
        (model(rows) - targets).pow(2).mean().backward()
        optimizer.step()
    return model


@healthy
@on_two_ranks
def noisy_weights_and_one_hot_batches() -> Any:
    model, own = DistributedDataParallel(nn.Linear(4, 1)), torch.Generator().manual_seed(rank())
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for step in range(STEPS):
        weight = model.module.weight.data
        clean = weight.clone()
        weight += torch.randn(weight.shape, generator=own) / 100
        optimizer.zero_grad()
        model(torch.eye(4)[torch.randint(4, (20 + step,), generator=own)]).pow(2).mean().backward()
        weight.copy_(clean)
        optimizer.step()
    return model


@healthy
def gan() -> Any:
    return adversaries(0)


@healthy
def gan_with_late_critic() -> Any:
    return adversaries(110)


@healthy
@on_two_ranks
def accumulation() -> Any:
    model = DistributedDataParallel(network(), gradient_as_bucket_view=True)
    optimizer, data = torch.optim.AdamW(model.parameters(), fused=True), batches(2 * STEPS)
    for batch in data:
        with model.no_sync():
            loss_of(model, batch).backward()
        loss_of(model, next(data)).backward()
        optimizer.step()
        optimizer.zero_grad(set_to_none=False)
    return model


@healthy
def scaled() -> Any:
    """The scale starts so high that the first 25 steps overflow."""
    model, scaler = network(), torch.amp.GradScaler("cpu", init_scale=2.0**40)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    for batch in batches():
        with torch.autocast("cpu", torch.float16):
            scaler.scale(loss_of(model, batch)).backward()
            scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
    return model


@healthy
def warm_up_and_early_end() -> Any:
    model = network()
    optimizer = torch.optim.SGD(model.parameters(), 0.01, foreach=True)
    rates = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: max(0, min((step - 40) / 60, (350 - step) / 250)))
    return train(model, optimizer, batches(510), lambda _: rates.step())


@healthy
def gradients_set_by_hand() -> Any:
    model = network()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for batch in batches():
        gradients = torch.autograd.grad(loss_of(model, batch), list(model.parameters()))
        for weights, gradient in zip(model.parameters(), gradients, strict=True):
            weights.grad = gradient
        optimizer.step()
    return model


@healthy
def closure() -> Any:
    model, (batch,) = network(), batches(1)
    optimizer = torch.optim.LBFGS(model.parameters(), 0.01, max_iter=2, history_size=2)

    def evaluate() -> Any:
        optimizer.zero_grad()
        (loss := loss_of(model, batch)).backward()
        return loss

    for _ in range(STEPS):
        optimizer.step(evaluate)
    return model


@healthy
def odd_tensors() -> Any:
    model = nn.ModuleDict({"table": nn.Embedding(999, WIDTH, sparse=True), "net": network(), "lazy": nn.LazyLinear(1)})
    model["plan"] = nn.Linear(4, 4, device="meta")
    model["turn"] = nn.ParameterList([torch.ones(WIDTH, dtype=torch.complex64), torch.ones(()), torch.ones(0)])
    optimizers = [torch.optim.SparseAdam(model["table"].parameters())]
    optimizers += [torch.optim.Adam([one for name in ("net", "plan", "turn") for one in model[name].parameters()])]
    for _ in range(STEPS):
        model.zero_grad()
        rows = model["table"](torch.randint(999, (16,))) * model["turn"][0].abs() * model["turn"][1]
        loss_of(model["net"], rows).backward()
        for optimizer in optimizers:
            optimizer.step()
    del model["lazy"]
    return model


@healthy
def copied_and_scripted() -> Any:
    """Nothing may hang on the model, or keep it alive, even between a look and the next step."""
    gc.disable()
    model = train(copy.deepcopy(network()), data=batches(20))
    torch.save(model, saved := io.BytesIO())
    assert b"trainsitter" not in saved.getvalue()
    torch.utils.swap_tensors(model.stem.weight, nn.Parameter(model.stem.weight.detach().clone()))
    scripted = train(torch.jit.script(copy.deepcopy(model)))
    references = weakref.ref(model), weakref.ref(model.head.weight), weakref.ref(model.head.weight.grad)
    del model
    assert [reference() for reference in references] == [None] * 3
    return scripted


@healthy
@on_two_ranks
def sharded_optimizer() -> Any:
    from torch.distributed.optim import ZeroRedundancyOptimizer

    model = DistributedDataParallel(network())
    return train(model, ZeroRedundancyOptimizer(model.parameters(), torch.optim.Adam), split_rows())


@healthy
@on_two_ranks
def fully_sharded() -> Any:
    from torch.distributed.fsdp import fully_shard

    return train(fully_shard(network(), mesh=dist.init_device_mesh("cpu", (2,))), data=split_rows())


@healthy
@on_two_ranks
def tensor_parallel() -> Any:
    """Each rank holds half of the hidden units as plain tensors, and both get every batch."""
    torch.manual_seed(rank())
    model = network()
    model.register_forward_hook(lambda _module, _inputs, part: dist.all_reduce(part.data))
    return train(model, data=batches(seed=0))


@healthy
@on_two_ranks
def local_sgd() -> Any:
    from torch.distributed.algorithms.ddp_comm_hooks import post_localSGD_hook as hooks
    from torch.distributed.algorithms.model_averaging.averagers import PeriodicModelAverager

    model, (alone, _) = DistributedDataParallel(network()), dist.new_subgroups(1)
    model.register_comm_hook(hooks.PostLocalSGDState(None, alone, 5), hooks.post_localSGD_hook)
    averager = PeriodicModelAverager(period=37, warmup_steps=5)
    return train(model, data=split_rows(), then=lambda _: averager.average_parameters(model.parameters()))


@healthy
@on_two_ranks
def averaged_by_hand() -> Any:
    model = network()

    def average(step: int) -> None:
        for weights in model.parameters() if step % 25 == 0 else ():
            dist.all_reduce(weights.data.div_(2))

    return train(model, data=split_rows(), then=average)


@healthy
@on_two_ranks
def uneven_inputs() -> Any:
    model = DistributedDataParallel(network())
    optimizer = torch.optim.Adam(model.parameters())
    for epoch in range(12):
        with model.join():
            train(model, optimizer, batches(9 + 2 * rank(), seed=2 * epoch + rank()))
    return model


@healthy
@on_two_ranks
def independent_seeds() -> Any:
    torch.manual_seed(rank())
    return train(network(), data=batches(seed=0))


if __name__ == "__main__":
    for name in sys.argv[1:] or JOBS:
        run_job(name, JOBS[name], getattr(JOBS[name], "ranks", 1))
