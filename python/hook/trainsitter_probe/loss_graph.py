"""Reads the graph of a loss before its backward pass: what it reaches, and where its values go bad."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from .tensor_reading import TensorReader

MOST_NODES = 200_000


def nodes_behind(outputs: Sequence[Any]) -> list[Any]:
    nodes = [node for output in outputs if (node := getattr(output, "grad_fn", None)) is not None]
    seen = set(nodes)
    for node in nodes:
        for earlier, _ in node.next_functions:
            if earlier is not None and earlier not in seen and len(nodes) < MOST_NODES:
                seen.add(earlier)
                nodes.append(earlier)
    return nodes


def leaf_of(node: Any) -> Any:
    return node.variable if type(node).__name__ == "AccumulateGrad" else None


def reaches(outputs: Sequence[Any], parameters: Sequence[Any]) -> bool:
    wanted = {id(parameter) for parameter in parameters}
    return any(id(leaf_of(node)) in wanted for node in nodes_behind(outputs))


def saved_by(node: Any) -> list[Any] | None:
    """None if one is packed, since unpacking would run a checkpointed function again, or fetch an offloaded tensor."""
    tensors = []
    for name in dir(node):
        if name.startswith("_raw_saved_"):
            raw = getattr(node, name)
            for one in raw if isinstance(raw, tuple) else [raw]:
                if getattr(one, "unpack_hook", True) is not None:
                    return None
                tensors.append(one.data)
    return tensors


def trace_first_nan(outputs: Sequence[Any], names: dict[int, tuple[str, Any]], reader: TensorReader) -> dict[str, Any]:
    """Empty if the graph does not show it."""
    nodes = [node for node in nodes_behind(outputs) if leaf_of(node) is None]
    if not all(hasattr(node, "_sequence_nr") for node in nodes):
        return {}
    # In the order of the forward pass: each operation's module, if it uses one's weights, and what it has saved.
    operations: list[tuple[str, list[Any], list[Any] | None]] = []
    weights_behind: dict[Any, list[Any]] = {}
    for node in sorted(nodes, key=lambda node: node._sequence_nr()):
        inputs = [earlier for earlier, _ in node.next_functions if earlier is not None]
        weights = [leaf for earlier in inputs if id(leaf := leaf_of(earlier)) in names]
        weights += [weight for earlier in inputs for weight in weights_behind.get(earlier, ())]
        saved = saved_by(node)
        modules = {names[id(weight)][0].rpartition(".")[0] for weight in weights}
        if len(modules) > 1 or type(node).__name__ in ("CompiledFunctionBackward", "CheckpointFunctionBackward"):
            return {}
        if saved == [] and len(node.next_functions) == 1 and weights:
            weights_behind[node] = weights  # They are only transposed or cast.
        else:
            operations.append((modules.pop() if modules else "", weights, saved))
    in_weights = last_broken_module(operations, reader)
    if in_weights is not None:
        return {"first_bad": in_weights, "is_in_weights": True} if in_weights else {}
    return first_broken_value(operations, reader)


def last_broken_module(operations: list[tuple[str, list[Any], Any]], reader: TensorReader) -> str | None:
    """A bad gradient spoils the modules before it. Empty if it has spoilt all, and None if the weights are sound."""
    used = [(module, weight) for module, weights, _ in operations for weight in weights if reader.is_float(weight)]
    extremes = reader.extremes([weight for _, weight in used])
    broken = [module for (module, _), (_, high) in zip(used, extremes) if not high < math.inf]
    return None if not broken else "" if broken[-1] == used[-1][0] else broken[-1]


def first_broken_value(operations: list[tuple[str, Any, list[Any] | None]], reader: TensorReader) -> dict[str, Any]:
    last_good = ""
    for at, (module, _, saved) in enumerate(operations):
        if saved is None:
            return {}
        # Masks hold -inf by design.
        if not all(high < math.inf for _, high in reader.extremes([one for one in saved if reader.is_float(one)])):
            later = next((name for name, _, _ in operations[at:] if name), "")
            return {"last_good": last_good, "first_bad": later} if last_good or module else {}
        last_good = module or last_good
    return {"last_good": last_good} if last_good else {}
