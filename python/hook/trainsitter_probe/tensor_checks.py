"""With --probe: decides when to look at the job's tensors. It puts no hook on a module or a tensor.

The steps are fixed, and not chosen by the clock, so that all ranks look at the same ones without a word.
"""

from __future__ import annotations

import _thread
import math
import sys
import time
import weakref
from collections.abc import Sequence
from typing import Any

from .for_torch import LossSampler, is_hook_traced, steps_taken_by
from .journal import journal
from .live_objects import LiveObjects, named_parameters, parameters_of
from .loss_graph import trace_first_nan
from .numbers import is_eager, is_readable
from .optimizer_looks import OptimizerLooks
from .patching import Adapter, Compiler
from .progress import progress
from .replica_looks import ReplicaLooks
from .tensor_reading import TensorReader

# Round numbers of both kinds, so that some fall on the steps at which local SGD averages its copies.
EARLY_STEPS = 2, 4, 8, 16, 20, 32, 50, 64, 100, 128, 256, 500
STRIDE = 1000
# A job may make an optimizer for each parameter or each task. The later ones are spared the early looks.
MOST_EARLY_OPTIMIZERS = 16
MOST_OPTIMIZERS_AT_ONCE = 16  # Each look goes through all parameters of the job.


def look_after(step: int, number: int) -> int:
    early = EARLY_STEPS if number < MOST_EARLY_OPTIMIZERS else EARLY_STEPS[-2:]
    return next((one for one in early if one > step), step - step % STRIDE + STRIDE)


class FollowedOptimizer:
    def __init__(self, optimizer: Any, number: int, reader: TensorReader) -> None:
        self.optimizer = weakref.ref(optimizer)
        self.number = number
        self.steps = 0
        self.earlier_steps = max(steps_taken_by(optimizer) - 1, progress.step if progress.framework else 0)
        self.wakes_at = look_after(0, number) - 1  # The next step that is more than counted.
        self.looks = OptimizerLooks(reader)
        self.steps_of_others = 0
        self.awaits_replicas = False
        self.weights_at_step: int | None = None


