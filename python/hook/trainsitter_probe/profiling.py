"""Takes a trace of a few steps, on request or by a schedule."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import warnings
import weakref
from typing import Any

from .files import HOOK, SETTINGS, read_json, write_json
from .journal import journal

LEAST_FREE_BYTES = 1 << 30


class Profiling:
    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self.every = int(SETTINGS.get("every", 0))
        self.answered: object = ...
        self.request: dict[str, Any] | None = None
        self.current: dict[str, Any] = {}
        self.profiler: Any = None
        self.steps_left = 0
        self.traces = ""
        self.jobs_profilers: weakref.WeakSet[Any] = weakref.WeakSet()
        self.is_starting = False

    def take_step(self, step: int) -> int:
        """Return the count of steps up to which it need not hear of more."""
        try:
            if self.profiler is not None:
                self.advance_profile()
            elif self.request is not None or (self.every and step % self.every == 0):
                self.begin_profile(step)
            else:
                period = self.every or 1_000_000
                return step - step % period + period - 1
        except Exception as error:
            self.abandon_profile(f"{type(error).__name__}: {error}")
        return 0

    def has_request(self) -> bool:
        if self.answered is ...:
            self.answered = read_json(self.answer_file()).get("id")
        request = read_json(os.path.join(HOOK, "request.json"))
        if request.get("id", self.answered) != self.answered:
            self.answered, self.request = request["id"], request
        return self.request is not None

    def answer_file(self) -> str:
        return os.path.join(HOOK, f"answer-{journal.rank}.json")

    def answer(self, **fields: str) -> None:
        request, self.current = self.current, {}
        if "id" in request:
            write_json(self.answer_file(), {"id": request["id"], "ranks": journal.ranks, **fields})

    def begin_profile(self, step: int) -> None:
        self.current, self.request = self.request or SETTINGS, None
        # Ranks see a request at slightly different steps, and must agree on its folder.
        name = self.current.get("folder") or f"step-{step}"
        if self.jobs_profilers or self.torch.autograd._profiler_enabled():
            return self.answer(error="its own profiler is running")
        if shutil.disk_usage(HOOK).free < LEAST_FREE_BYTES:
            return self.answer(error="its disk has under 1 GiB free")
        self.traces = os.path.join(os.path.dirname(HOOK), "traces", name)
        # The first step under a profiler is slow, and is left out.
        self.steps_left = int(self.current["steps"]) + 1
        profiler = self.torch.profiler
        activities = [profiler.ProfilerActivity.CPU]
        if self.torch.cuda.is_initialized():
            activities.append(profiler.ProfilerActivity.CUDA)
        self.is_starting = True
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self.profiler = profiler.profile(
                    activities=activities,
                    schedule=profiler.schedule(wait=0, warmup=1, active=self.steps_left - 1, repeat=1),
                    on_trace_ready=self.export,
                    record_shapes=True,
                    profile_memory=True,
                    with_stack=bool(self.current["stacks"]),
                )
                self.profiler.start()
        finally:
            self.is_starting = False

    def advance_profile(self) -> None:
        self.steps_left -= 1
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.profiler.step()
            if self.steps_left == 0:
                profiler, self.profiler = self.profiler, None
                profiler.stop()

    def export(self, profiler: Any) -> None:
        if self.steps_left > 0:
            return
        os.makedirs(self.traces, exist_ok=True)
        name = f"rank{journal.rank}.pt.trace.json"
        profiler.export_chrome_trace(os.path.join(self.traces, f".{name}"))
        os.replace(os.path.join(self.traces, f".{name}"), os.path.join(self.traces, name))
        self.answer(folder=os.path.basename(self.traces))

    def abandon_profile(self, reason: str) -> None:
        profiler, self.profiler = self.profiler, None
        with contextlib.suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if profiler is not None:
                profiler.stop()
        self.answer(error=reason)

    def make_way_for_jobs_profilers(self) -> None:
        """There can be only one, and a job's own is not yet "enabled" while it warms up."""
        kind = self.torch.autograd.profiler.profile
        prepare, leave = kind._prepare_trace, kind.__exit__

        @functools.wraps(prepare)
        def prepare_after_ours(profile: Any, *arguments: Any, **options: Any) -> Any:
            if not self.is_starting:
                self.abandon_profile("its own profiler has started")
                self.jobs_profilers.add(profile)
            return prepare(profile, *arguments, **options)

        @functools.wraps(leave)
        def leave_and_note(profile: Any, *arguments: Any, **options: Any) -> Any:
            self.jobs_profilers.discard(profile)
            return leave(profile, *arguments, **options)

        kind._prepare_trace, kind.__exit__ = prepare_after_ours, leave_and_note
