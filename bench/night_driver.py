"""Takes one job through faults and pauses, and measures from its journal what each has cost."""

import contextlib
import itertools
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import psutil

from bench.measure import ROOT
from bench.night_journal import ORDER, PACE, Entry, Journal, append, now, put
from bench.recovery import works_in

STEP_SECONDS = 0.5
# An order names a step this far ahead, so that both ranks have read it by then.
LEAD_STEPS = 2
PATIENCE_SECONDS = 180
T = TypeVar("T")


@dataclass(frozen=True)
class Fault:
    name: str
    seconds_after_save: float
    limit_seconds: float = 120


@dataclass(frozen=True)
class Pause:
    name: str
    seconds: float


Event = Fault | Pause


@dataclass
class Recovery:
    """The seconds that a fault has cost, in parts."""

    seconds_after_save: float
    parts: dict[str, float]
    start: tuple[float, float]

    @property
    def seconds(self) -> float:
        return sum(self.parts.values())


@dataclass
class Outcome:
    recoveries: dict[str, Recovery] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    pauses: list[float] = field(default_factory=list)
    false_stops: int = 0
    has_right_weights: bool = False
    starts: list[tuple[float, float]] = field(default_factory=list)


class Stuck(Exception):
    """The job has ended, or has not done in time what was awaited."""


