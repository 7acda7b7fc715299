"""The part of the night that must be inside the job: its pace, its journal, and the faults that no signal can cause."""

import hashlib
import importlib
import io
import os
import signal
import time
from pathlib import Path
from typing import Any

import psutil
import torch
import torch.distributed as dist

from bench.night_journal import ORDER, PACE, Entry, append, now

transformers: Any = importlib.import_module("transformers")

RANK = int(os.environ.get("RANK", "0"))


class Faults(transformers.TrainerCallback):
    """Carries out the driver's order, which is a name, the first step that it may meet, and a pause's seconds."""

    def __init__(self, trainer: Any) -> None:
        self.trainer = trainer
        self.seconds = 0.0
        self.whole_save = torch.save
        self.plain_fetch = trainer.get_batch_samples

    def note(self, kind: str, **details: Any) -> None:
        append(Path(), Entry(kind, now(), self.trainer.state.global_step, rank=RANK, **details))

    def strikes(self, name: str) -> bool:
        ordered, step, seconds = Path(ORDER).read_text().split()
        mark = Path(f"struck-{name}-{RANK}")
        if ordered != name or self.trainer.state.global_step < int(step) or mark.exists():
            return False
        mark.touch()
        self.seconds = float(seconds)
        self.note(name)
        return True

    def fetch(self, *arguments: Any, **options: Any) -> Any:
        if self.strikes("slow-batch"):
            time.sleep(self.seconds)
        return self.plain_fetch(*arguments, **options)

    def before_forward(self, net: torch.nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor | None:
        if not net.training:
            if self.strikes("evaluation"):
                time.sleep(self.seconds)
            return None
        time.sleep(float(Path(PACE).read_text()))
        if RANK == 1 and self.strikes("mismatch"):
            dist.broadcast(torch.ones(4), 0)
        return inputs[0] * float("nan") if RANK == 1 and self.strikes("nan") else None

    def save(self, state: Any, path: Any, *arguments: Any, **options: Any) -> None:
        if str(path).endswith("optimizer.pt") and self.strikes("torn-save"):
            whole = io.BytesIO()
            self.whole_save(state, whole)
            Path(path).write_bytes(whole.getvalue()[: whole.tell() // 2])
            os.kill(os.getpid(), signal.SIGKILL)
        self.whole_save(state, path, *arguments, **options)

    def on_step_end(self, *_: Any, model: torch.nn.Module, **__: Any) -> None:
        if RANK == 0:
            weights = b"".join(each.detach().numpy().tobytes() for each in model.parameters())
            self.note("step", weights=hashlib.sha256(weights).hexdigest()[:16])
        # Nothing in the output or the stack says what rank 0 is doing, and rank 1 waits for it.
        if self.strikes("silence"):
            time.sleep(self.seconds if RANK == 0 else 0)
            dist.barrier()

    def on_save(self, *_: Any, **__: Any) -> None:
        self.note("save")


def attach(trainer: Any) -> None:
    faults = Faults(trainer)
    rank = psutil.Process()
    born, launcher_born = (each.create_time() - psutil.boot_time() for each in (rank, rank.parent()))
    faults.note("start", pid=rank.pid, born=born, launcher_born=launcher_born)
    trainer.add_callback(faults)
    trainer.model.net.register_forward_pre_hook(faults.before_forward)
    trainer.get_batch_samples = faults.fetch
    torch.save = faults.save
