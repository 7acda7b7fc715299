"""Transformers' Trainer, and so TRL and its like. No callback is added, since the job could see it."""

from __future__ import annotations

import os
import shutil
import signal
import sys
from typing import Any

from . import saves
from .journal import journal
from .loop import Loop, wrap_loop
from .numbers import numbers_in
from .patching import Adapter
from .progress import progress
from .setup_notes import note_values
from .stages import Stage

NAME = "Transformers' Trainer"
SETTINGS = "learning_rate", "weight_decay", "warmup_steps", "adam_beta1", "adam_beta2", "max_grad_norm"
EVENTS = {"on_train_begin", "on_step_end", "on_prediction_step", "on_evaluate", "on_log"}
MAIN_ARGUMENTS = {*SETTINGS, "per_device_train_batch_size", "gradient_accumulation_steps", "num_train_epochs", "seed"}


def chosen_arguments(args: Any) -> dict[str, Any]:
    """Of over a hundred, the main ones and those that are not at their default."""
    fields = getattr(args, "__dataclass_fields__", {})
    values = {name: value for name, value in vars(args).items() if name in fields}
    plain = {name: value for name, value in values.items() if isinstance(value, (str, int, float))}
    return {name: value for name, value in plain.items() if name in MAIN_ARGUMENTS or value != fields[name].default}


class TrainerFollower:
    def __init__(self) -> None:
        self.loop: Loop | None = None
        self.is_ordered = False
        self.saved_step = -1
        self.after_step_method: Any = None

    def before_train(self, arguments: dict[str, Any]) -> None:
        trainer, self.saved_step = arguments["self"], -1
        if self.loop is not None or progress.framework:
            return
        note_values(chosen_arguments(trainer.args))
        settings = {name: getattr(trainer.args, name, None) for name in SETTINGS}
        self.loop = Loop(NAME, trainer, Stage(NAME, [trainer.args.output_dir], settings))
        own = arguments.get("resume_from_checkpoint")
        if own is True and os.path.isdir(trainer.args.output_dir):
            own = sys.modules["transformers.trainer_utils"].get_last_checkpoint(trainer.args.output_dir)
        given = self.loop.stage.checkpoint_in_place_of(saves.local_path(own))
        if given and os.path.isfile(os.path.join(given, "trainer_state.json")):
            arguments["resume_from_checkpoint"] = given

    def after_train(self, trainer: Any, has_succeeded: bool) -> None:
        if self.loop is not None and self.loop.trainer is trainer:
            loop, self.loop = self.loop, None
            loop.end(has_succeeded)

    def before_event(self, handler: Any, event: str, args: Any, state: Any, control: Any, **options: Any) -> Any:
        loop = self.loop
        if loop is None or handler is not loop.trainer.callback_handler:
            return None
        if event == "on_step_end":
            progress.step = state.global_step
            progress.phase = "stepping"
        elif event == "on_prediction_step":
            progress.phase = "evaluating"
            progress.beats += 1
        elif event == "on_evaluate":
            progress.phase = "stepping"
        elif event == "on_log" and "train_runtime" not in options["logs"]:
            journal.log("framework", state.global_step, numbers_in(options["logs"]))
        return event

    def after_event(self, event: str | None, has_succeeded: bool) -> None:
        loop = self.loop
        if loop is None or not has_succeeded:
            return
        trainer = loop.trainer
        if event == "on_step_end":
            if loop.demand and progress.step >= loop.demand.fence and loop.demand.is_due(progress.step):
                self.is_ordered = True
                # A subclass may log and evaluate in a method of its own.
                if type(trainer)._maybe_log_save_evaluate is not self.after_step_method:
                    self.serve_order()
        elif event == "on_train_begin":
            has_own_handler = signal.getsignal(signal.SIGTERM) != signal.SIG_DFL
            is_search = trainer.hp_search_backend is not None
            folder = None if is_search else saves.local_path(trainer.args.output_dir)
            loop.begin(trainer.state.global_step, trainer.state.max_steps, folder, has_own_handler)
            loop.stage.park_given_from(trainer.args.output_dir)
            if getattr(trainer.args, "save_only_model", False) and loop.stage.is_first:
                journal.tell("remark", text="with save_only_model, a restart would begin with a new optimizer")

    def serve_order(self, _kept: object = None, has_succeeded: bool = True) -> None:
        """After the step's own logging and evaluation."""
        loop = self.loop
        if not self.is_ordered or not has_succeeded or loop is None or loop.demand is None:
            return
        self.is_ordered = False
        trainer = loop.trainer
        path = self.path_of_save(trainer)

        def save() -> None:
            if self.saved_step != progress.step:
                trainer._save_checkpoint(trainer.model_wrapped, None)
                trainer.callback_handler.call_event("on_save", trainer.args, trainer.state, trainer.control)

        def clean_up() -> None:
            if not os.path.exists(f"{path}/trainer_state.json"):
                shutil.rmtree(path)

        loop.serve_order(path, save, clean_up, lambda: False)

    @staticmethod
    def path_of_save(trainer: Any, trial: Any = None) -> str:
        return os.path.abspath(f"{trainer._get_output_dir(trial=trial)}/checkpoint-{trainer.state.global_step}")

    def before_save(self, trainer: Any, model: Any, trial: Any = None, *_more: Any, **_options: Any) -> Any:
        self.saved_step = trainer.state.global_step
        return self.loop.begin_save(self.path_of_save(trainer, trial)) if self.loop else None


def attach(module: Any, adapter: Adapter) -> None:
    follower = TrainerFollower()
    adapter.wrap(module.CallbackHandler, "call_event", follower.before_event, follower.after_event, EVENTS)
    adapter.wrap(module.Trainer, "_save_checkpoint", follower.before_save, saves.end)
    follower.after_step_method = adapter.wrap(module.Trainer, "_maybe_log_save_evaluate", after=follower.serve_order)
    wrap_loop(adapter, module.Trainer, "train", follower.before_train, follower.after_train)
