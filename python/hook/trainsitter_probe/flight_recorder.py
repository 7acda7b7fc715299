"""Reads PyTorch's flight recorder, which notes this process's latest collectives."""

from __future__ import annotations

import io
import os
import pickle
import re
import sys
from typing import Any

SIZE_VARIABLES = "TORCH_FR_BUFFER_SIZE", "TORCH_NCCL_TRACE_BUFFER_SIZE"
PATH_VARIABLES = "TORCH_FR_DUMP_TEMP_FILE", "TORCH_NCCL_DEBUG_INFO_TEMP_FILE"
# The job stands still while its buffer is read.
LARGEST_BUFFER = 20_000
FINISHED_KEPT = 64
OPEN_KEPT = 256


def torch_version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", str(sys.modules["torch"].__version__))[:2]))


def first_set(variables: tuple[str, str]) -> str:
    return os.environ.get(variables[0]) or os.environ.get(variables[1]) or ""


def turn_on() -> None:
    """PyTorch reads the size when it makes its first group. From 2.11 on, this one is its default."""
    if (2, 5) <= torch_version() < (2, 11) and not first_set(SIZE_VARIABLES):
        os.environ[SIZE_VARIABLES[torch_version() < (2, 8)]] = "2000"


def is_over(entry: dict[str, Any]) -> bool:
    """Gloo does not keep the state up to date."""
    return bool(entry["retired"] if entry["profiling_name"].startswith("gloo") else entry["state"] == "completed")


class Recorder:
    """No stacks are asked for: naming their frames is slow, and can deadlock."""

    def __init__(self, c10d: Any) -> None:
        torch = sys.modules["torch"]
        self.c10d = c10d
        # On ROCm a dump also questions the communicators, which prints and may hang.
        names = ["_dump_fr_trace"] + ([] if torch.version.hip else ["_dump_nccl_trace"])
        size = first_set(SIZE_VARIABLES) or "2000"
        # Before 2.5 there is no status by which to tell that a dump is safe.
        is_usable = torch_version() >= (2, 5) and size.isdigit() and 0 < int(size) <= LARGEST_BUFFER
        native = torch._C._distributed_c10d
        self.dumpers = [getattr(native, name) for name in names if is_usable and hasattr(native, name)]

    def status(self) -> tuple[list[int], list[int]]:
        """Return each group's last call to be made, and to have ended. Unlike `calls`, it leaves the GPU alone."""
        dumps = [pickle.loads(dump(False, False, False)) for dump in self.dumpers]
        groups = [group for dump in dumps for group in dump["pg_status"].values()]
        return [one["last_enqueued_collective"] for one in groups], [one["last_completed_collective"] for one in groups]

    def calls(self, since_ns: int) -> list[dict[str, Any]]:
        """The first that have not ended, and the last that have."""
        entries = [entry for dump in self.dumpers for entry in pickle.loads(dump(True, False, False))["entries"]]
        entries = sorted((e for e in entries if e["time_created_ns"] >= since_ns), key=lambda e: e["time_created_ns"])
        finished = [entry for entry in entries if is_over(entry)]
        kept = [entry for entry in entries if not is_over(entry)][:OPEN_KEPT] + finished[-FINISHED_KEPT:]
        # A group that is seldom used must still show how far this rank has come in it.
        kept += {(entry["pg_id"], entry["profiling_name"][:4], entry["is_p2p"]): entry for entry in finished}.values()
        places = set(map(id, kept))
        return [entry for entry in entries if id(entry) in places]

    def groups(self, calls: list[dict[str, Any]]) -> dict[str, dict[str, str]]:
        """Gloo's recorder lists no members, so they are taken from Python."""
        world = self.c10d._world
        members = {name: world.pg_group_ranks.get(group, {}) for group, name in list(world.pg_names.items())}
        return {
            name: {"name": name, "desc": description, "ranks": str(sorted(members[name], key=members[name].get))}
            for name, description in {tuple(call["process_group"]) for call in calls}
            if name in members
        }


def pickled(dump: dict[str, Any]) -> bytes:
    """With each value spelt out, since the supervisor's reader follows no reference to a list."""
    content = io.BytesIO()
    pickler = pickle.Pickler(content, 2)
    pickler.fast = True
    pickler.dump(dump)
    return content.getvalue()
