"""Lightning, under either of its names. No callback is added, since the trainer may be pickled."""

from __future__ import annotations

import inspect
import math
import os
import re
import signal
import time
import zipfile
from typing import Any

from . import saves
from .journal import journal
from .loop import Loop, wrap_loop
from .numbers import numbers_in
from .patching import Adapter
from .progress import progress
from .setup_notes import note_values
from .stages import Stage

NAME = "Lightning"
TRAINER_SETTINGS = "max_epochs", "max_steps", "accumulate_grad_batches", "gradient_clip_val", "precision"
HOOKS = {"on_train_start", "on_train_batch_end", "on_validation_batch_end", "on_validation_end"}


def total_steps(trainer: Any) -> int | None:
    """`estimated_stepping_batches` may set up the data again."""
    if not trainer.lightning_module.automatic_optimization:
        return None
    totals = [trainer.max_steps] if trainer.max_steps > 0 else []
    if (trainer.max_epochs or -1) > 0 and math.isfinite(trainer.num_training_batches):
        totals.append(math.ceil(trainer.num_training_batches / trainer.accumulate_grad_batches) * trainer.max_epochs)
    return min(totals, default=None)


def is_resumable(path: str) -> bool:
    """Lightning raises on a checkpoint of weights alone."""
    if os.path.isdir(path):
        return path.endswith(".ckpt")
    try:
        with zipfile.ZipFile(path) as archive:
            index = archive.read(next(name for name in archive.namelist() if name.endswith("/data.pkl")))
    except (OSError, zipfile.BadZipFile, StopIteration):
        return False
    return b"optimizer_states" in index and b"pytorch-lightning_version" in index


def folder_of(trainer: Any) -> str | None:
    folder = getattr(trainer.checkpoint_callback, "dirpath", None)
    return saves.local_path(folder or os.path.join(trainer.default_root_dir, "checkpoints"))


def stage_of(trainer: Any, model: Any) -> Stage:
    folders = [getattr(one, "dirpath", None) for one in trainer.checkpoint_callbacks]
    # One that Lightning has chosen, and a later `fit` finds set, has a new number at each start.
    chosen = [re.sub(r"version_\d+", "", str(folder)) for folder in folders if folder]
    return Stage(NAME, [trainer.default_root_dir, *chosen], getattr(model, "hparams", {}))


