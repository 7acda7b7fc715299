"""Dumps the flight recorder when the supervisor asks, and when the job fails."""

from __future__ import annotations

import _thread
import contextlib
import os
import sys
import time
from typing import Any

from . import flight_recorder
from .files import ATTEMPT, HOOK, read_json, write_json
from .journal import journal

FOLDER = os.path.join(HOOK, "flight", ATTEMPT)
REQUEST = os.path.join(FOLDER, "request.json")
ABORTED = os.path.join(FOLDER, "aborted.json")
SECONDS_BETWEEN_LOOKS = 0.5
LONGEST_WAIT_FOR_DUMPS = 2
HELPER_THREADS = (
    *("/tqdm/", "/rich/", "/tensorboard", "/wandb/", "/mlflow/", "/sentry_sdk/", "/fsspec/asyn.py"),
    *("/multiprocessing/queues.py", "/multiprocessing/resource_sharer.py", "/torch/utils/data/", "/torch/_inductor/"),
)


def dump_prefix(pid: int) -> str:
    return f"{os.uname().nodename}-{pid}-rank_"


def place_of(thread: int) -> tuple[Any, int]:
    frame = sys._current_frames().get(thread)
    return (frame.f_code, frame.f_lasti) if frame else (None, 0)


def waits_for_ranks(code: Any, offset: int) -> bool:
    """It is inside torch.distributed, or in a native `wait`, as that of an asynchronous call is."""
    import dis

    if code is None or code.co_filename.endswith("torch/distributed/distributed_c10d.py"):
        return code is not None
    loads = [op for op in dis.get_instructions(code) if op.offset < offset and op.opname.startswith("LOAD_")]
    return bool(loads) and loads[-1].opname in ("LOAD_METHOD", "LOAD_ATTR") and loads[-1].argval == "wait"


def may_call_collectives(frame: Any) -> bool:
    """Whether another thread may yet do so, as one that uploads and then joins a barrier does."""
    if frame.f_code.co_name == "_worker" and frame.f_code.co_filename.endswith("concurrent/futures/thread.py"):
        return False
    while frame is not None:
        file = frame.f_code.co_filename
        if file.startswith(HOOK) or any(part in file for part in HELPER_THREADS):
            return False
        frame = frame.f_back
    return True


def has_timed_out(call: dict[str, Any], failed_function: str) -> bool:
    waited_ms = (time.time_ns() - call["time_created_ns"]) / 1e6
    return call["profiling_name"] == f"gloo:{failed_function}" and bool(waited_ms >= call["timeout_ms"])


class Dumper:
    def __init__(self, c10d: Any) -> None:
        self.c10d = c10d
        self.next_error = 0.0
        self.pid = 0  # A fork has no part in its parent's groups.
        self.first_look: tuple[float, Any, Any] | None = None
        # The status, calls and state of the dump on disk, for as long as no call has been made since.
        self.standing: tuple[Any, list[dict[str, Any]], str] | None = None

    def join(self, group: Any) -> None:
        """The default group has been made. Calls from before are of groups that had the same names."""
        self.pid = 0
        self.recorder = flight_recorder.Recorder(self.c10d)
        self.rank, self.world_size = group.rank(), group.size()
        self.joined_ns = time.time_ns()
        self.thread = _thread.get_ident()
        self.request = 0
        self.aborted = read_json(ABORTED)
        own = flight_recorder.first_set(flight_recorder.PATH_VARIABLES)
        if own or self.recorder.dumpers:
            with contextlib.suppress(OSError):
                os.makedirs(FOLDER, exist_ok=True)
        if own and self.rank == 0:
            write_json(os.path.join(FOLDER, "own-dumps.json"), {"prefix": os.path.join(os.getcwd(), own)})
        if self.recorder.dumpers:
            self.pid = os.getpid()

    def attend(self) -> None:
        if self.pid != os.getpid():
            return
        if self.standing and self.recorder.status()[0] != self.standing[0][0]:
            self.standing = None
            self.write([], "communicates")
        if (aborted := read_json(ABORTED)) and aborted != self.aborted:
            self.aborted = aborted
            self.dump_failure()
        if (request := read_json(REQUEST).get("id", self.request)) != self.request:
            self.answer(request)

    def answer(self, request: int) -> None:
        """A dump asks the GPU about each open call, which is harmless only in a rank that is making none."""
        now, status, place = time.monotonic(), self.recorder.status(), place_of(self.thread)
        then, status_then, place_then = self.first_look = self.first_look or (now, status, place)
        if now - then < SECONDS_BETWEEN_LOOKS:
            return
        self.first_look, self.request = None, request
        if status != status_then:
            self.standing = None
            return self.write([], "communicates")
        if self.standing and self.standing[0] == status:
            calls = self.standing[1]
        else:
            calls = self.recorder.calls(self.joined_ns)
        state = "computes" if place != place_then else "waits" if waits_for_ranks(*place) else "stays"
        self.standing = status, calls, state
        self.write(calls, state)

    def dump_failure(self, function: str = "") -> None:
        """Gloo marks a call that has timed out as ended, so a dump from while it waited says more."""
        status = self.recorder.status()
        if not self.standing or self.standing[0][0] != status[0]:
            calls = self.recorder.calls(self.joined_ns)
            self.standing = status, calls, "failed"
            if calls and has_timed_out(calls[-1], function):
                self.standing = status, [*calls[:-1], {**calls[-1], "retired": False}], "waits"
        self.write(*self.standing[1:])

    def after_error(self, function: str) -> None:
        """At once, since the launcher is about to end this process. A job that catches many errors pays seldom."""
        if self.pid == os.getpid() and sys.exc_info()[1] is not None and time.monotonic() > self.next_error:
            self.next_error = time.monotonic() + 10
            journal.attend([lambda: self.dump_failure(function)])

    def leave(self) -> None:
        if self.pid == os.getpid():
            self.pid = 0
            if isinstance(getattr(sys, "last_value", None), RuntimeError):
                self.dump_failure()

    def write(self, calls: list[dict[str, Any]], state: str) -> None:
        others = [frame for thread, frame in sys._current_frames().items() if thread != self.thread]
        dump = {
            "pg_config": self.recorder.groups(calls),
            "entries": calls,
            "rank_state": state,
            "busy_threads": sum(map(may_call_collectives, others)),
            "world_size": self.world_size,
            "request": self.request,
            "node": os.path.basename(os.environ.get("TRAINSITTER_NODE_DIR", "")),
            "dumped_ns": time.time_ns(),
        }
        name = f"{dump_prefix(os.getpid())}{self.rank}"
        draft = os.path.join(FOLDER, f".{name}.draft")
        with contextlib.suppress(OSError):
            with open(draft, "wb") as file:
                file.write(flight_recorder.pickled(dump))
            os.replace(draft, os.path.join(FOLDER, name))


def dumps_of(pid: int) -> set[int]:
    return {entry.stat().st_mtime_ns for entry in os.scandir(FOLDER) if entry.name.startswith(dump_prefix(pid))}


def is_running(process: Any) -> bool:
    """Without reaping it, which is the launcher's business."""
    return process.returncode is None and not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)


def wait_for_dumps(ranks: list[Any]) -> None:
    """For a launcher that is about to end those processes."""
    with contextlib.suppress(OSError):
        before = {rank: dumps_of(rank.pid) for rank in ranks}
        write_json(ABORTED, {"time": time.time()})
        deadline = time.monotonic() + LONGEST_WAIT_FOR_DUMPS
        while time.monotonic() < deadline and any(
            is_running(rank) and dumps_of(rank.pid) == before[rank] for rank in ranks
        ):
            time.sleep(0.02)
