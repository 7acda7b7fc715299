"""What a job logs to TensorBoard, W&B and MLflow. Under a framework's loop these only repeat its values."""

from __future__ import annotations

import math
import os
import re
import sys
from typing import Any

from .journal import journal
from .numbers import numbers_in
from .patching import Adapter
from .progress import progress
from .setup_notes import note_values

had_values: set[str] = set()


def log(step: Any, values: dict[str, float]) -> None:
    # Before it has learnt anything, as while a replay buffer fills, a NaN only stands for "none yet".
    if progress.thread is None and "torch" in sys.modules:
        had_values.update(name for name, value in values.items() if not math.isnan(value))
        values = {name: value for name, value in values.items() if name in had_values}
    number = step if isinstance(step, int) or step is None else numbers_in({"step": step}).get("step")
    journal.log("tracker", int(number) if number is not None else progress.step or None, values)


def attach_tensorboard(module: Any, adapter: Adapter) -> None:
    prefixes: dict[str, str] = {}

    # By now the values are plain numbers.
    def before(writer: Any, summary: Any, global_step: Any = None, *_more: Any, **_options: Any) -> None:
        if progress.framework:
            return
        folder = writer.get_logdir()
        if folder not in prefixes:
            # A second writer often takes the same tags for the validation.
            is_validation = re.search(r"(^|[-_])(val|valid|validation|eval|test)$", os.path.basename(folder), re.I)
            prefixes[folder] = "val/" if is_validation and prefixes else ""
        values = {prefixes[folder] + one.tag: one.simple_value for one in summary.value if one.HasField("simple_value")}
        log(global_step, values)

    adapter.wrap(module.FileWriter, "add_summary", before)


def attach_wandb(module: Any, adapter: Adapter) -> None:
    noted = {""}

    def before(run: Any, data: Any = None, step: Any = None, *_more: Any, **_options: Any) -> None:
        # Under a framework it holds all of that one's settings too.
        if not progress.has_had_framework and run.id not in noted:
            noted.add(run.id)
            note_values(run.config)
        if not progress.framework and isinstance(data, dict):
            log(step, numbers_in(data))

    adapter.wrap(module.Run, "log", before)


def attach_mlflow(module: Any, adapter: Adapter) -> None:
    def before_many(metrics: Any = None, step: Any = None, *_more: Any, **_options: Any) -> None:
        if not progress.framework and isinstance(metrics, dict):
            log(step, numbers_in(metrics))

    def before_one(key: Any = None, value: Any = None, step: Any = None, *_more: Any, **_options: Any) -> None:
        before_many({key: value}, step)

    def before_parameters(params: Any = None, *_more: Any, **_options: Any) -> None:
        if not progress.framework:
            note_values(params)

    def before_parameter(key: Any = None, value: Any = None, *_more: Any, **_options: Any) -> None:
        before_parameters({key: value})

    adapter.wrap(module, "log_param", before_parameter)
    adapter.wrap(module, "log_params", before_parameters)
    adapter.wrap(module, "log_metric", before_one)
    adapter.wrap(module, "log_metrics", before_many)
