"""Hangs and healthy pauses of real processes. The table itself is tested with a clock of its own, in the unit tests."""

import os
import signal
import socket
import threading
from pathlib import Path

import pytest
from harness import PYTHON, RECOVERS, ROOT, TORCHRUN, causes

FAULTY = [*TORCHRUN, str(ROOT / "bench" / "faulty_job.py")]
STEPS = """
    import multiprocessing as mp, threading
    def steps(first, last):
        for step in range(first, last + 1):
            time.sleep(0.1); print(f"step {step}/200 loss 2")
    def until_go(work):
        while not os.path.exists("../go"): work()
    def in_background(work): threading.Thread(target=until_go, args=[work], daemon=True).start()
    def join_writer():
        reader, writer = mp.Pipe(False)
        child = mp.Process(target=lambda: writer.send(bytes(10**6))); child.start(); child.join()
    def lose_task(_): os.kill(os.getpid(), 9)
    if os.path.exists("struck"): sys.exit()
    open("struck", "w")
    BEFORE
    steps(1, 30)
    PAUSE
"""
WATCH_PROC = "in_background(lambda: (open('/proc/meminfo').read(), time.sleep(0.2)))"
RUN_FREE = "subprocess.Popen('while :; do cat /proc/meminfo >/dev/null; sleep 1; done', shell=True)"
# Without the right to trace a process, the time limit of its waits cannot be seen.
SCOPE = Path("/proc/sys/kernel/yama/ptrace_scope")
SEES_LIMITS = os.getuid() == 0 or not SCOPE.exists() or SCOPE.read_text().strip() == "0"
HANGS = {
    "pipe": ("", "join_writer()", "own pipes"),
    "pipe-beside-a-thread": (WATCH_PROC, "join_writer()", "own pipes"),
    "pipe-beside-a-loop": (RUN_FREE, "join_writer()", "own pipes"),
    "lost-task": ("pool = mp.Pool(2)", "pool.map(lose_task, [0])", "own pipes"),
}
# Each looks like one of those, and would be stopped with them if it were taken for a proof.
PAUSES = {
    "slow-child": ("", "subprocess.run('until [ -e ../go ]; do sleep 5; done', shell=True, capture_output=True)"),
    "late-reader": (
        "reader, writer = os.pipe()",
        "threading.Thread(target=lambda: (wait_for('../go'), os.read(reader, 10**5))).start()\n"
        "    os.write(writer, bytes(70000))",
    ),
    "slow-task": ("pool = mp.Pool(2, maxtasksperchild=1)", "pool.map(wait_for, ['.', '../go'], 1)"),
    "slow-source": (
        "pool = mp.Pool(2, maxtasksperchild=1)",
        "list(pool.imap(abs, (wait_for(name) or 0 for name in ['.', '../go'])))",
    ),
    "slow-writer": (
        "queue = mp.SimpleQueue(); threading.Thread(target=lambda: queue.put(wait_for('../go'))).start()",
        "queue.get()",
    ),
    "native-sleep": ("import ctypes", "assert ctypes.CDLL(None).sleep(30) == 0"),
    "suspended": ("", "os.kill(os.getpid(), signal.SIGSTOP)"),
    "finished": ("", "print('step 200/200 loss 2'); until_go(lambda: time.sleep(1))"),
}
if not SEES_LIMITS:
    del HANGS["lost-task"], PAUSES["native-sleep"]


def start(place, before, pause):
    return place.start(
        "run", "--auto-restart", "--", *place.script(STEPS.replace("BEFORE", before).replace("PAUSE", pause))
    )


def test_proven_hangs_are_restarted_and_healthy_pauses_are_not(work):
    """They all wait together, since each takes most of a minute."""
    # Without py-spy, so that the stacks come through the hook.
    work.env["PATH"] = ":".join(one for one in os.environ["PATH"].split(":") if Path(one) != Path(PYTHON).parent)
    places = {name: work.inside(name) for name in PAUSES | HANGS}
    runs = {name: start(place, *(PAUSES | HANGS)[name][:2]) for name, place in places.items()}
    ranks = work.inside("ranks")
    ranks.env["TORCH_FR_BUFFER_SIZE"] = "0"  # So that the stacks must prove it.
    assert ranks.start(*RECOVERS, "--", *FAULTY, "mismatch", log="run-").wait(timeout=400) == 0
    assert "all 2 ranks wait in collectives" in ranks.read("run-err")
    assert "rank 1 is in broadcast (faulty_job.py:" in ranks.read("run-err")
    for name, (_, _, words) in HANGS.items():
        assert runs[name].wait(timeout=300) == 0
        assert words in places[name].record()["attempts"][0]["failure"]["evidence"], name
    places["finished"].wait_for_text("err", "finished its steps")
    assert "it is in run (job.py:" in places["slow-child"].read("err"), "a stall is reported with its stack"

    work.write("go", "")
    os.kill(places["suspended"].record()["attempts"][0]["pid"], signal.SIGCONT)
    for name in PAUSES:
        assert runs[name].wait() == 0, name
        assert "critical hang" not in places[name].read("err"), name


def swallow(server):
    with server.accept()[0] as peer:
        while peer.recv(1 << 20):
            pass


@pytest.mark.long
def test_two_ranks_get_through_a_night_of_pauses_and_faults(work):
    calm = work.inside("calm")
    assert calm.call(*RECOVERS, "--", *FAULTY, "none").returncode == 0
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=swallow, args=[server], daemon=True).start()
        job = [*FAULTY, "evaluate@15,upload@25,kill@35,mismatch@45", "--upload-port", str(server.getsockname()[1])]
        assert work.start(*RECOVERS, "--", *job, log="run-").wait(timeout=900) == 0
    assert causes(work) == ["killed", "hang", None], work.read("run-err")
    assert work.read("weights") == calm.read("weights"), "the run ends with the weights of an undisturbed one"
