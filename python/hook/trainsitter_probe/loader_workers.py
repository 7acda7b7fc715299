"""Keeps a loader's forked workers alive while their trainer saves before a SIGTERM.

A scheduler signals them too, and PyTorch ends the loop as soon as one has died.
"""

from __future__ import annotations

import _thread
import contextlib
import os
import signal
import time
from types import FrameType
from typing import Any

from . import sigterm
from .files import SETTINGS
from .journal import name_own_thread
from .patching import Adapter
from .sigterm import DEFERRING, OPEN, SIGNALLED, WAIT_FOR_ORDER_SECONDS, shared_state

# PyTorch's own handler ends a worker at its parent's signal, even one that is stuck with the GIL. It moves to this
# signal, which other children ignore, and the trainer sends that too.
DISMISSAL = signal.SIGURG


class WorkerSigterm:
    """A handler, since an ignored signal stays ignored in the programs that a worker starts."""

    def __init__(self) -> None:
        self.reading, self.writing = os.pipe()
        os.set_blocking(self.writing, False)
        # A thread hears of the signal even while the main one waits in native code.
        _thread.start_new_thread(self.end_with_trainer, ())
        signal.set_wakeup_fd(self.writing, warn_on_full_buffer=False)

    def __call__(self, number: int, _frame: FrameType | None) -> None:
        # An event loop may have taken the wake-up descriptor since.
        if sigterm.installed(number) is self:
            os.write(self.writing, bytes([number]))

    def end_with_trainer(self) -> None:
        name_own_thread()
        while signal.SIGTERM not in os.read(self.reading, 4096) or sigterm.installed(signal.SIGTERM) is not self:
            pass
        began, was_for_all = time.monotonic(), False
        patience = {OPEN: 0, DEFERRING: WAIT_FOR_ORDER_SECONDS, SIGNALLED: SETTINGS["grace"]}
        while time.monotonic() - began < patience[state := shared_state.of_parent()]:
            was_for_all |= state == SIGNALLED
            time.sleep(0.05)
        # The trainer would take any other status for a crash.
        if was_for_all:
            os._exit(0)
        sigterm.die_of_sigterm()


def defer_sigterm(_kept: None, _has_succeeded: bool) -> None:
    """In a worker, once PyTorch has set its own handlers."""
    if shared_state.pid != os.getppid():
        return
    import ctypes

    libc, action = ctypes.CDLL(None), ctypes.create_string_buffer(512)
    if libc.sigaction(signal.SIGTERM, None, action) == 0 and libc.sigaction(DISMISSAL, action, None) == 0:
        sigterm.install(signal.SIGTERM, WorkerSigterm())
        signal.siginterrupt(signal.SIGTERM, False)


def before_terminate(child: Any) -> None:
    if shared_state.pid == os.getpid() and child.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(child.pid, DISMISSAL)


def attach(torch: Any, adapter: Adapter) -> None:
    from multiprocessing import popen_fork

    adapter.wrap(popen_fork.Popen, "terminate", before_terminate)
    adapter.wrap(torch.utils.data._utils.signal_handling, "_set_worker_signal_handlers", after=defer_sigterm)


def give_way_in_fork() -> None:
    if isinstance(sigterm.installed(signal.SIGTERM), WorkerSigterm):
        signal.set_wakeup_fd(-1)
        sigterm.install(signal.SIGTERM, signal.SIG_DFL)


os.register_at_fork(after_in_child=give_way_in_fork)
