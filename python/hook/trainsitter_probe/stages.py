"""A job may run several training loops, and a checkpoint must go back to the one that wrote it."""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
import zlib
from collections.abc import Mapping
from typing import Any

from .files import ATTEMPT, HOOK, SETTINGS, is_within, read_json, write_json
from .journal import journal

GIVEN = os.environ.get("TRAINSITTER_CHECKPOINT", "")
ADDED_WORDS = json.loads(os.environ.get("TRAINSITTER_ADDED_WORDS", "[]"))
FOLDER = os.path.join(HOOK, "stages")
THIS_ATTEMPT = f"{os.path.basename(os.path.dirname(HOOK))}/{ATTEMPT}"
# Where the given checkpoint waits while an earlier loop runs again in its folder.
PARKED = os.path.join(os.path.dirname(HOOK), ".set-aside", f"{os.path.basename(GIVEN)}.attempt-{ATTEMPT}")
MOST_SAVES = 256
# What may differ from one start of the same loop to the next: dates, times and job numbers, and ids in hexadecimal.
VOLATILE_TEXT = (
    r"(\d{4}\D?\d\d\D?\d\d|[A-Z][a-z]{2}\d\d_)[-\d_:./T]*|\d\d[-:]\d\d[-:]\d\d|(?<![.\da-f])(?=[a-f]*\d)[\da-f]{8,}"
)
VOLATILE_SETTING = "seed|id$|time|port|rank|worker|epochs|max_steps|date|gpu|device|node"


def names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def all_records() -> list[dict[str, Any]]:
    folders = [os.path.join(run, "hook", "stages") for run in SETTINGS.get("continues", [])] + [FOLDER]
    paths = [os.path.join(folder, name) for folder in folders for name in names_in(folder) if name.endswith(".json")]
    return [record for record in map(read_json, paths) if record]


def writer_of(checkpoint: str, before_this_attempt: bool = False) -> dict[str, Any] | None:
    real = os.path.realpath(checkpoint)
    writers = [record for record in all_records() if real in record["saves"]]
    writers = [record for record in writers if not before_this_attempt or record["attempt"] != THIS_ATTEMPT]
    return max(writers, key=lambda record: float(record["saves"][real]), default=None)


def digest(parts: object) -> str:
    return format(zlib.crc32(repr(parts).encode()), "x")


def own_words() -> list[str]:
    words = [word for word in sys.argv[1:] if not word.startswith(("--local_rank", "--local-rank"))]
    return words[: -len(ADDED_WORDS)] if ADDED_WORDS and words[-len(ADDED_WORDS) :] == ADDED_WORDS else words


class Stage:
    """One call of a framework's training loop. It is known by its arguments, its folder and its turn among its like."""

    turns: dict[str, int] = {}  # noqa: RUF012

    def __init__(self, framework: str, folders: list[Any], settings: Mapping[Any, Any]) -> None:
        words = [framework, os.path.basename(sys.argv[0]), *own_words(), *map(str, folders)]
        place = digest([re.sub(VOLATILE_TEXT, "#", word) for word in words])
        if place not in Stage.turns:
            Stage.turns[place] = sum(name.startswith(f"done-{ATTEMPT}-{place}-") for name in names_in(FOLDER))
        self.name = f"{place}-{Stage.turns[place]}"
        Stage.turns[place] += 1
        self.settings = {
            str(name): repr(value)
            for name, value in settings.items()
            if isinstance(value, (int, float)) and not re.search(VOLATILE_SETTING, str(name))
        }
        self.saves: dict[str, float] = {}  # When each began, by its real path.
        self.unrecorded: dict[str, float] = {}
        self.given = PARKED if os.path.isdir(PARKED) else GIVEN
        self.writer = writer_of(GIVEN, self.given == PARKED) if GIVEN and SETTINGS.get("hands_over") else None
        self.is_first = len(Stage.turns) == 1 and Stage.turns[place] == 1
        self.is_first &= not any(name.startswith(f"done-{ATTEMPT}-") for name in names_in(FOLDER))
        journal.chores.append(self.record)

    def changed_setting(self) -> str | None:
        """A search may have drawn other values this time. --retry-args change them on purpose."""
        before = {} if self.writer is None or ADDED_WORDS else self.writer["settings"]
        return next((name for name, value in self.settings.items() if before.get(name, value) != value), None)

    def is_of_another_loop(self) -> bool:
        return self.writer is not None and self.writer["name"] != self.name

    def checkpoint_in_place_of(self, own_choice: str | None) -> str | None:
        if not GIVEN or not SETTINGS.get("hands_over") or not os.path.exists(self.given):
            return None
        if self.is_of_another_loop() or (self.writer is None and not self.is_first):
            if self.is_first:
                journal.tell("remark", text=f"this loop starts anew, since {GIVEN} was saved by another")
            return None
        if changed := self.changed_setting():
            journal.tell("remark", text=f"this loop starts anew, since {GIVEN} was saved with another {changed}")
            return None
        if own_choice and os.path.exists(own_choice):
            # A launcher may have started the job again by itself, after later saves.
            is_later = (writer_of(own_choice) or {}).get("attempt") == THIS_ATTEMPT
            if is_later or is_within(os.path.realpath(own_choice), os.path.realpath(GIVEN)):
                return None
        return self.given

    def park_given_from(self, folder: str) -> None:
        """This loop would overwrite a later one's checkpoint, or rotate it out."""
        is_later = self.writer is not None and self.writer["attempt"] != THIS_ATTEMPT and ATTEMPT != "1"
        is_here = os.path.realpath(os.path.dirname(GIVEN)) == os.path.realpath(folder)
        if is_later and is_here and self.is_of_another_loop() and journal.rank == 0 and self.given == GIVEN:
            with contextlib.suppress(OSError):
                os.makedirs(os.path.dirname(PARKED), exist_ok=True)
                os.rename(GIVEN, PARKED)

    def note_save(self, path: str, when: float) -> None:
        self.unrecorded[path] = when

    def record(self) -> None:
        if journal.rank != 0 or not self.unrecorded:
            return
        while self.unrecorded:
            saved, when = self.unrecorded.popitem()
            self.saves[os.path.realpath(saved)] = when
        self.saves = dict(sorted(self.saves.items(), key=lambda item: item[1])[-MOST_SAVES:])
        record = {"name": self.name, "settings": self.settings, "attempt": THIS_ATTEMPT, "saves": self.saves}
        write_json(os.path.join(FOLDER, f"{ATTEMPT}-{self.name}.json"), record)

    def end(self, has_succeeded: bool) -> None:
        journal.chores.remove(self.record)
        if journal.is_open:
            journal.attend([self.record])
        if has_succeeded and journal.rank == 0:
            with contextlib.suppress(OSError):
                open(os.path.join(FOLDER, f"done-{ATTEMPT}-{self.name}"), "w").close()
