"""Puts our code around a library's function, so that the job cannot tell."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from .journal import journal

Function = TypeVar("Function", bound=Callable[..., Any])


def never() -> bool:
    return False


class Compiler:
    """torch.compile would trace our code as the job's, and compile again whenever a count of ours changes."""

    is_tracing: Callable[[], bool] = staticmethod(never)

    @staticmethod
    def skip(function: Function) -> Function:
        frames = getattr(getattr(sys.modules.get("torch._C"), "_dynamo", None), "eval_frame", None)
        if frames is not None and hasattr(frames, "set_code_exec_strategy"):
            skip = frames._FrameAction.SKIP
            frames.set_code_exec_strategy(
                function.__code__, frames._FrameExecStrategy(skip, frames._FrameAction.DEFAULT)
            )
        elif frames is not None:
            frames.skip_code(function.__code__)
        return function

    @staticmethod
    def skip_with_callees(function: Function) -> Function:
        frames = getattr(getattr(sys.modules.get("torch._C"), "_dynamo", None), "eval_frame", None)
        if frames is None or not hasattr(frames, "set_code_exec_strategy"):
            return Compiler.skip(function)
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
        return function


class Adapter:
    """Our patches to one library. At the first surprise they all step aside."""

    def __init__(self, library: str) -> None:
        self.library = library
        self.is_active = True

    def step_aside(self, error: Exception) -> None:
        if self.is_active:
            self.is_active = False
            journal.tell("aside", library=self.library, why=f"{type(error).__name__}: {error}"[:200])

    def attempt(self, ours: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        try:
            return ours(*arguments, **options) if self.is_active else None
        except Exception as error:
            self.step_aside(error)
            return None

    def wrap(
        self,
        owner: Any,
        name: str,
        before: Callable[..., Any] | None = None,
        after: Callable[[Any, bool], None] | None = None,
        events: set[str] | None = None,
    ) -> Any:
        """`before` gets the call's arguments. `after` gets what that returned, and whether the call succeeded.

        With `events`, only calls whose second argument is one of those are heeded.
        """
        original = getattr(owner, name)
        attempt = Compiler.skip_with_callees(Adapter.attempt)

        @functools.wraps(original)
        @Compiler.skip
        def wrapper(*arguments: Any, **options: Any) -> Any:
            if events is None and Compiler.is_tracing():
                return original(*arguments, **options)
            is_heeded = events is None or (len(arguments) > 1 and arguments[1] in events)
            kept = attempt(self, before, *arguments, **options) if is_heeded and before else None
            has_succeeded = False
            try:
                result = original(*arguments, **options)
                has_succeeded = True
                return result
            except BaseException as error:
                leave_out_our_frame(error)
                raise
            finally:
                if is_heeded and after:
                    attempt(self, after, kept, has_succeeded)

        setattr(owner, name, wrapper)
        return wrapper


def leave_out_our_frame(error: BaseException) -> None:
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
