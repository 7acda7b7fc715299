"""Reports each save, and holds back the first of a job that has started over."""

from __future__ import annotations

import os
import re
import sys
import time
from typing import Any, NamedTuple

from .files import SETTINGS, is_within
from .journal import journal
from .progress import progress
from .stages import GIVEN, writer_of

STATE_FILES = (".pt", ".pth", ".ckpt", ".bin", ".safetensors", ".keras", ".h5", ".tar", ".distcp", ".pkl", ".npz")
RESUME_WORDS = "resume", "continue", "restore", "load", "ckpt", "checkpoint"
# Of the job's argument parsers: each long option, and whether it takes a value.
options: dict[str, bool] = {}


class Save(NamedTuple):
    path: str
    phase_before: str


def local_path(target: Any) -> str | None:
    name = getattr(target, "name", None) if hasattr(target, "write") else target
    if not isinstance(name, (str, os.PathLike)) or "://" in os.fsdecode(name):
        return None
    return os.path.abspath(os.fsdecode(name))


def suggest_resume_args() -> str:
    for word in RESUME_WORDS:
        for option, takes_value in options.items():
            words = re.split("[-_]", option.lower())
            if word in words and not {"dir", "every", "freq", "interval", "steps", "no", "save", "epoch"} & {*words}:
                return f"{option} {{checkpoint}}" if takes_value else option
    return ""


class StartOverGuard:
    """A job that was given a checkpoint, has read none, and is about to save where that is, would write over it."""

    def __init__(self) -> None:
        self.is_on = False
        self.has_restored = False
        self.folder = os.path.dirname(GIVEN)

    def begin(self) -> None:
        if self.is_on or not GIVEN or not SETTINGS.get("restarts"):
            return
        self.is_on = True
        # It cannot be removed, so a job that we resume ourselves is spared its cost.
        if writer_of(GIVEN) is None or not SETTINGS.get("hands_over"):
            sys.addaudithook(self.audit)

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not self.has_restored and not arguments[2] & os.O_WRONLY:
            self.note_read(arguments[0])

    def note_read(self, target: Any) -> None:
        try:
            path = local_path(target) if self.is_on else None
            if path and (path.endswith(STATE_FILES) or is_within(path, GIVEN) or "/last" in path):
                is_copy = os.path.basename(GIVEN) in path.split("/")
                self.has_restored |= is_copy or is_within(os.path.realpath(path), os.path.realpath(self.folder))
        except Exception:
            self.has_restored = True

    def note_loading(self, *_arguments: Any, **_options: Any) -> None:
        """safetensors opens its files where no audit hook sees it."""
        self.has_restored |= GIVEN.endswith(".safetensors") or os.path.isdir(GIVEN)

    def check(self, path: str) -> None:
        if not self.is_on or self.has_restored or journal.rank != 0:
            return
        real, folder = os.path.realpath(path), os.path.realpath(self.folder)
        if not is_within(real, folder):
            return
        name, given = (
            re.sub(r"[\d.]+", "", one) for one in (real[len(folder) :].split("/")[1], os.path.basename(GIVEN))
        )
        is_in_series = name == given and not re.search("fold|seed|trial|split|run", name)
        if (
            is_in_series
            or (name == given and os.path.exists(real))
            or (progress.step > 1 and os.path.isfile(real) and os.path.dirname(real) == folder)
        ):
            self.is_on = False
            journal.tell("starts_over", path=path, step=progress.step, resume_args=suggest_resume_args())
            # The supervisor ends the job meanwhile, unless it is on hold.
            time.sleep(10)


guard = StartOverGuard()


def begin(target: Any, **facts: object) -> Save | None:
    path = local_path(target)
    # Before the first step it is data, and within a framework's save a part of that.
    if path is None or progress.thread is None or progress.phase == "saving":
        return None
    guard.check(path)
    save = Save(path, progress.phase)
    progress.phase = "saving"
    journal.tell("saving", path=path, step=progress.step, resume_args=suggest_resume_args(), **facts)
    return save


def end(save: Save | None, has_succeeded: bool) -> None:
    if save is not None:
        progress.phase = save.phase_before
        journal.tell("saved", path=save.path, whole=has_succeeded)
