"""A night of faults and healthy pauses for a two-rank Trainer job, under trainsitter, torchrun and ft_launcher."""

import contextlib
import math
import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from bench import measure
from bench.measure import ROOT, Figure
from bench.night_driver import STEP_SECONDS, Event, Fault, Job, Outcome, Pause, Recovery, endure
from bench.recovery import TORCHRUN

JOB = str(ROOT / "bench" / "night_job.py")
PEER_JOB = str(ROOT / "bench" / "night_peer_job.py")
FT_VERSION = "0.7.1"
SAVE_SECONDS = 30
# The peers are told how long the longest pause is, and ft_launcher also how long a step is.
PEER_PAUSE_LIMIT = 200
PEER_STEP_LIMIT = 10
# Starting Python twice fills two cores, so the contenders begin apart.
STAGGER_SECONDS = 20

# Five faults are spread evenly over the time between saves. A torn save can only come at its end.
WORKER = Fault("dead-worker", 0.1 * SAVE_SECONDS)
MISMATCH = Fault("mismatch", 0.3 * SAVE_SECONDS, limit_seconds=300)
PREEMPTION = Fault("preemption", 0.5 * SAVE_SECONDS)
NAN = Fault("nan", 0.7 * SAVE_SECONDS)
KILL = Fault("killed-rank", 0.9 * SAVE_SECONDS)
TORN = Fault("torn-save", 0)
FAULTS = [KILL, TORN, NAN, WORKER, MISMATCH, PREEMPTION]
EVALUATION, SLOW_BATCH, SILENCE = Pause("evaluation", 30), Pause("slow-batch", 45), Pause("silence", 180)


@dataclass
class Contender:
    """A launcher, and the events for each of its jobs. These run side by side."""

    name: str
    command: list[str]
    jobs: list[list[Event]]
    variables: dict[str, str] = field(default_factory=dict)
    outcome: Outcome = field(default_factory=Outcome)


def ours() -> Contender:
    command = [measure.PROGRAM, "run", "--auto-restart", "--save-every", f"{SAVE_SECONDS}s", "--", *TORCHRUN, JOB]
    events: list[Event] = [KILL, TORN, EVALUATION, NAN, SLOW_BATCH, WORKER, MISMATCH, SILENCE, PREEMPTION]
    return Contender("trainsitter", command, [events])


def peer_job(collective_seconds: int) -> list[str]:
    return ["--max-restarts=4", PEER_JOB, str(round(SAVE_SECONDS / STEP_SECONDS)), str(collective_seconds)]


