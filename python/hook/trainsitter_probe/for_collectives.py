"""torch.distributed and torchrun. The rest of the code is loaded only by a job that makes a group of ranks."""

from __future__ import annotations

import signal
import sys
from typing import Any

from .journal import journal
from .patching import Adapter


def attach(distributed: Any, adapter: Adapter) -> None:
    c10d = getattr(distributed, "distributed_c10d", None)
    dumper: Any = None

    def before_group(*_arguments: Any, **_options: Any) -> None:
        from . import flight_recorder

        flight_recorder.turn_on()

    def after_default_group(group: Any, _has_succeeded: bool) -> None:
        nonlocal dumper
        if group is None or group.size() < 2:
            return
        if dumper is None:
            from .flight_dumps import Dumper

            dumper = Dumper(c10d)
            journal.chores.append(lambda: adapter.attempt(dumper.attend))
            journal.last_words.append(dumper.leave)
        dumper.join(group)
        journal.open()

    def before_logging(function: str, /, *_arguments: Any, **_options: Any) -> None:
        if dumper is not None:
            dumper.after_error(function)

    # These return at once, so no frame of ours is in the stack while the ranks wait for one another.
    if hasattr(c10d, "_process_group_name"):
        adapter.wrap(c10d, "_process_group_name", before_group)
        adapter.wrap(c10d, "_update_default_pg", lambda pg: pg, after_default_group)
    if hasattr(logger := sys.modules.get("torch.distributed.c10d_logger"), "_get_msg_dict"):
        adapter.wrap(logger, "_get_msg_dict", before_logging)


def attach_launcher(api: Any, adapter: Adapter) -> None:
    """Gloo aborts a rank that is sent more than it expects, and only the others can tell whose size was wrong."""

    def before_ending_ranks(context: Any, *_arguments: Any, **_options: Any) -> None:
        ranks = [handler.proc for handler in getattr(context, "subprocess_handlers", {}).values()]
        if any(rank.returncode == -signal.SIGABRT for rank in ranks):
            from .flight_dumps import wait_for_dumps

            wait_for_dumps(ranks)

    adapter.wrap(api.PContext, "close", before_ending_ranks)
