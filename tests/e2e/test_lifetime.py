"""How long a run lasts, and what it leaves behind."""

import signal
import subprocess

import pytest
from harness import PROGRAM, is_running, wait_for

STARTS_A_WORKER = """
    worker = subprocess.Popen(["sh", "-c", sys.argv[1]], start_new_session=True)
    open("worker", "w").write(str(worker.pid))
    print("step 1/9 loss 2.5")
    wait_for("go")
    sys.exit(5)
"""


def test_lasts_while_a_backgrounded_job_trains(work):
    job = work.script("""
        for step in range(1, 5):
            time.sleep(1 if step < 4 else 7)
            print(f"step {step}/4 loss {1 / step}")
    """)
    assert work.call("run", "--name", "job", "sh", "-c", " ".join(job) + " &").returncode == 0
    assert work.check("runs/job_1")["progress"]["step"] == 4


def test_leaves_an_idle_daemon_alive_and_able_to_write(work):
    daemon = work.script("wait_for('go'); print('still here'); open('survived', 'w')")
    done = work.call("run", "--name", "job", "sh", "-c", " ".join(daemon) + " &")
    assert done.returncode == 0, done.stderr
    assert b"left running" in done.stderr
    work.write("go", "")
    wait_for((work.path / "survived").exists)
    wait_for(lambda: not work.processes())


@pytest.mark.parametrize("worker", ["sleep 600", "trap '' TERM; sleep 600"])
def test_a_failure_leaves_no_orphan(work, worker):
    work.write("go", "")
    assert work.call("run", "--", *work.script(STARTS_A_WORKER), worker).returncode == 5
    assert not work.processes()


def test_a_stop_signal_leaves_no_orphan(work):
    run = work.start("run", "--", *work.script(STARTS_A_WORKER), "sleep 600")
    work.wait_for_text("out", "step 1")
    run.send_signal(signal.SIGTERM)
    assert run.wait() == 143
    assert not work.processes()
    assert work.check("runs/job_1")["failure"]["cause"] == "preempted"


def test_children_from_before_an_exec_are_not_the_jobs(work):
    assert work.spawn(["sh", "-c", f"sleep 600 & echo $! >bystander; exec {PROGRAM} run false"]).wait() == 1
    assert is_running(int(work.read("bystander")))


def test_stop_ends_a_run_and_never_with_status_0(work):
    job = work.script("signal.signal(15, lambda *_: sys.exit(0)); print('step 1/9 loss 2.5'); wait_for('go')")
    run = work.start("run", "--", *job)
    work.wait_for_text("out", "step 1")
    work.record()
    assert work.call("stop", "job").returncode == 0
    assert run.wait() == 143
    assert work.record()["state"] == "stopped"


def test_a_twin_is_refused_unless_forced(work):
    job = work.script("print('ready'); wait_for('go')")
    first = work.start("run", "--", *job)
    work.record()
    twin = work.call("run", "--", *job)
    assert twin.returncode == 3, twin.stderr
    assert b"runs/job_1" in twin.stderr
    forced = work.start("run", "--force", "--", *job, log="forced-")
    work.wait_for_text("forced-out", "ready")
    work.write("go", "")
    assert first.wait() == 0
    assert forced.wait() == 0
    assert work.call("run", "--", *job).returncode == 0


def test_concurrent_starts_get_their_own_folders(work):
    runs = [work.start("run", "--name", "n", "echo", str(n), stdout=subprocess.DEVNULL) for n in range(12)]
    assert [run.wait() for run in runs] == [0] * 12
    assert sorted(int(work.read(f"runs/n_{n}/output.log")) for n in range(1, 13)) == list(range(12))


def test_a_command_that_cannot_start(work):
    work.write("plain.txt", "")
    for command, status, cause in [("no-such-program", 127, b"No such file"), ("./plain.txt", 126, b"Permission")]:
        done = work.call("run", command)
        assert done.returncode == status, done.stderr
        assert cause in done.stderr
        assert done.stderr.count(b"\n") == 1
    assert not list((work.path / "runs").iterdir())