def torchrun() -> Contender:
    """A peer pauses while we meet our faults, so that few starts compete for the CPU."""
    events: list[Event] = [SILENCE, SLOW_BATCH, EVALUATION, KILL, WORKER, PREEMPTION, NAN, TORN]
    # With the shared store, restarted ranks find their predecessors' addresses and often fail.
    variables = {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
    return Contender("torchrun", [*TORCHRUN, *peer_job(PEER_PAUSE_LIMIT)], [events, [MISMATCH]], variables)


def ft_launcher(packages: Path) -> Contender:
    command = [
        *(sys.executable, str(packages / "bin" / "ft_launcher"), "--standalone", "--nproc-per-node=2"),
        f"--ft-rank-section-timeouts=step:{PEER_STEP_LIMIT}",
        f"--ft-rank-out-of-section-timeout={PEER_PAUSE_LIMIT}",
        *peer_job(1800),
        "--sections",
    ]
    events: list[Event] = [SILENCE, SLOW_BATCH, EVALUATION, MISMATCH, WORKER, KILL, PREEMPTION, NAN, TORN]
    return Contender("ft_launcher", command, [events], {"PYTHONPATH": f"{ROOT}:{packages}"})


def install_ft_launcher(packages: Path) -> str | None:
    """Returns why it cannot be used. The launcher is pure Python, so the wheel's demand for a new glibc is waived."""
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--only-binary=:all:"]
    install += [f"--target={packages}", f"--platform=manylinux_2_39_{platform.machine()}"]
    install += [f"nvidia-resiliency-ext=={FT_VERSION}", "defusedxml==0.7.1"]
    for command in install, [sys.executable, str(packages / "bin" / "ft_launcher"), "--help"]:
        variables = os.environ | {"PYTHONPATH": str(packages)}
        done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
        if done.returncode:
            return done.stderr.strip().rpartition("\n")[2]
    return None


def run(folder: Path, contender: Contender, events: list[Event], weights: dict[int, str], delay: float) -> None:
    """After a fault that a job does not survive, a new job meets the remaining ones."""
    time.sleep(delay)
    while events and "start" not in contender.outcome.failures:
        job = Job(folder / f"{contender.name}-{events[0].name}", contender.command, contender.variables)
        with contextlib.closing(job):
            endure(job, events, weights, contender.outcome)


def describe(recovery: Recovery, all_starts: Sequence[tuple[float, float]]) -> str:
    began, ended = recovery.start
    is_crowded = sum(other_began < ended and began < other_ended for other_began, other_ended in all_starts) > 1
    parts = ", ".join(f"{name} {seconds:.1f}" for name, seconds in recovery.parts.items())
    return f"{recovery.seconds_after_save:.0f} s after a save; {parts}{'; beside another start' if is_crowded else ''}"


def figures(contender: Contender, all_starts: Sequence[tuple[float, float]], has_targets: bool) -> Iterator[Figure]:
    name, outcome = contender.name, contender.outcome

    def target(bound: float) -> float | None:
        return bound if has_targets else None

    if "start" in outcome.failures and not outcome.recoveries:
        yield Figure(f"{name}: not measured", math.nan, "", f"at its start: {outcome.failures['start']}", target(0))
        return
    for fault in FAULTS:
        if recovery := outcome.recoveries.get(fault.name):
            yield Figure(f"{name}: {fault.name}", recovery.seconds, "s", describe(recovery, all_starts))
        else:
            why = outcome.failures.get(fault.name, "not reached")
            yield Figure(f"{name}: {fault.name}", math.inf, "s", why, at_most=target(fault.limit_seconds))
    lost = {fault: recovery.seconds for fault, recovery in outcome.recoveries.items()}
    failures = "; ".join(f"{event}: {why}" for event, why in outcome.failures.items())
    yield Figure(f"{name}: faults survived", len(lost), f"of {len(FAULTS)}", failures, at_least=target(len(FAULTS)))
    if has_targets:
        is_sound = outcome.has_right_weights and not outcome.failures
        yield Figure(f"{name}: weights of an undisturbed run", float(is_sound), "", at_least=1)
    pauses = ", ".join(f"{seconds:.0f}" for seconds in outcome.pauses)
    yield Figure(f"{name}: false stops", outcome.false_stops, "", f"pauses of {pauses} s", at_most=target(0))
    mean = statistics.mean(lost.values()) if lost else math.inf
    each = ", ".join(f"{fault} {seconds:.1f}" for fault, seconds in lost.items())
    yield Figure(f"{name}: mean time lost per fault survived", mean, "s", each, at_most=target(36))


def night(folder: Path, with_peers: bool = True) -> Iterator[Figure]:
    contenders = [ours()]
    if with_peers:
        contenders.append(torchrun())
        if obstacle := install_ft_launcher(folder / "packages"):
            yield Figure("ft_launcher: not measured", math.nan, "", obstacle)
        else:
            contenders.append(ft_launcher(folder / "packages"))
    with contextlib.closing(Job(folder / "undisturbed", [*TORCHRUN, JOB], {})) as undisturbed:
        weights = undisturbed.finish()

    jobs = [(contender, events) for contender in contenders for events in contender.jobs]
    loads = []
    with ThreadPoolExecutor(len(jobs)) as pool:
        runs = [pool.submit(run, folder, *job, weights, n * STAGGER_SECONDS) for n, job in enumerate(jobs)]
        while not all(each.done() for each in runs):
            loads.append(os.getloadavg()[0])
            time.sleep(1)
    for each in runs:
        each.result()

    all_starts = [start for contender in contenders for start in contender.outcome.starts]
    for contender in contenders:
        yield from figures(contender, all_starts, has_targets=contender is contenders[0])
    yield Figure("mean load meanwhile", statistics.mean(loads), "", f"at most {max(loads):.1f}; {os.cpu_count()} cores")


def night_alone(folder: Path) -> Iterator[Figure]:
    return night(folder, with_peers=False)
