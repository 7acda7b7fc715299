"""Keeps a SIGTERM from a training loop until it has saved."""

from __future__ import annotations

import _thread
import contextlib
import mmap
import os
import signal
import sys
import time
from types import FrameType
from typing import Any

from .files import SETTINGS
from .journal import journal

# The signal module's own functions, which show and take the hook's handlers as they are.
install: Any = signal.signal
installed: Any = signal.getsignal
WAIT_FOR_ORDER_SECONDS = 2
OPEN, DEFERRING, SIGNALLED = range(3)


class SharedState:
    """What a trainer does about SIGTERM, in memory that its forks can read."""

    def __init__(self) -> None:
        self.memory: mmap.mmap | None = None
        self.pid = 0

    def prepare(self) -> None:
        """Before any worker is forked, which Lightning does ahead of its loop."""
        if SETTINGS.get("grace") and self.pid != os.getpid():
            self.memory, self.pid = mmap.mmap(-1, 1), os.getpid()

    def set(self, state: int) -> None:
        if self.memory is not None and self.pid == os.getpid():
            self.memory[0] = state

    def of_parent(self) -> int:
        return self.memory[0] if self.memory is not None and self.pid == os.getppid() else OPEN


shared_state = SharedState()


def die_of_sigterm() -> None:
    import ctypes

    # Python lets only the main thread change a handler.
    ctypes.pythonapi.PyOS_setsig(int(signal.SIGTERM), None)
    os.kill(os.getpid(), signal.SIGTERM)


class DeferredSigterm:
    """Schedulers signal every process of a job, so the supervisor cannot keep it back alone."""

    current: DeferredSigterm | None = None

    def __init__(self, has_own_handler: bool) -> None:
        self.received: float | None = None
        self.is_told = self.is_held = self.was_deferred = self.has_handled = False
        self.is_open = True  # A signal goes straight on to `handler`.
        self.pipe: tuple[int, int] | None = None
        self.handler = installed(signal.SIGTERM)
        threading = sys.modules["threading"]
        if has_own_handler or not SETTINGS.get("grace") or _thread.get_ident() != threading.main_thread().ident:
            return
        self.is_open = False
        DeferredSigterm.current = self
        shared_state.set(DEFERRING)
        install(signal.SIGTERM, self)
        signal.siginterrupt(signal.SIGTERM, False)
        # A main thread that is stuck in native code runs no handler, and must still die of the signal.
        pipe = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        if (before := signal.set_wakeup_fd(pipe[1], warn_on_full_buffer=False)) == -1:
            self.pipe = pipe
        else:
            signal.set_wakeup_fd(before)
            os.close(pipe[0])
            os.close(pipe[1])

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if not self.is_open:
            self.received = self.received or time.monotonic()
            journal.wake()
        elif callable(self.handler):
            # Lightning's calls a collective, so each rank must run it once, however many pass the signal on.
            if not self.has_handled:
                self.has_handled = self.was_deferred
                self.handler(number, frame)
        else:
            self.pass_on()

    def attend(self, is_saving: bool) -> None:
        if self.is_open:
            return
        if installed(signal.SIGTERM) is not self:
            self.open()
            if callable(installed(signal.SIGTERM)):
                journal.tell("handler")
            return
        with contextlib.suppress(BlockingIOError):
            if self.pipe and signal.SIGTERM in os.read(self.pipe[0], 4096):
                self.received = self.received or time.monotonic()
        if self.received is None:
            return
        shared_state.set(SIGNALLED)
        waited = time.monotonic() - self.received
        expects_order = waited < WAIT_FOR_ORDER_SECONDS
        if (
            journal.orders.get("stops")
            or waited > SETTINGS["grace"]
            or not (is_saving or self.is_held or expects_order)
        ):
            journal.write()
            self.pass_on()
        elif not self.is_told:
            self.is_told = True
            journal.tell("sigterm")

    def open(self) -> None:
        self.is_open = True
        shared_state.set(OPEN)

    def pass_on(self) -> None:
        self.is_open, self.was_deferred, self.received = True, True, None
        if callable(self.handler):
            os.kill(os.getpid(), signal.SIGTERM)
        else:
            die_of_sigterm()

    def give_way(self) -> None:
        if DeferredSigterm.current is not self:
            return
        DeferredSigterm.current = None
        self.open()
        if installed(signal.SIGTERM) is self:
            install(signal.SIGTERM, self.handler)
        pipe, self.pipe = self.pipe, None
        if pipe:
            if (other := signal.set_wakeup_fd(-1)) != pipe[1]:
                signal.set_wakeup_fd(other)
            os.close(pipe[0])
            os.close(pipe[1])
        if self.received is not None:
            os.kill(os.getpid(), signal.SIGTERM)


def give_way_in_fork() -> None:
    if DeferredSigterm.current is not None:
        DeferredSigterm.current.received = None
        with contextlib.suppress(Exception):
            DeferredSigterm.current.give_way()


os.register_at_fork(after_in_child=give_way_in_fork)
