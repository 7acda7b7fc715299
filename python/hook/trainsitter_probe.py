"""Written by trainsitter: counts a PyTorch job's optimizer steps, and profiles some when asked.

Nothing here may raise into the job. A step only counts; files are left to a thread, so that a slow disk holds up
nothing but a profile.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import json
import os
import shutil
import sys
import threading
import time
import warnings
import weakref
from collections.abc import Callable
from typing import Any

POLL_SECONDS = 0.9
LEAST_FREE_BYTES = 1 << 30
LEAST_REPEATS = 100
LONG_STAY_SECONDS = 10


def read_json(path: str) -> dict[str, Any]:
    try:
        with open(path) as file:
            return dict(json.load(file))
    except (OSError, ValueError, TypeError):
        return {}


def write_json(path: str, content: dict[str, Any]) -> None:
    draft = os.path.join(os.path.dirname(path), f".{os.path.basename(path)}.{os.getpid()}.{threading.get_ident()}")
    with contextlib.suppress(OSError):
        with open(draft, "w") as file:
            json.dump(content, file)
        os.replace(draft, path)


def steps_taken_by(optimizer: Any) -> int:
    """Adam and its like keep a count, which a resumed job has loaded."""
    state = next(iter(optimizer.state.values()), None)
    return int(state.get("step", 1)) if isinstance(state, dict) else 1


class PartWatcher:
    """Says which part of a step the training thread stays in. It looks only while no step ends."""

    PARTS = (
        ("fetching a batch", "__next__", "torch/utils/data/dataloader.py"),
        ("backward", "backward", "torch/autograd/__init__.py"),
        ("forward", "_call_impl", "torch/nn/modules/module.py"),
    )

    def __init__(self, folder: str, steps: int) -> None:
        self.file = os.path.join(folder, f"part-{os.getpid()}.json")
        self.thread = threading.get_ident()
        self.first_step = self.steps = steps
        self.longest: dict[str, float] = {}
        self.name = ""
        self.since = 0.0
        self.is_reported = False

    def outermost_part(self) -> tuple[str, Any]:
        found: tuple[str, Any] = "", None
        frame = sys._current_frames().get(self.thread)
        while frame is not None:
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

    def look(self, steps: int) -> None:
        now = time.monotonic()
        name, frame = self.outermost_part() if steps == self.steps else ("", None)
        self.steps = steps
        if name != self.name:
            self.longest[self.name] = max(self.longest.get(self.name, 0), now - self.since)
            self.name, self.since = name, now
            if self.is_reported:
                self.is_reported = False
                os.unlink(self.file)
        elif name and not self.is_reported and now - self.since > LONG_STAY_SECONDS and self.is_well_known(frame):
            self.is_reported = True
            # A stay is seen to begin up to two looks late.
            write_json(self.file, {"name": name, "longest_seconds": self.longest.get(name, 0) + 2 * POLL_SECONDS})


class Probe:
    def __init__(self, torch: Any, folder: str, notes: str) -> None:
        self.torch = torch
        self.folder = folder
        self.notes = notes  # The same, or this node's own.
        self.settings = read_json(os.path.join(folder, "probe.json"))
        self.every = int(self.settings.get("every", 0))
        self.pid = 0
        self.rank, self.ranks = 0, 1
        self.steps = 0
        self.parameters = 0
        self.counts: dict[int, int] = {}  # By each live optimizer's id.
        self.leader: Callable[[], Any] = lambda: None  # The optimizer whose count is `steps`.
        self.only_counts_until = 0
        self.counted_parameters: set[int] = set()
        self.reported = 0
        self.request: dict[str, Any] | None = None
        self.current: dict[str, Any] = {}
        self.profiler: Any = None
        self.steps_left = 0
        self.traces = ""
        self.jobs_profilers: weakref.WeakSet[Any] = weakref.WeakSet()
        self.is_starting = False

    def after_step(self, optimizer: Any, _arguments: object, _options: object) -> None:
        # The step has emptied the CPU's caches, so the usual case touches as few objects as it can.
        if self.leader() is optimizer and self.steps < self.only_counts_until:
            self.steps += 1
            return
        try:
            self.take_step(optimizer)
        except Exception as error:
            self.abandon_profile(f"{type(error).__name__}: {error}")

    def take_step(self, optimizer: Any) -> None:
        # With several optimizers, a step is one round of them all.
        if (leader := self.leader()) is not None:
            self.counts[id(leader)] = self.steps
        key = id(optimizer)
        count = self.counts[key] = (self.counts.get(key) or self.meet(optimizer)) + 1
        if count <= self.steps:
            return
        self.steps, self.leader, self.only_counts_until = count, weakref.ref(optimizer), 0
        if self.profiler is not None:
            self.advance_profile()
        elif self.request is not None or (self.every and count % self.every == 0):
            self.begin_profile()
        else:
            period = self.every or 1_000_000
            self.only_counts_until = count - count % period + period - 1

    def meet(self, optimizer: Any) -> int:
        """Return the steps that it is taken to have made before this one."""
        weakref.finalize(optimizer, self.counts.pop, id(optimizer), None)
        for group in optimizer.param_groups:
            for parameter in group["params"]:
                if id(parameter) not in self.counted_parameters:
                    self.counted_parameters.add(id(parameter))
                    self.parameters += parameter.numel()
        steps = max(self.steps, steps_taken_by(optimizer), 1) - 1
        if self.pid != os.getpid():
            self.pid = os.getpid()
            distributed = self.torch.distributed
            if distributed.is_available() and distributed.is_initialized():
                self.rank, self.ranks = distributed.get_rank(), distributed.get_world_size()
            parts = PartWatcher(self.notes, steps)
            threading.Thread(target=self.keep_in_touch, args=[parts], name="trainsitter-probe", daemon=True).start()
            atexit.register(self.leave)
        return steps

    def keep_in_touch(self, parts: PartWatcher) -> None:
        answered = read_json(self.answer_file()).get("id")
        while True:
            self.report()
            with contextlib.suppress(Exception):
                parts.look(self.steps)
            request = read_json(os.path.join(self.folder, "request.json"))
            if request.get("id", answered) != answered:
                answered, self.request = request["id"], request
            # At each round, since a step may have been setting it as the request came.
            if self.request is not None:
                self.only_counts_until = 0
            time.sleep(POLL_SECONDS)

    def report(self) -> None:
        if self.rank == 0 and self.steps != self.reported:
            self.reported = self.steps
            status = {"pid": self.pid, "steps": self.steps, "parameters": self.parameters}
            write_json(os.path.join(self.folder, "status.json"), status)

    def leave(self) -> None:
        if self.pid == os.getpid():
            self.abandon_profile("the job ended first")
            self.report()

    def answer_file(self) -> str:
        return os.path.join(self.folder, f"answer-{self.rank}.json")

    def answer(self, **fields: str) -> None:
        request, self.current = self.current, {}
        if "id" in request:
            write_json(self.answer_file(), {"id": request["id"], "ranks": self.ranks, **fields})

    def begin_profile(self) -> None:
        self.current, self.request = self.request or self.settings, None
        # Ranks see a request at slightly different steps, and must agree on its folder.
        name = self.current.get("folder") or f"step-{self.steps}"
        if self.jobs_profilers or self.torch.autograd._profiler_enabled():
            return self.answer(error="its own profiler is running")
        if shutil.disk_usage(self.folder).free < LEAST_FREE_BYTES:
            return self.answer(error="its disk has under 1 GiB free")
        self.traces = os.path.join(os.path.dirname(self.folder), "traces", name)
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
        name = f"rank{self.rank}.pt.trace.json"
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


def start(torch: Any, folder: str, notes: str) -> None:
    from torch.optim.optimizer import register_optimizer_step_post_hook

    probe = Probe(torch, folder, notes)
    probe.make_way_for_jobs_profilers()
    register_optimizer_step_post_hook(probe.after_step)
