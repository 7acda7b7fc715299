"""What the adapters of training frameworks share."""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import time
from collections.abc import Callable
from typing import Any

from . import saves
from .files import ATTEMPT, SETTINGS
from .journal import journal
from .on_demand import SavesOnDemand
from .patching import Adapter, leave_out_our_frame
from .progress import progress
from .sigterm import shared_state
from .stages import Stage


class Loop:
    """One call of a framework's `train` or `fit`."""

    def __init__(self, framework: str, trainer: Any, stage: Stage) -> None:
        self.framework = framework
        self.trainer = trainer
        self.stage = stage
        self.demand: SavesOnDemand | None = None
        self.is_serving_order = False
        shared_state.prepare()

    def begin(self, step: int, total: int | None, folder: str | None, has_own_handler: bool) -> None:
        """Without a local `folder` it cannot be asked to save."""
        # Only a restart that has lost the thread of its own loop is stopped for it.
        is_meant_to_begin = self.stage.is_of_another_loop() or (ATTEMPT == "1" and bool(self.stage.changed_setting()))
        saves.guard.has_restored |= step > 0 or is_meant_to_begin
        if self.demand is not None:
            self.demand.close()
        progress.begin_loop(
            self.framework,
            step,
            total,
            folder=folder,
            own_handler=has_own_handler,
            handles_warning=any(callable(signal.getsignal(number)) for number in (signal.SIGUSR1, signal.SIGUSR2)),
            is_handed=bool(SETTINGS.get("hands_over")),
            is_resuming=step > 0 or self.stage.writer is not None,
        )
        self.demand = SavesOnDemand(has_own_handler) if folder else None

    def begin_save(self, target: Any, is_resumable: bool = True) -> saves.Save | None:
        is_handed = is_resumable and bool(SETTINGS.get("hands_over"))
        is_timed = self.is_serving_order and self.demand is not None and self.demand.is_timed
        save = saves.begin(target, is_handed=is_handed, is_all=True, is_timed=is_timed)
        if save is not None:
            self.stage.note_save(save.path, time.time())
        return save

    def serve_order(
        self, path: str, save: Callable[[], None], clean_up: Callable[[], None], is_told_to_stop: Callable[[], bool]
    ) -> None:
        """A save that the job has not asked for must not fail it, nor leave a piece on its disk."""
        assert self.demand is not None
        is_new = not os.path.exists(path)
        self.is_serving_order = True
        try:
            save()
        except Exception as error:
            if is_new and journal.rank == 0:
                with contextlib.suppress(OSError):
                    clean_up()
            self.demand.note_failed(error)
            return
        finally:
            self.is_serving_order = False
        self.demand.note_saved(path, is_told_to_stop)

    def end(self, has_succeeded: bool) -> None:
        progress.end_loop(has_succeeded)
        self.stage.end(has_succeeded)
        if self.demand is not None:
            self.demand.close()


def wrap_loop(
    adapter: Adapter, owner: Any, name: str, begin: Callable[[Any], None], end: Callable[[Any, bool], None]
) -> None:
    """`begin` gets the call's bound arguments, and may change them."""
    import inspect

    original = getattr(owner, name)
    signature = inspect.signature(original)

    @functools.wraps(original)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        try:
            call = signature.bind(*arguments, **options)
        except TypeError:
            call = None
        if call is not None:
            adapter.attempt(begin, call.arguments)
            arguments, options = call.args, call.kwargs
        has_succeeded = False
        try:
            result = original(*arguments, **options)
            has_succeeded = True
            return result
        except BaseException as error:
            leave_out_our_frame(error)
            raise
        finally:
            try:
                end(arguments[0], has_succeeded)
            except Exception as error:
                adapter.step_aside(error)

    setattr(owner, name, wrapper)
