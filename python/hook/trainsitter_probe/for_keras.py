"""Keras 3, on any backend. It restores itself, if at all."""

from __future__ import annotations

import math
import time
from typing import Any

from . import numbers, saves
from .journal import journal
from .patching import Adapter
from .progress import progress

NAME = "Keras"


class FitFollower:
    def __init__(self) -> None:
        self.callbacks: Any = None
        self.epoch = 0
        self.steps_before_epoch = 0
        self.due = 0.0

    def on_train_begin(self, callbacks: Any, logs: Any = None) -> None:
        self.callbacks = None if progress.framework not in ("", NAME) else callbacks
        if self.callbacks is not None:
            steps, epochs = callbacks.params.get("steps"), callbacks.params.get("epochs")
            progress.begin_loop(NAME, 0, steps * epochs if steps and epochs else None)

    def on_epoch_begin(self, callbacks: Any, epoch: int, logs: Any = None) -> None:
        if callbacks is self.callbacks:
            steps = callbacks.params.get("steps")
            saves.guard.has_restored |= epoch > 0 and progress.step == 0
            self.epoch, self.steps_before_epoch = epoch, epoch * steps if steps else progress.step

    def on_train_batch_end(self, callbacks: Any, batch: int, logs: Any = None) -> None:
        if callbacks is not self.callbacks:
            return
        progress.step, progress.phase = self.steps_before_epoch + batch + 1, "stepping"
        if time.monotonic() < self.due or "loss" not in (logs or {}):
            return
        self.due = time.monotonic() + 1
        loss = logs["loss"]
        value = numbers.numbers_in({"loss": loss}).get("loss", 0.0) if hasattr(loss, "detach") else float(loss)
        # It is the epoch's mean so far, which says little unless it is broken.
        if not math.isfinite(value):
            journal.log("tracker", progress.step, {"loss": value, "epoch": self.epoch + 1.0})

    def on_test_batch_end(self, callbacks: Any, batch: int, logs: Any = None) -> None:
        if callbacks is self.callbacks:
            progress.phase = "evaluating"
            progress.beats += 1

    def on_epoch_end(self, callbacks: Any, epoch: int, logs: Any = None) -> None:
        if callbacks is self.callbacks:
            progress.phase = "stepping"
            journal.log("tracker", progress.step, numbers.numbers_in({**(logs or {}), "epoch": epoch + 1}))

    def on_train_end(self, callbacks: Any, logs: Any = None) -> None:
        if callbacks is self.callbacks:
            self.callbacks = None
            progress.end_loop(True)


def attach(module: Any, adapter: Adapter) -> None:
    follower = FitFollower()
    for name in vars(FitFollower):
        if name.startswith("on_"):
            adapter.wrap(module.CallbackList, name, getattr(follower, name))


def attach_saving(module: Any, adapter: Adapter) -> None:
    def before_save(model: Any = None, filepath: Any = None, *_arguments: Any, **_options: Any) -> saves.Save | None:
        return saves.begin(filepath, is_all=True)

    def before_load(*_arguments: Any, **_options: Any) -> None:
        saves.guard.has_restored = True

    for name in "save_model", "save_weights":
        adapter.wrap(module, name, before_save, saves.end)
    for name in "load_model", "load_weights":
        adapter.wrap(module, name, before_load)
    saves.guard.begin()
