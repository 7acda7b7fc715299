"""Saves that the supervisor orders.

All ranks must save at one step, and we call no collective. So each promises a step that it will not pass undecided.
The decision is a link that only one party can make: the supervisor names the highest promise, or a rank that has
waited too long says "no".
"""

from __future__ import annotations

import contextlib
import math
import os
import time
from collections.abc import Callable

from .files import HOOK
from .journal import journal
from .progress import progress
from .sigterm import DeferredSigterm

PATIENCE_SECONDS = 4
LONGEST_HOLD_SECONDS = 20


class SavesOnDemand:
    def __init__(self, has_own_handler: bool) -> None:
        self.order = journal.orders.get("save", 0)
        self.fence = math.inf  # The step at whose end the training thread must ask `is_due`.
        self.agreed: int | None = None
        self.promised_at: float | None = None
        self.is_pending = False
        self.is_timed = False  # Only the clock has asked for the pending save.
        self.has_saved_for_stop = False
        self.pace = time.monotonic(), progress.step
        self.steps_per_second = 0.0
        self.sigterm = DeferredSigterm(has_own_handler)
        journal.chores.append(self.attend)

    def close(self) -> None:
        journal.chores.remove(self.attend)
        journal.is_hurried = False
        if self.sigterm.received is not None and not self.has_saved_for_stop:
            journal.tell("remark", text="the training loop ended before it could save for the SIGTERM")
            journal.attend([])
        self.sigterm.give_way()

    def attend(self) -> None:
        now = time.monotonic()
        if now - self.pace[0] > 1:
            self.steps_per_second = (progress.step - self.pace[1]) / (now - self.pace[0])
            self.pace = now, progress.step
        if not self.is_pending and journal.orders.get("save", self.order) != self.order:
            self.take_order(now)
        if self.promised_at is not None:
            self.await_decision(now - self.promised_at)
        is_serving = self.is_pending and bool(journal.orders.get("holds"))
        self.sigterm.attend(is_serving)
        journal.is_hurried = self.is_pending or self.sigterm.received is not None

    def take_order(self, now: float) -> None:
        self.order, self.is_pending, self.agreed = journal.orders["save"], True, None
        self.is_timed = bool(journal.orders.get("is_timed"))
        # First, so that the training thread cannot run past the promise while it is being made.
        self.fence = 0
        if journal.ranks == 1:
            self.agreed = 0
            return
        self.promised_at = now
        self.fence = progress.step + 1 + int(self.steps_per_second)
        journal.tell("promise", order=self.order, step=self.fence)

    def await_decision(self, waited: float) -> None:
        name = f"save-{self.order}"
        link = os.path.join(HOOK, "stages", name)
        try:
            if waited > PATIENCE_SECONDS:
                with contextlib.suppress(FileExistsError):
                    os.symlink("no", link)
            # A network file system remembers that a name was missing, until its folder is listed.
            if name not in os.listdir(os.path.dirname(link)) and waited <= PATIENCE_SECONDS:
                return
            decision = os.readlink(link)
        except OSError:
            if waited < 15 * PATIENCE_SECONDS:
                return
            decision = "no"
        self.promised_at = None
        if decision.isdigit():
            self.agreed = self.fence = int(decision)
        else:
            self.answer(None)

    def is_due(self, step: int) -> bool:
        """For the training thread, at the end of each step from `fence` on."""
        while self.is_pending and self.agreed is None and step >= self.fence:
            time.sleep(0.005)
        return self.is_pending and self.agreed is not None and step >= self.agreed

    def answer(self, path: str | None) -> None:
        journal.tell("answer", order=self.order, path=path)
        self.fence, self.agreed, self.is_pending = math.inf, None, False

    def note_failed(self, error: Exception) -> None:
        journal.tell("remark", text=f"the save that was ordered has failed: {type(error).__name__}: {error}"[:300])
        self.answer(None)

    def note_saved(self, path: str, is_told_to_stop: Callable[[], bool]) -> None:
        """Any further step would be lost if the job is about to be stopped, so then it waits for that."""
        holds = journal.orders.get("holds")
        self.sigterm.is_held = self.has_saved_for_stop = bool(holds)
        self.answer(path)
        deadline = time.monotonic() + LONGEST_HOLD_SECONDS
        while holds and not self.is_pending and time.monotonic() < deadline and not is_told_to_stop():
            time.sleep(0.02)
        self.sigterm.is_held = False
