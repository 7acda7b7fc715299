"""PyTorch: optimizer steps, the loss of a loop that logs none, and torch.save."""

from __future__ import annotations

import itertools
import os
import sys
import time
import weakref
from collections.abc import Callable
from typing import Any

from . import loader_workers, saves
from .files import HOOK, SETTINGS, write_json
from .journal import journal
from .numbers import numbers_in
from .patching import Adapter, Compiler
from .profiling import Profiling
from .progress import progress


def steps_taken_by(optimizer: Any) -> int:
    """Adam and its like keep a count, which a resumed job has loaded."""
    state = next(iter(optimizer.state.values()), None)
    step = state.get("step", 1) if isinstance(state, dict) else 1
    return int(numbers_in({"step": step}).get("step", 1))


def holds_model(thing: Any, torch: Any, levels: int = 3) -> bool:
    """A job may keep its data, samples or settings with torch.save too."""
    if isinstance(thing, (torch.nn.Module, torch.nn.Parameter)):
        return True
    if isinstance(thing, dict):
        keys = [key for key in itertools.islice(thing, 64) if isinstance(key, str)]
        if hasattr(thing, "__dict__") and "_metadata" in vars(thing):
            return True
        if any(key.endswith((".weight", ".bias")) or key == "param_groups" for key in keys):
            return True
        thing = list(itertools.islice(thing.values(), 64))
    return (
        levels > 0
        and isinstance(thing, (list, tuple))
        and any(holds_model(one, torch, levels - 1) for one in thing[:16])
    )


def is_hook_traced() -> bool:
    """Dynamo calls this itself as it traces. After `is_compiling` it would compile an empty frame without our hook."""
    return sys._getframe(1).f_code.co_name != "after_step"


is_hook_traced._dynamo_marked_constant = True  # type: ignore[attr-defined]


def begin_plain_loop(steps: int) -> None:
    progress.step, progress.total = steps, None
    progress.begin_stepping()
    journal.tell("loop", framework="", ranks=journal.ranks, resume_args=saves.suggest_resume_args())


class StepCounter:
    def __init__(self, adapter: Adapter, profiling: Profiling) -> None:
        self.adapter = adapter
        self.profiling = profiling
        self.pid = 0
        self.steps = 0
        self.parameters = 0
        self.counts: dict[int, int] = {}  # By each live optimizer's id.
        self.leader: Callable[[], Any] = lambda: None  # The optimizer whose count is `steps`.
        self.only_counts_until = 0
        self.counted_parameters: set[int] = set()
        self.reported = 0
        self.next_report = 0.0

    @Compiler.skip_with_callees
    def after_step(self, optimizer: Any, _arguments: object, _options: object) -> None:
        if is_hook_traced():
            return
        # The step has emptied the CPU's caches, so the usual case touches as few objects as it can.
        if self.leader() is optimizer and self.steps < self.only_counts_until:
            self.steps += 1
        else:
            self.adapter.attempt(self.take_step, optimizer)
        if not progress.framework:
            progress.step = self.steps

    def take_step(self, optimizer: Any) -> None:
        # With several optimizers, a step is one round of them all.
        if (leader := self.leader()) is not None:
            self.counts[id(leader)] = self.steps
        key = id(optimizer)
        count = self.counts[key] = (self.counts.get(key) or self.meet(optimizer)) + 1
        if count > self.steps:
            self.steps, self.leader = count, weakref.ref(optimizer)
            self.only_counts_until = self.profiling.take_step(count)

    def meet(self, optimizer: Any) -> int:
        """Return the steps that it is taken to have made before this one."""
        weakref.finalize(optimizer, self.counts.pop, id(optimizer), None)
        for group in optimizer.param_groups:
            for parameter in group["params"]:
                if id(parameter) not in self.counted_parameters:
                    self.counted_parameters.add(id(parameter))
                    self.parameters += parameter.numel()
        own_steps = steps_taken_by(optimizer)
        saves.guard.has_restored |= own_steps > 1
        steps = max(self.steps, own_steps, 1) - 1
        self.pid = os.getpid()
        if not progress.framework and (progress.thread is None or progress.phase == "done"):
            begin_plain_loop(steps)
        return steps

    def keep_in_touch(self) -> None:
        if self.pid != os.getpid() or time.monotonic() < self.next_report:
            return
        self.next_report = time.monotonic() + 0.7
        self.report()
        # At each round, since a step may have been setting it as the request came.
        if self.profiling.has_request():
            self.only_counts_until = 0

    def report(self) -> None:
        if journal.rank == 0 and self.steps != self.reported:
            self.reported = self.steps
            status = {"pid": self.pid, "steps": self.steps, "parameters": self.parameters}
            write_json(os.path.join(HOOK, "status.json"), status)

    def leave(self) -> None:
        if self.pid == os.getpid():
            self.profiling.abandon_profile("the job ended first")
            self.report()


