"""This process's facts, and the thread that writes them."""

from __future__ import annotations

import _thread
import atexit
import collections
import contextlib
import json
import math
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from .files import ATTEMPT, HOOK, read_json

# Beyond this, values are thinned out.
BYTES_PER_SECOND = 2000
BURST_BYTES = 1_000_000


def find_rank() -> tuple[int, int]:
    distributed = sys.modules.get("torch.distributed")
    if distributed is not None and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    for name in "RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "LOCAL_RANK":
        if os.environ.get(name, "").isdigit():
            return int(os.environ[name]), 1
    return 0, 1


def name_own_thread() -> None:
    """The supervisor knows by the name that this thread runs none of the job's code."""
    with contextlib.suppress(OSError), open("/proc/thread-self/comm", "w") as name:
        name.write("trainsitter")


class Journal:
    def __init__(self) -> None:
        self.chores: list[Callable[[], None]] = []  # Done at each round of the thread.
        self.last_words: list[Callable[[], None]] = []
        self.begin_anew()
        os.register_at_fork(after_in_child=self.begin_anew)

    def begin_anew(self) -> None:
        self.is_open = False
        self.rank, self.ranks = 0, 1
        self.orders: dict[str, Any] = {}
        self.is_hurried = False
        self.facts: collections.deque[dict[str, Any]] = collections.deque(maxlen=10_000)
        self.values: collections.deque[tuple[float, str, Any, dict[str, float]]] = collections.deque(maxlen=10_000)
        self.allowance = float(BURST_BYTES)
        self.allowed_at = time.monotonic()
        self.was_finite = True
        self.writing = _thread.allocate_lock()
        self.asleep = _thread.allocate_lock()

    def open(self) -> None:
        """Call it again when the rank may have changed."""
        self.rank, self.ranks = find_rank()
        if self.is_open:
            return
        self.is_open = True
        self.file = os.path.join(HOOK, "facts", f"{ATTEMPT}-{os.uname().nodename}-{os.getpid()}.jsonl")
        # Some jobs join every thread that `threading` knows of.
        _thread.start_new_thread(self.work, ())
        atexit.register(self.close, os.getpid())
        # The children of multiprocessing leave without running atexit.
        if (util := sys.modules.get("multiprocessing.util")) is not None:
            util.Finalize(None, self.close, (os.getpid(),), exitpriority=0)

    def tell(self, fact: str, **fields: object) -> None:
        if not self.is_open:
            self.open()
        self.facts.append({"fact": fact, "time": time.monotonic(), **fields})
        self.wake()

    def wake(self) -> None:
        with contextlib.suppress(RuntimeError):
            self.asleep.release()

    def log(self, source: str, step: int | None, values: dict[str, float]) -> None:
        if not self.is_open:
            self.open()
        if values and self.rank == 0:
            self.values.append((time.monotonic(), source, step, values))

    def work(self) -> None:
        name_own_thread()
        while True:
            orders = read_json(os.path.join(HOOK, "orders.json"))
            self.orders = orders if str(orders.get("attempt")) == ATTEMPT else {}
            self.attend(self.chores)
            self.asleep.acquire(timeout=0.05 if self.is_hurried else 0.25 if self.rank < 16 else 0.9)

    def attend(self, chores: list[Callable[[], None]]) -> None:
        if not self.writing.acquire(timeout=2):
            return
        for chore in [*chores, self.write]:
            with contextlib.suppress(Exception):
                chore()
        self.writing.release()

    def take_values(self) -> list[dict[str, Any]]:
        """Scalars that were logged one by one for a step make one record."""
        records: list[dict[str, Any]] = []
        for _ in range(len(self.values)):
            when, source, step, values = self.values.popleft()
            last = records[-1] if records else None
            if last and (last["source"], last["step"]) == (source, step) and last["values"].keys().isdisjoint(values):
                last["values"].update(values)
            else:
                records.append({"fact": "values", "time": when, "source": source, "step": step, "values": values})
        now = time.monotonic()
        self.allowance = min(self.allowance + BYTES_PER_SECOND * (now - self.allowed_at), BURST_BYTES)
        self.allowed_at = now
        kept = []
        for record in records:
            was_finite, self.was_finite = self.was_finite, all(map(math.isfinite, record["values"].values()))
            if self.allowance > (0 if self.was_finite or not was_finite else -BURST_BYTES):
                self.allowance -= 80 + 40 * len(record["values"])
                # JSON has no NaN.
                kept.append({**record, "values": {name: repr(value) for name, value in record["values"].items()}})
        return kept

    def write(self) -> None:
        facts = self.take_values() + [self.facts.popleft() for _ in range(len(self.facts))]
        if not facts:
            return
        facts.sort(key=lambda fact: fact["time"])
        lines = [json.dumps({**fact, "rank": self.rank}, separators=(",", ":")) + "\n" for fact in facts]
        with open(self.file, "a") as file:
            file.write("".join(lines))

    def close(self, pid: int) -> None:
        if pid == os.getpid():
            self.attend([*self.last_words, self.tell_exception])

    def tell_exception(self) -> None:
        error = getattr(sys, "last_value", None)
        if isinstance(error, Exception):
            import traceback

            self.tell(
                "exception", text="".join(traceback.format_exception(type(error), error, error.__traceback__))[-8000:]
            )


journal = Journal()
