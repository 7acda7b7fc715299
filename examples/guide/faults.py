"""Faults for the guide's jobs, so that there is something to recover from. Each comes once in a folder."""

import os
import signal
from pathlib import Path


def is_due(name: str, step: int, at_step: int | None) -> bool:
    marker = Path(f".had-{name}")
    if step != at_step or marker.exists():
        return False
    marker.touch()
    return True


def crash_if_due(step: int, at_step: int | None) -> None:
    if is_due("crash", step, at_step):
        os.kill(os.getpid(), signal.SIGSEGV)