class TensorChecks:
    def __init__(self, torch: Any, adapter: Adapter) -> None:
        self.torch = torch
        self.adapter = adapter
        self.reader = TensorReader(torch)
        self.modules = LiveObjects()
        self.optimizers = LiveObjects()
        self.replicas = ReplicaLooks(self.reader)
        self.followed: dict[int, FollowedOptimizer] = {}  # By the optimizer's id.
        self.met = 0
        self.steps = 0  # Of all optimizers.
        self.before_look: list[FollowedOptimizer] = []  # Their next step is looked at.
        self.after_look: list[FollowedOptimizer] = []  # Their last one was.
        self.was_finite = True
        self.next_loss_check = 0.0

    @Compiler.skip_with_callees
    def note_module(self, module: Any, _name: str, _member: Any) -> None:
        if not Compiler.is_tracing():
            self.adapter.attempt(self.modules.add, module)

    @Compiler.skip_with_callees
    def after_step(self, optimizer: Any, _arguments: object, _options: object) -> None:
        if is_hook_traced():
            return
        self.steps += 1
        followed = self.followed.get(id(optimizer))
        if followed is not None and followed.steps + 1 < followed.wakes_at:
            followed.steps += 1
        else:
            self.adapter.attempt(self.take_step, optimizer)

    def may_look(self) -> bool:
        return progress.thread in (None, _thread.get_ident()) and is_eager(self.torch)

    def meet(self, optimizer: Any) -> FollowedOptimizer:
        self.optimizers.add(optimizer)
        followed = self.followed[id(optimizer)] = FollowedOptimizer(optimizer, self.met, self.reader)
        weakref.finalize(optimizer, self.followed.pop, id(optimizer), None)
        self.met += 1
        if len(self.followed) > MOST_OPTIMIZERS_AT_ONCE:
            followed.wakes_at = sys.maxsize
        return followed

    def take_step(self, optimizer: Any) -> None:
        followed = self.followed.get(id(optimizer)) or self.meet(optimizer)
        followed.steps += 1
        if followed.wakes_at == sys.maxsize:
            return
        followed.looks.end_clearing_check(optimizer)
        self.before_look = [one for one in self.before_look if one is not followed and one.optimizer() is not None]
        self.after_look = [one for one in self.after_look if one is not followed and one.optimizer() is not None]
        due = look_after(followed.steps - 1, followed.number)
        followed.wakes_at = max(followed.steps + 1, due - 1)
        if followed.steps == due - 1:
            self.before_look.append(followed)
        elif followed.steps == due and self.may_look():
            self.after_look.append(followed)
            followed.awaits_replicas = True
            followed.weights_at_step = self.replicas.checksum_of(optimizer)
            if journal.rank == 0:
                self.look_at_optimizer(followed, optimizer)

    def look_at_optimizer(self, followed: FollowedOptimizer, optimizer: Any) -> None:
        held = {id(one) for other in self.optimizers.all() for one in parameters_of(other)}
        fact = followed.looks.look(optimizer, named_parameters(self.modules.all()), held)
        before, followed.steps_of_others = followed.steps_of_others, self.steps - followed.steps
        journal.tell(
            "optimizer",
            optimizer=followed.number,
            step=followed.steps,
            earlier_steps=followed.earlier_steps,
            is_alone=before == followed.steps_of_others,
            **fact,
        )

    def before_wrapped_forward(self, wrapper: Any, /, *arguments: Any, **options: Any) -> None:
        if self.torch.is_grad_enabled():
            reads_batch = bool(self.before_look) and self.may_look()
            self.replicas.note_call(wrapper, arguments, options, reads_batch)

    def before_backward(self, outputs: Sequence[Any]) -> None:
        if self.after_look and self.may_look():
            for followed in self.after_look:
                self.look_between_steps(followed, outputs)
            self.after_look = [one for one in self.after_look if one.looks.is_checking_clearing()]
        if time.monotonic() >= self.next_loss_check and len(outputs) == 1:
            self.check_loss(outputs)

    def look_between_steps(self, followed: FollowedOptimizer, outputs: Sequence[Any]) -> None:
        optimizer = followed.optimizer()
        if optimizer is None:
            return followed.looks.end_clearing_check(None)
        # Only now, since a job may bring its ranks' weights together after the optimizer's step.
        if followed.awaits_replicas:
            followed.awaits_replicas = False
            for fact in self.replicas.look(optimizer, followed.number, self.modules.all()):
                fact["weights_at_step"] = followed.weights_at_step
                journal.tell("replica", step=followed.steps, earlier_steps=followed.earlier_steps, **fact)
        if followed.looks.clearing is not None:
            followed.looks.clearing.before_backward(optimizer, outputs)

    def check_loss(self, outputs: Sequence[Any]) -> None:
        """The first bad loss is the one to see, as its step spoils all weights. A GPU is read once a second."""
        loss = outputs[0]
        if progress.thread not in (None, _thread.get_ident()) or not is_readable(loss, self.torch):
            return
        began = time.monotonic()
        was_finite, self.was_finite = self.was_finite, math.isfinite(loss.item())
        if not loss.is_cpu:
            self.next_loss_check = time.monotonic() + 1
        if was_finite and not self.was_finite:
            if trace := trace_first_nan(outputs, named_parameters(self.modules.all()), self.reader):
                journal.tell("nan", step=progress.step + 1, **trace)
            self.next_loss_check = max(self.next_loss_check, began + 200 * (time.monotonic() - began))


def attach(torch: Any, adapter: Adapter, sampler: LossSampler) -> None:
    from torch.nn.modules import module
    from torch.optim.optimizer import register_optimizer_step_post_hook

    checks = TensorChecks(torch, adapter)
    module.register_module_parameter_registration_hook(checks.note_module)
    module.register_module_module_registration_hook(checks.note_module)
    # Copying and unpickling register nothing.
    adapter.wrap(torch.nn.Module, "__setstate__", checks.modules.add)
    adapter.wrap(torch.optim.Optimizer, "add_param_group", checks.optimizers.add)
    adapter.wrap(torch.utils.data.DistributedSampler, "__init__", checks.replicas.samplers.add)
    wrapper = torch.nn.parallel.DistributedDataParallel
    forward = "_pre_forward" if hasattr(wrapper, "_pre_forward") else "_run_ddp_forward"
    adapter.wrap(wrapper, forward, checks.before_wrapped_forward)
    register_optimizer_step_post_hook(checks.after_step)
    sampler.on_backward = lambda outputs: adapter.attempt(checks.before_backward, outputs)
