"""What the night's job and its driver tell each other, through files in the job's folder."""

import json
import time
from dataclasses import asdict, dataclass
from pathlib import Path

JOURNAL = "night.journal"
ORDER = "night.order"
PACE = "night.pace"


def now() -> float:
    """On the clock of processes' start times."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


@dataclass
class Entry:
    """A `start`, `step` or `save`, or the name of a fault or pause that has begun."""

    kind: str
    time: float
    step: int = 0
    weights: str = ""
    rank: int = 0
    pid: int = 0
    born: float = 0
    launcher_born: float = 0


def append(folder: Path, entry: Entry) -> None:
    with (folder / JOURNAL).open("a") as file:
        file.write(json.dumps(asdict(entry)) + "\n")


def put(path: Path, text: str) -> None:
    """So that a reader never sees half of it."""
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").replace(path)


class Journal:
    """Follows the entries of one folder."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL
        self.path.touch()
        self.offset = 0
        self.entries: list[Entry] = []

    def since(self, moment: float, kind: str, rank: int | None = 0) -> list[Entry]:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            *lines, _unfinished = file.read().split(b"\n")
        self.offset += sum(len(line) + 1 for line in lines)
        self.entries += [Entry(**json.loads(line)) for line in lines]
        return [each for each in self.entries if each.kind == kind and each.time > moment and rank in (None, each.rank)]
