"""A job may run several training loops, and a checkpoint must go back to the one that wrote it."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
import zlib
from typing import Any

from .files import ATTEMPT, HOOK, SETTINGS, is_within, read_json, write_json
from .journal import journal

GIVEN = os.environ.get("TRAINSITTER_CHECKPOINT", "")
FOLDER = os.path.join(HOOK, "stages")
MOST_SAVES = 256


def names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def all_records() -> list[dict[str, Any]]:
    folders = [os.path.join(run, "hook", "stages") for run in SETTINGS.get("continues", [])] + [FOLDER]
    paths = [os.path.join(folder, name) for folder in folders for name in names_in(folder) if name.endswith(".json")]
    return [record for record in map(read_json, paths) if record]


@functools.lru_cache(maxsize=None)  # noqa: UP033
def stage_of_given() -> dict[str, Any] | None:
    given = os.path.realpath(GIVEN)
    writers = [record for record in all_records() if given in record["saves"]]
    return max(writers, key=lambda record: float(record["saves"][given]), default=None)


def command_key() -> str:
    words = [word for word in sys.argv if not word.startswith(("--local_rank", "--local-rank"))]
    added = json.loads(os.environ.get("TRAINSITTER_ADDED_WORDS", "[]"))
    if added and words[-len(added) :] == added:
        del words[-len(added) :]
    return format(zlib.crc32(repr([os.path.basename(words[0]), *words[1:]]).encode()), "x")


class Stage:
    """One call of a framework's training loop, numbered through all of an attempt's processes."""

    count: int | None = None

    def __init__(self, framework: str) -> None:
        if Stage.count is None:
            Stage.count = sum(name.startswith(f"done-{ATTEMPT}-") for name in names_in(FOLDER))
        self.number, Stage.count = Stage.count, Stage.count + 1
        self.framework = framework
        self.command = command_key()
        self.saves: dict[str, float] | None = None  # As recorded: when each began, by its real path.
        self.unrecorded: dict[str, float] = {}
        self.is_own = False  # The checkpoint that it is given was written by this very loop.
        journal.chores.append(self.record)

    def is_owed_checkpoint(self) -> bool:
        writer = stage_of_given()
        if writer is None:
            return self.number == 0
        if (writer["framework"], writer["number"]) != (self.framework, self.number):
            return False
        # A wrapper may put the time into the arguments, and loops that run side by side differ in nothing else.
        rivals = {
            record["command"]
            for record in all_records()
            if (record["number"], record["attempt"]) == (self.number, writer["attempt"])
        }
        self.is_own = writer["command"] == self.command or len(rivals) == 1
        return self.is_own

    def precedes_given(self) -> bool:
        writer = stage_of_given()
        return writer is not None and self.number < writer["number"]

    def checkpoint_in_place_of(self, own_choice: str | None) -> str | None:
        if not GIVEN or not SETTINGS.get("hands_over") or not os.path.exists(GIVEN) or not self.is_owed_checkpoint():
            return None
        if own_choice and os.path.exists(own_choice):
            # A launcher may have started the job again by itself, after later saves.
            real = os.path.realpath(own_choice)
            is_later = any(
                record["attempt"] == self.attempt_key() and real in record["saves"] for record in all_records()
            )
            if is_later or is_within(real, os.path.realpath(GIVEN)):
                return None
        return GIVEN

    @staticmethod
    def attempt_key() -> str:
        return f"{os.path.basename(os.path.dirname(HOOK))}/{ATTEMPT}"

    def note_save(self, path: str, when: float) -> None:
        self.unrecorded[path] = when

    def record(self) -> None:
        path = os.path.join(FOLDER, f"{ATTEMPT}-{self.number}-{self.command}.json")
        if journal.rank != 0 or not (self.unrecorded or self.saves is None):
            return
        self.saves = self.saves or {}
        while self.unrecorded:
            saved, when = self.unrecorded.popitem()
            self.saves[os.path.realpath(saved)] = when
        self.saves = dict(sorted(self.saves.items(), key=lambda item: item[1])[-MOST_SAVES:])
        about = {"framework": self.framework, "number": self.number, "command": self.command}
        write_json(path, {**about, "attempt": self.attempt_key(), "saves": self.saves})

    def end(self, has_succeeded: bool) -> None:
        journal.chores.remove(self.record)
        journal.attend([self.record] if journal.is_open else [])
        if has_succeeded and journal.rank == 0:
            with contextlib.suppress(OSError):
                open(os.path.join(FOLDER, f"done-{ATTEMPT}-{self.number}-{self.command}"), "w").close()
