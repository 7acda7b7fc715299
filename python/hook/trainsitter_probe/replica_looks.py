"""Samples the weights that other ranks should hold too, and the batches that they should not."""

from __future__ import annotations

import contextlib
import math
import os
import sys
from collections.abc import Mapping
from typing import Any

from .live_objects import LiveObjects, named_parameters, parameters_of
from .stages import digest
from .tensor_reading import TensorReader

MOST_SAMPLES = 32
MOST_INPUTS = 256
MOST_CALLS = 4
# The communication hooks that leave all ranks with one gradient.
AVERAGING_HOOKS = "allreduce", "_compress_", "powersgd"


def is_wrapper(module: Any) -> bool:
    return issubclass(type(module), sys.modules["torch.nn.parallel"].DistributedDataParallel)


def should_agree(wrapper: Any, calls: Calls) -> bool:
    """Under Join the ranks take different numbers of steps, and local SGD lets them part on purpose."""
    if "reducer" not in vars(wrapper) or wrapper._join_config.enable:
        return False
    if not (calls.has_averaged if calls.count else wrapper.require_backward_grad_sync):
        return False
    hook = str(wrapper._get_ddp_logging_data().get("comm_hook") or "allreduce").lower()
    return any(name in hook for name in AVERAGING_HOOKS)


def add_inputs(thing: Any, inputs: list[Any], reader: TensorReader) -> bool:
    """Return whether all of it could be read."""
    if len(inputs) > MOST_INPUTS:
        return False
    if thing is None or type(thing) in (bool, int, float, str) or reader.is_plain(thing):
        inputs.append(thing)
        return True
    # Transformers' batches keep their dictionary in `data`.
    if isinstance(thing, Mapping) and not isinstance(thing, dict):
        thing = getattr(thing, "__dict__", {}).get("data", object())
    parts = dict.values(thing) if isinstance(thing, dict) else thing if isinstance(thing, (list, tuple)) else None
    return parts is not None and all(add_inputs(part, inputs, reader) for part in parts)


class Calls:
    """How a DistributedDataParallel has been called since the last look."""

    def __init__(self) -> None:
        self.count = 0
        self.has_averaged = False  # Accumulation leaves out some calls, and local SGD all.
        self.batches: list[str | None] = []


class ReplicaLooks:
    def __init__(self, reader: TensorReader) -> None:
        self.reader = reader
        self.samplers = LiveObjects()
        self.calls: dict[int, Calls] = {}  # By the wrapper's id.

    def note_call(self, wrapper: Any, arguments: tuple[Any, ...], options: Any, reads_batch: bool) -> None:
        calls = self.calls.get(id(wrapper)) or self.calls.setdefault(id(wrapper), Calls())
        calls.count += 1
        calls.has_averaged |= wrapper.require_backward_grad_sync
        if reads_batch and len(calls.batches) < MOST_CALLS:
            # A bare number is a batch's index or a setting, and says nothing of the data.
            given = [one for one in (*arguments, *options.values()) if type(one) not in (int, float)]
            inputs: list[Any] = []
            is_whole = add_inputs(given, inputs, self.reader)
            tensors = [one for one in inputs if self.reader.is_plain(one)]
            others = [one for one in inputs if not self.reader.is_plain(one)]
            # A sum alone is the same for all one-hot batches of one shape.
            marks = [self.reader.checksums(tensors), self.reader.samples(tensors), others]
            calls.batches.append(digest(marks) if is_whole and tensors else None)

    def has_peers(self) -> bool:
        distributed = self.reader.torch.distributed
        return bool(distributed.is_available() and distributed.is_initialized() and distributed.get_world_size() > 1)

    def checksum_of(self, optimizer: Any) -> int | None:
        """Just after a step, since each rank may add its own noise to the weights until the next."""
        if not self.has_peers():
            return None
        weights = [one for one in parameters_of(optimizer) if self.reader.is_float(one)]
        return int(digest(self.reader.checksums(weights)), 16)

    def look(self, optimizer: Any, number: int, modules: list[Any]) -> list[dict[str, Any]]:
        distributed = self.reader.torch.distributed
        if not self.has_peers():
            return []
        held = {id(one) for one in parameters_of(optimizer) if one.requires_grad}
        world = distributed.distributed_c10d._world
        common = {"has_subgroups": len(world.pg_map) > 1}
        wrappers = [module for module in modules if is_wrapper(module)]
        facts = []
        for wrapper in wrappers:
            named = [entry for key, entry in named_parameters([wrapper]).items() if key in held]
            calls = self.calls.pop(id(wrapper), Calls()) if named else None
            if calls and should_agree(wrapper, calls) and wrapper.process_group in world.pg_group_ranks:
                ignored = {name.replace("_orig_mod.", "") for name in getattr(wrapper, "parameters_to_ignore", ())}
                named = [(name, one) for name, one in named if name.partition(".")[2] not in ignored]
                batch = int(digest(calls.batches), 16) if calls.batches and all(calls.batches) else None
                fact = self.sample(named, number, sorted(world.pg_group_ranks[wrapper.process_group]))
                facts.append({**fact, **common, "is_wrapped": True, "is_bypassed": calls.count == 0, "batch": batch})
        if not wrappers and len(world.pg_map) == 1 and self.is_data_split(distributed.get_world_size()):
            named = [entry for key, entry in named_parameters(modules).items() if key in held]
            # Those of no module are a sharded optimizer's own.
            if len(named) == len(held) and all(self.reader.is_float(one) for _, one in named):
                fact = self.sample(named, number, list(range(distributed.get_world_size())))
                facts.append({**fact, **common, "collectives": count_collectives(distributed)})
        return [fact for fact in facts if fact["samples"]]

    def is_data_split(self, ranks: int) -> bool:
        """Tensor and pipeline parallelism split it among fewer than all ranks, and independent jobs not at all."""
        return any(getattr(sampler, "num_replicas", None) == ranks for sampler in self.samplers.all())

    def sample(self, named: list[tuple[str, Any]], number: int, ranks: list[int]) -> dict[str, Any]:
        distributed = self.reader.torch.distributed
        named = [(name, one) for name, one in named if self.reader.is_float(one)]
        values = self.reader.samples([one for _, one in named])
        together = max(1, math.ceil(len(named) / MOST_SAMPLES))
        samples = []
        for at in range(0, len(named), together):
            joined = [value for some in values[at : at + together] for value in some]
            # As text, since JSON has no NaN.
            samples.append({"sum": repr(sum(joined)), "magnitude": f"{sum(map(abs, joined)):.3g}"})
            if distributed.get_rank() == ranks[0]:
                samples[-1]["name"] = named[at][0][-200:] + (" and the next" if together > 1 else "")
        layout = [(name, tuple(one.shape)) for name, one in named]
        return {"model": digest([job_of(distributed), ranks, number, layout]), "ranks": len(ranks), "samples": samples}


def job_of(distributed: Any) -> object:
    """One command may start several jobs, whose ranks must not be compared."""
    store = distributed.distributed_c10d._get_default_store()
    while hasattr(store, "underlying_store"):
        store = store.underlying_store
    return getattr(store, "port", None), getattr(store, "path", None), os.environ.get("TORCHELASTIC_RESTART_COUNT")


def count_collectives(distributed: Any) -> int | None:
    with contextlib.suppress(AttributeError, RuntimeError):
        if distributed.get_backend() in ("gloo", "nccl"):
            return int(distributed.group.WORLD._get_sequence_number_for_group())
    return None
