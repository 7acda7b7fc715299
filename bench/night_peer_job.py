"""The night's job, with the edits that torchrun and ft_launcher need.

usage: night_peer_job.py SAVE_STEPS COLLECTIVE_SECONDS [--sections]
"""

import importlib
import sys
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch.distributed as dist

from bench.night_job import make_trainer, transformers


class StepSections(transformers.TrainerCallback):
    """Tells ft_launcher where each step begins and ends, so that a step can have a shorter limit than a pause."""

    def __init__(self) -> None:
        self.client = importlib.import_module("nvidia_resiliency_ext.fault_tolerance").RankMonitorClient()

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        self.client.init_workload_monitoring()

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self.client.start_section("step")

    def on_optimizer_step(self, *_: Any, **__: Any) -> None:
        self.client.end_section("step")

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self.client.shutdown_workload_monitoring()


if __name__ == "__main__":
    # On a CPU, Trainer ignores its ddp_timeout.
    dist.init_process_group("gloo", timeout=timedelta(seconds=int(sys.argv[2])))
    trainer = make_trainer(save_steps=int(sys.argv[1]))
    if "--sections" in sys.argv:
        trainer.add_callback(StepSections())
    trainer.train(resume_from_checkpoint=any(Path("out").glob("checkpoint-*")))
