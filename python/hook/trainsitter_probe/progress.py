"""How far this process has got, and what it is doing."""

from __future__ import annotations

import _thread
import os
import sys
import time
from typing import Any

from .files import HOOK, write_json
from .journal import journal

LEAST_REPEATS = 100
LONG_STAY_SECONDS = 10


class PartWatcher:
    """Says which part of a step the training thread stays in. It looks only while no step ends."""

    PARTS = (
        ("fetching a batch", "__next__", "torch/utils/data/dataloader.py"),
        ("backward", "backward", "torch/autograd/__init__.py"),
        ("forward", "_call_impl", "torch/nn/modules/module.py"),
    )

    def __init__(self, thread: int, steps: int) -> None:
        node = os.environ.get("TRAINSITTER_NODE_DIR")
        self.file = os.path.join(os.path.join(node, "hook") if node else HOOK, f"part-{os.getpid()}.json")
        self.thread = thread
        self.first_step = self.steps = steps
        self.longest: dict[str, float] = {}
        self.name = ""
        self.since = 0.0
        self.is_reported = False

    def outermost_part(self) -> tuple[str, Any]:
        found: tuple[str, Any] = "", None
        frame = sys._current_frames().get(self.thread)
        while frame is not None:
            if frame.f_code.co_filename.endswith("torch/_dynamo/convert_frame.py"):
                return "compiling", None
            for name, function, file in self.PARTS:
                if frame.f_code.co_name == function and frame.f_code.co_filename.endswith(file):
                    found = name, frame
            frame = frame.f_back
        return found

    def is_well_known(self, frame: Any) -> bool:
        """An evaluation, or a loader that is only starting, has not shown how long it takes."""
        owner = frame.f_locals.get("self")
        repeats = getattr(owner, "_num_yielded", 0) if frame.f_code.co_name == "__next__" else LEAST_REPEATS
        return min(repeats, self.steps - self.first_step) >= LEAST_REPEATS and getattr(owner, "training", True)

    def look(self, steps: int) -> str:
        now = time.monotonic()
        name, frame = self.outermost_part() if steps == self.steps else ("", None)
        self.steps = steps
        if name != self.name:
            self.longest[self.name] = max(self.longest.get(self.name, 0), now - self.since)
            self.name, self.since = name, now
            if self.is_reported:
                self.is_reported = False
                os.unlink(self.file)
        elif frame and not self.is_reported and now - self.since > LONG_STAY_SECONDS and self.is_well_known(frame):
            self.is_reported = True
            # A stay is seen to begin up to two looks late.
            write_json(self.file, {"name": name, "longest_seconds": self.longest.get(name, 0) + 2})
        return name


class Progress:
    def __init__(self) -> None:
        self.begin_anew()
        os.register_at_fork(after_in_child=self.begin_anew)
        journal.chores.append(self.report)
        journal.last_words.append(self.report_step)

    def begin_anew(self) -> None:
        self.framework = ""  # While its loop runs, it has the word on the step and the values.
        self.has_had_framework = False
        self.step = 0
        self.total: int | None = None
        self.beats = 0  # Backward passes and replayed graphs, which show life between steps.
        self.phase = "starting"
        self.thread: int | None = None
        self.parts: PartWatcher | None = None
        self.reported = 0, 0
        self.reported_phase = "starting"
        self.next_report = self.next_of_other_rank = 0.0

    def begin_stepping(self) -> None:
        journal.open()
        self.thread = _thread.get_ident()
        self.parts = PartWatcher(self.thread, self.step)
        self.phase = "stepping"

    def begin_loop(self, framework: str, step: int, total: int | None, **facts: object) -> None:
        self.framework, self.has_had_framework, self.step, self.total = framework, True, step, total
        self.reported = step, self.beats
        self.begin_stepping()
        journal.tell("loop", framework=framework, ranks=journal.ranks, **facts)

    def end_loop(self, has_succeeded: bool) -> None:
        if not self.framework:
            return
        self.report_step()
        self.framework = ""
        if has_succeeded:
            self.phase = self.reported_phase = "done"
        journal.tell("end", done=has_succeeded)

    def report_step(self) -> None:
        if self.reported != (self.step, self.beats) and self.thread is not None:
            self.reported = self.step, self.beats
            journal.facts.append({"fact": "step", "time": time.monotonic(), "step": self.step, "total": self.total})

    def report(self) -> None:
        now = time.monotonic()
        if self.parts is None or now < self.next_report:
            return
        self.next_report = now + 0.7
        part = self.parts.look(self.step)
        seen = {"compiling": "compiling", "fetching a batch": "loading data"}.get(part)
        phase = seen if seen and self.phase == "stepping" and now - self.parts.since > 2 else self.phase
        if journal.rank == 0 or phase != self.reported_phase or now > self.next_of_other_rank:
            self.next_of_other_rank = now + 30
            self.report_step()
        if phase != self.reported_phase:
            self.reported_phase = phase
            journal.facts.append({"fact": "phase", "time": now, "phase": phase})


progress = Progress()
