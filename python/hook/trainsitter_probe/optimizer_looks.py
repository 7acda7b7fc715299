"""What one optimizer's steps do to its parameters and their gradients."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from .live_objects import parameters_of
from .loss_graph import reaches
from .numbers import numbers_in
from .tensor_reading import TensorReader

MOST_NAMES = 6
MOST_PASSES = 64


def listing(names: list[str]) -> dict[str, Any]:
    return {"count": len(names), "first": [name[-200:] for name in names[:MOST_NAMES]]}


def gradient_of(parameter: Any) -> Any:
    """Asking any other tensor than a leaf would print a warning."""
    return parameter.grad if parameter.is_leaf else None


def highest_rate(optimizer: Any) -> float | None:
    rates = numbers_in({at: group.get("lr") for at, group in enumerate(optimizer.param_groups)})
    highest = max(rates.values()) if 0 < len(rates) == len(optimizer.param_groups) else math.nan
    return highest if math.isfinite(highest) else None


class ClearingCheck:
    """Follows a few gradients to the next step. It knows them by id, as a weak reference stops swap_tensors."""

    def __init__(self, parameters: list[Any], reader: TensorReader) -> None:
        self.reader = reader
        smallest = sorted(parameters, key=lambda parameter: parameter.numel())[:4]
        self.checksums = dict(zip(map(id, smallest), reader.checksums([one.grad for one in smallest])))
        self.versions = {id(one): one.grad._version for one in smallest}
        self.passes = 0
        self.is_settled = not smallest
        self.has_kept: bool | None = None

    def before_backward(self, optimizer: Any, outputs: Sequence[Any]) -> None:
        """Every pass counts, since a GAN clears its discriminator's gradients only after the generator's pass."""
        if self.is_settled:
            return
        self.passes += 1
        followed = [one for one in parameters_of(optimizer) if id(one) in self.checksums]
        gradients = [one.grad for one in followed]
        if not followed or self.passes > MOST_PASSES:
            self.is_settled, self.has_kept = True, None
        elif not all(map(self.reader.is_float, gradients)) or self.are_touched(followed, gradients):
            self.is_settled, self.has_kept = True, False
        elif not self.has_kept and reaches(outputs, followed):
            self.has_kept = True

    def verdict(self, optimizer: Any) -> bool | None:
        """A gradient that was added to is the same tensor, in a later version. Another may have replaced it."""
        followed = [one for one in parameters_of(optimizer) if id(one) in self.versions]
        were_added_to = any(one.grad is not None and one.grad._version > self.versions[id(one)] for one in followed)
        return self.has_kept and were_added_to

    def are_touched(self, followed: list[Any], gradients: list[Any]) -> bool:
        if self.passes == 1:
            return self.reader.checksums(gradients) != [self.checksums[id(one)] for one in followed]
        return 0 in self.reader.largest(gradients)


class OptimizerLooks:
    def __init__(self, reader: TensorReader) -> None:
        self.reader = reader
        # All by the parameter's id.
        self.checksums: dict[int, int] = {}
        self.changed: set[int] = set()
        self.with_gradient: set[int] = set()
        self.unheld: dict[int, tuple[int, int]] = {}  # The checksums of its weights and its gradient.
        self.clearing: ClearingCheck | None = None
        self.has_kept: bool | None = None

    def is_checking_clearing(self) -> bool:
        return self.clearing is not None and not self.clearing.is_settled

    def end_clearing_check(self, optimizer: Any) -> None:
        if self.clearing is not None:
            self.has_kept, self.clearing = self.clearing.verdict(optimizer), None

    def look(self, optimizer: Any, names: dict[int, tuple[str, Any]], held: set[int]) -> dict[str, Any]:
        """`held` are the parameters of all optimizers."""
        reader = self.reader
        wanted = [one for one in parameters_of(optimizer) if one.requires_grad or gradient_of(one) is not None]
        read = [one for one in wanted if reader.is_float(one) and one.is_leaf]
        checksums = dict(zip(map(id, read), reader.checksums(read)))
        compared = checksums.keys() & self.checksums.keys()
        changed = {key for key in compared if checksums[key] != self.checksums[key]}
        self.changed |= changed
        self.checksums = checksums

        dense = [one for one in read if reader.is_float(one.grad)]
        # A sparse gradient is taken to be sound.
        sizes = {id(one): 1.0 for one in read if one.grad is not None}
        sizes.update(zip(map(id, dense), reader.largest([one.grad for one in dense])))
        self.with_gradient |= {key for key, size in sizes.items() if size != 0}
        self.clearing = ClearingCheck([one for one in dense if 0 < sizes[id(one)] < math.inf], reader)

        still = [one for one in read if id(one) in compared and id(one) not in self.changed and id(one) in names]
        paused = {id(one) for group in optimizer.param_groups if is_paused(group) for one in group["params"]}
        rounded = [one for one in still if one.dtype in reader.halves and sizes.get(id(one)) and id(one) not in paused]
        return {
            "name": type(optimizer).__name__,
            "rate": highest_rate(optimizer),
            "unread": len(wanted) - len(read),
            "compared": len(compared),
            "changed": len(changed),
            "with_gradient": len(sizes),
            "with_nonzero_gradient": sum(size != 0 for size in sizes.values()),
            "with_broken_gradient": sum(not math.isfinite(size) for size in sizes.values()),
            "in_16_bits": sum(one.dtype in reader.halves for one in read),
            "kept_gradients": self.has_kept,
            "without_gradient": listing([names[id(one)][0] for one in still if id(one) not in self.with_gradient]),
            "rounded_away": listing([names[id(one)][0] for one in rounded]),
            "without_optimizer": listing([names[key][0] for key in self.look_at_unheld(names, held)]),
        }

    def look_at_unheld(self, names: dict[int, tuple[str, Any]], held: set[int]) -> list[int]:
        """Those whose gradients change while they do not. Others may be updated by hand, or be done with."""
        reader = self.reader
        others = [one for key, (_, one) in names.items() if key not in held and type(one) is reader.torch.nn.Parameter]
        others = [one for one in others if one.requires_grad and reader.is_float(gradient_of(one))]
        others = [one for one in others if reader.is_float(one)]
        now = dict(zip(map(id, others), zip(reader.checksums(others), reader.checksums([one.grad for one in others]))))
        before, self.unheld = self.unheld, now
        both = [key for key in now if key in before]
        self.changed |= {key for key in both if now[key][0] != before[key][0]}
        return [key for key in both if key not in self.changed and now[key][1] != before[key][1]]


def is_paused(group: dict[str, Any]) -> bool:
    rate = group.get("lr")
    return isinstance(rate, (int, float)) and rate == 0