def is_gone(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return not process.is_running() or bool(process.status() == psutil.STATUS_ZOMBIE)
    return True


class Job:
    """One command in a folder of its own, over all of its restarts."""

    def __init__(self, folder: Path, command: Sequence[str], variables: dict[str, str]) -> None:
        folder.mkdir()
        self.folder, self.command = folder.resolve(), command
        self.variables = os.environ | {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1", "PYTHONPATH": str(ROOT)}
        self.variables |= variables
        self.journal = Journal(folder)
        put(folder / ORDER, "none 0 0")
        put(folder / PACE, str(STEP_SECONDS))
        self.process = self.launch()

    def launch(self) -> subprocess.Popen[bytes]:
        with (self.folder / "output").open("ab") as output:
            return subprocess.Popen(
                self.command,
                cwd=self.folder,
                env=self.variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def close(self) -> None:
        """Ranks have sessions of their own and may outlive their launcher, so they are known by their folder."""
        self.process.kill()
        self.process.wait()
        while left := [each for each in psutil.process_iter() if works_in(each, self.folder)]:
            for process in left:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            time.sleep(0.1)

    def wait(self, look: Callable[[], Sequence[T]], seconds: float = PATIENCE_SECONDS) -> T:
        deadline = now() + seconds
        while not (found := look()):
            # A second look, since the first may have come just before the exit.
            if self.process.poll() is not None and not look() and self.process.poll() is not None:
                raise Stuck(f"gave up with status {self.process.returncode}")
            if now() > deadline:
                raise Stuck(f"not recovered in {seconds:.0f} s")
            time.sleep(0.05)
        return found[0]

    def next(self, kind: str, moment: float, seconds: float = PATIENCE_SECONDS) -> Entry:
        return self.wait(lambda: self.journal.since(moment, kind, rank=None), seconds)

    def steps(self, moment: float = 0) -> list[Entry]:
        return self.journal.since(moment, "step")

    def order(self, name: str, seconds: float = 0) -> Entry:
        put(self.folder / ORDER, f"{name} {self.steps()[-1].step + LEAD_STEPS} {seconds}")
        return self.next(name, 0)

    def finish(self) -> dict[int, str]:
        """Runs the remaining steps without their sleep, and returns the weights after each step."""
        put(self.folder / PACE, "0")
        try:
            status = self.process.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            raise Stuck("did not end") from None
        if status:
            raise Stuck(f"ended with status {status}")
        return {each.step: each.weights for each in self.steps()}

    def pause(self, pause: Pause) -> float:
        began = self.order(pause.name, pause.seconds)
        return self.next("step", began.time + 1, pause.seconds + PATIENCE_SECONDS).time - began.time

    def strike(self, fault: Fault, ranks: Sequence[psutil.Process]) -> Entry:
        is_from_outside = fault.name in ("killed-rank", "dead-worker", "preemption")
        lead = 0 if is_from_outside else LEAD_STEPS * STEP_SECONDS
        time.sleep(max(0, fault.seconds_after_save - lead))
        if not is_from_outside:
            return self.order(fault.name)
        struck = Entry(fault.name, now())
        append(self.folder, struck)
        if fault.name == "killed-rank":
            ranks[1].kill()
        elif fault.name == "dead-worker":
            # A younger child would be an evaluation's.
            min(ranks[1].children(), key=psutil.Process.create_time).kill()
        else:
            self.process.terminate()
        return struck

    def meet(self, fault: Fault, right_weights: dict[int, str]) -> Recovery:
        self.next("save", now())
        ranks = [psutil.Process(self.journal.since(0, "start", rank)[-1].pid) for rank in (0, 1)]
        launcher = ranks[0].parent()
        struck = self.strike(fault, ranks).time
        last = [each for each in self.steps() if each.time <= struck][-1]
        ended: dict[psutil.Process, float] = {}
        is_launch_due = fault.name == "preemption"

        def regained() -> list[Entry]:
            nonlocal is_launch_due
            ended.update({each: now() for each in (*ranks, launcher) if each not in ended and is_gone(each)})
            if is_launch_due and self.process.poll() is not None:
                self.process, is_launch_due = self.launch(), False
            starts = self.journal.since(struck, "start")
            steps = self.steps(starts[0].time) if starts else []
            return [each for each in steps if each.step > last.step and each.weights == right_weights[each.step]]

        back = self.wait(regained, fault.limit_seconds)
        victim = {"killed-rank": ranks[1], "torn-save": ranks[0]}.get(fault.name)
        noticed = min(ended.get(each, back.time) for each in ranks if each != victim)
        return self.account(struck, last, noticed, list(ended.values()), back)

    def account(self, struck: float, last: Entry, noticed: float, ends: list[float], back: Entry) -> Recovery:
        """The parts add up to how much later step `back` has come than it would have without the fault."""
        before = [each for each in self.steps() if each.time <= struck]
        pace = statistics.median(later.time - earlier.time for earlier, later in itertools.pairwise(before))
        start = self.journal.since(struck, "start")[0]
        born = start.launcher_born if start.launcher_born > struck else start.born
        first = self.steps(start.time)[0]
        # Steps that were taken after the fault and kept, as before a save on SIGTERM, are no loss.
        due = last.time + (back.step - last.step - 1) * pace
        stopped = min(max(ends), born)
        noticed = min(noticed, stopped)
        parts = {
            "detection": noticed - max(struck, due),
            "stopping": stopped - noticed,
            "choosing": born - stopped,
            "start": first.time - pace - born,
            "repeated": back.time - first.time + max(0, struck - due),
        }
        saved = [each.time for each in self.journal.since(0, "save") if each.time <= struck][-1]
        return Recovery(struck - saved, parts, (born, first.time))


def endure(job: Job, events: list[Event], right_weights: dict[int, str], outcome: Outcome) -> None:
    """Takes events off the list until it is empty, or the job has failed one."""
    name, explained_starts, counted_until = "start", 1, float("inf")
    try:
        began = now()
        outcome.starts.append((began, job.next("step", 0).time))
        while events:
            event = events.pop(0)
            name = event.name
            if isinstance(event, Pause):
                outcome.pauses.append(job.pause(event))
            else:
                outcome.recoveries[name] = job.meet(event, right_weights)
                outcome.starts.append(outcome.recoveries[name].start)
                explained_starts += 1
        name = "end"
        outcome.has_right_weights = job.finish() == right_weights
    except (Stuck, psutil.Error) as error:
        steps = job.steps()
        is_astray = bool(steps) and steps[-1].weights != right_weights[steps[-1].step]
        outcome.failures[name] = f"{error}{', with wrong weights' if is_astray else ''}"
        struck = job.journal.since(0, name, rank=None)
        if name not in ("start", "end") and isinstance(event, Fault) and struck:
            counted_until = struck[0].time
        elif job.process.poll() is not None:
            outcome.false_stops += 1
    starts = [each for each in job.journal.since(0, "start") if each.time < counted_until]
    outcome.false_stops += max(0, len(starts) - explained_starts)