class FitFollower:
    def __init__(self, takes_weights_only: bool) -> None:
        self.takes_weights_only = takes_weights_only
        self.loop: Loop | None = None
        self.due, self.interval = 0.0, 0.05
        self.sampled: set[str] = set()

    def before_fit(self, arguments: dict[str, Any]) -> None:
        trainer = arguments["self"]
        is_tuning = any(getattr(callback, "_early_exit", False) for callback in trainer.callbacks)
        if self.loop is not None or progress.framework or is_tuning:
            return
        for owner in arguments.get("datamodule"), arguments.get("model"):
            note_values(getattr(owner, "hparams", {}))
        note_values({name: getattr(trainer, name, None) for name in TRAINER_SETTINGS})
        self.loop = Loop(NAME, trainer, stage_of(trainer, arguments.get("model")))
        given = self.loop.stage.checkpoint_in_place_of(saves.local_path(arguments.get("ckpt_path")))
        if given and is_resumable(given):
            arguments["ckpt_path"] = given
            # Its own hyperparameters may be objects that torch.load refuses by default.
            if self.takes_weights_only and self.loop.stage.writer and arguments.get("weights_only") is None:
                arguments["weights_only"] = False
            # In a new version's folder, a callback would forget its best model.
            if self.loop.stage.writer and os.path.basename(os.path.dirname(given)) == "checkpoints":
                for callback in trainer.checkpoint_callbacks:
                    if getattr(callback, "dirpath", "") is None:
                        callback.dirpath = os.path.realpath(os.path.dirname(given))

    def after_fit(self, trainer: Any, has_succeeded: bool) -> None:
        if self.loop is not None and self.loop.trainer is trainer:
            loop, self.loop = self.loop, None
            loop.end(has_succeeded and not trainer.interrupted)

    def before_hooks(self, trainer: Any, hook: str, *arguments: Any, **_options: Any) -> Any:
        if (
            hook == "on_train_start"
            and self.loop is None
            and type(trainer.strategy.launcher).__name__.startswith("_Multi")
        ):
            # A spawned rank, which no call of `fit` has passed through.
            self.loop = Loop(NAME, trainer, stage_of(trainer, trainer.lightning_module))
        if self.loop is None or self.loop.trainer is not trainer:
            return None
        if hook == "on_train_batch_end":
            has_stepped = progress.step != trainer.global_step
            progress.step, progress.phase = trainer.global_step, "stepping"
            if has_stepped and journal.rank == 0 and (time.monotonic() >= self.due or progress.step == progress.total):
                self.sample(trainer, arguments[0])
            return hook if has_stepped else None
        if hook == "on_validation_batch_end":
            progress.phase = "evaluating"
            progress.beats += 1
        elif hook == "on_validation_end" and not trainer.sanity_checking:
            progress.phase = "stepping"
            self.log_validation(trainer)
        return hook

    def sample(self, trainer: Any, outputs: Any) -> None:
        """The values are computed already. Asking the trainer for its metrics could call a collective."""
        results = trainer._results.values()
        values = {one.meta.name: one._forward_cache for one in results if one.meta.on_step}
        loss = outputs.get("loss") if isinstance(outputs, dict) else None
        has_no_loss = not any("loss" in name.lower() for name in values)
        numbers = numbers_in({**values, "loss": loss} if has_no_loss else values)
        if has_no_loss and "loss" in numbers:
            numbers["loss"] *= trainer.accumulate_grad_batches
        if numbers:
            self.sampled.update(numbers)
            journal.log("framework", progress.step, {**numbers, "epoch": float(trainer.current_epoch)})
        # Often at first, so that a short job has a curve too.
        self.interval = min(self.interval * 1.1, 1) if trainer.strategy.root_device.type == "cpu" else 1
        self.due = time.monotonic() + self.interval

    def log_validation(self, trainer: Any) -> None:
        names = {one.meta.name for one in trainer.fit_loop.epoch_loop.val_loop._results.values()} - self.sampled
        metrics = trainer._logger_connector._callback_metrics
        values = {name if "val" in name else f"val/{name}": metrics[name] for name in sorted(names) if name in metrics}
        journal.log("framework", progress.step, numbers_in(values))

    def after_hooks(self, hook: str | None, has_succeeded: bool) -> None:
        loop = self.loop
        if loop is None or not has_succeeded:
            return
        trainer = loop.trainer
        if hook == "on_train_batch_end":
            if loop.demand and progress.step >= loop.demand.fence and loop.demand.is_due(progress.step):
                self.save(loop)
        elif hook == "on_train_start":
            own = trainer._signal_connector._original_handlers.get(signal.SIGTERM, signal.SIG_DFL)
            saves_itself = any(type(one).__name__ == "OnExceptionCheckpoint" for one in trainer.callbacks)
            loop.begin(
                trainer.global_step, total_steps(trainer), folder_of(trainer), own != signal.SIG_DFL or saves_itself
            )

    @staticmethod
    def save(loop: Loop) -> None:
        trainer = loop.trainer
        path = f"{folder_of(trainer)}/trainsitter-step={progress.step}.ckpt"

        def clean_up() -> None:
            if not is_resumable(path):
                os.remove(path)

        loop.serve_order(path, lambda: trainer.save_checkpoint(path), clean_up, lambda: bool(trainer.received_sigterm))

    def before_save(self, trainer: Any, filepath: Any, weights_only: Any = None, *_more: Any, **_options: Any) -> Any:
        return self.loop.begin_save(filepath, not weights_only) if self.loop else saves.begin(filepath, is_all=True)


def attach(module: Any, adapter: Adapter) -> None:
    follower = FitFollower("weights_only" in inspect.signature(module.Trainer.fit).parameters)
    adapter.wrap(module.call, "_call_callback_hooks", follower.before_hooks, follower.after_hooks, HOOKS)
    adapter.wrap(module.Trainer, "save_checkpoint", follower.before_save, saves.end)
    wrap_loop(adapter, module.Trainer, "fit", follower.before_fit, follower.after_fit)