class LossSampler:
    """Reads what `backward` is called on, now and then, while nothing else gives the loss."""

    def __init__(self) -> None:
        self.due = 0.0
        self.skipped_step = -1
        self.updates = 0
        self.unscaled: Any = None
        self.on_backward: Callable[[Any], None] | None = None

    def before_scale(self, _scaler: Any, outputs: Any) -> None:
        self.unscaled = outputs.detach() if hasattr(outputs, "detach") else False

    def before_update(self, _scaler: Any, *_arguments: Any, **_options: Any) -> None:
        """A scaler skips the optimizer's step on a NaN, so the count of steps stands still just when it matters."""
        self.updates += 1
        if progress.thread is None:
            begin_plain_loop(0)

    def before_backward(self, outputs: Any, *_arguments: Any, **_options: Any) -> None:
        progress.beats += 1
        unscaled, self.unscaled = self.unscaled, None
        if self.on_backward and sys._getframe(3).f_code.co_name == "backward":
            self.on_backward(outputs)
        if time.monotonic() < self.due:
            return
        if progress.framework or progress.thread is None or journal.rank != 0 or journal.orders.get("has_loss"):
            self.due = time.monotonic() + (progress.thread is not None)
            return
        # Only the first pass of a step is the same quantity each time.
        if self.skipped_step < 0 or self.skipped_step == progress.step + self.updates:
            self.skipped_step = progress.step + self.updates
            return
        if sys._getframe(3).f_code.co_name != "backward":
            return
        loss = outputs[0] if unscaled is None else unscaled
        if len(outputs) == 1 and loss is not False:
            journal.log("backward", progress.step + 1, numbers_in({"backward_loss": loss}))
        self.skipped_step = -1
        self.due = time.monotonic() + (0.1 if getattr(loss, "is_cpu", False) else 1)


def attach(torch: Any, adapter: Adapter) -> None:
    from torch.optim.optimizer import register_optimizer_step_post_hook

    if hasattr(getattr(torch, "compiler", None), "is_compiling"):
        Compiler.is_tracing = torch.compiler.is_compiling
    counter = StepCounter(adapter, Profiling(torch))
    counter.profiling.make_way_for_jobs_profilers()
    register_optimizer_step_post_hook(counter.after_step)
    journal.chores.append(counter.keep_in_touch)
    journal.last_words.append(counter.leave)

    sampler = LossSampler()
    # It returns before the pass begins, so no frame of ours is in the stack meanwhile.
    adapter.wrap(torch.autograd, "_make_grads", sampler.before_backward)
    scaler = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler
    adapter.wrap(scaler, "scale", sampler.before_scale)
    adapter.wrap(scaler, "update", sampler.before_update)

    if SETTINGS.get("checks_tensors"):
        from . import tensor_checks

        # An adapter of their own, so that a surprise there leaves the rest at work.
        checks = Adapter("PyTorch's tensors")
        checks.attempt(tensor_checks.attach, torch, checks, sampler)

    def before_replay(_graph: Any) -> None:
        progress.beats += 1

    def before_save(obj: Any = None, f: Any = None, *_arguments: Any, **_options: Any) -> saves.Save | None:
        return saves.begin(f) if holds_model(obj, torch) else None

    if SETTINGS.get("grace"):
        workers = Adapter("PyTorch's loader")
        workers.attempt(loader_workers.attach, torch, workers)
    adapter.wrap(torch.cuda.CUDAGraph, "replay", before_replay)
    torch.save = adapter.wrap(torch.serialization, "save", before_save, saves.end)
    saves.guard.begin()
    if saves.guard.is_on:
        adapter.wrap(torch.nn.Module, "load_state_dict", saves.guard.note_loading)


def attach_distributed(saver: Any, adapter: Adapter) -> None:
    def before(_state: Any = None, *arguments: Any, **options: Any) -> saves.Save | None:
        writer = options.get("storage_writer")
        return saves.begin(options.get("checkpoint_id") or getattr(writer, "path", None))

    def only_begins(*arguments: Any, **options: Any) -> None:
        saves.end(before(*arguments, **options), False)

    adapter.wrap(saver, "save", before, saves.end)
    if hasattr(saver, "async_save"):
        adapter.wrap(saver, "async_save", only_begins)


def attach_safetensors(module: Any, adapter: Adapter) -> None:
    def before_save(tensors: Any = None, filename: Any = None, *_arguments: Any, **_options: Any) -> saves.Save | None:
        return saves.begin(filename)

    def before_load(filename: Any = None, *_arguments: Any, **_options: Any) -> None:
        saves.guard.note_read(filename)

    adapter.wrap(module, "save_file", before_save, saves.end)
    adapter.wrap(module, "load_file", before_load)
