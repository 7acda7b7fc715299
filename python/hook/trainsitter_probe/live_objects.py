"""Knows the job's modules, optimizers and samplers, and keeps none of them alive."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from typing import Any

WRAPPERS = {"DistributedDataParallel": "module", "DataParallel": "module", "OptimizedModule": "_orig_mod"}


class LiveObjects:
    """Unlike a WeakSet it calls no __hash__ or __eq__ of the job's, and runs no code when an object dies."""

    def __init__(self) -> None:
        self.references: dict[int, weakref.ref[Any]] = {}
        self.swept_at = 4096

    def add(self, thing: Any, *_arguments: Any, **_options: Any) -> None:
        self.references[id(thing)] = weakref.ref(thing)
        if len(self.references) > self.swept_at:
            self.swept_at = 4096 + 2 * len(self.all())

    def all(self) -> list[Any]:
        things = []
        for key, reference in self.references.copy().items():
            if (thing := reference()) is None:
                self.references.pop(key, None)
            else:
                things.append(thing)
        return things


def members(module: Any, table: str) -> list[tuple[str, Any]]:
    """Past `named_parameters` and its like, which a job may have overridden."""
    return [(name, member) for name, member in list(vars(module).get(table, {}).items()) if member is not None]


def named_modules(module: Any, path: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    if id(module) in seen:
        return
    seen.add(id(module))
    yield path, module
    for name, child in members(module, "_modules"):
        if WRAPPERS.get(type(module).__name__) == name:
            yield from named_modules(child, type(child).__name__ if "." not in path else path, seen)
        else:
            yield from named_modules(child, f"{path}.{name}", seen)


def named_parameters(modules: list[Any]) -> dict[int, tuple[str, Any]]:
    """By id. A name begins with the class of the outermost module, since a job may have several."""
    children = {id(child) for module in modules for _, child in members(module, "_modules")}
    seen: set[int] = set()
    found: dict[int, tuple[str, Any]] = {}
    for root in modules:
        if id(root) not in children:
            for path, module in named_modules(root, type(root).__name__, seen):
                for name, parameter in members(module, "_parameters"):
                    found.setdefault(id(parameter), (f"{path}.{name}", parameter))
    return found


def parameters_of(optimizer: Any) -> list[Any]:
    return [parameter for group in getattr(optimizer, "param_groups", ()) for parameter in group["params"]]
