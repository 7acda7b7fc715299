"""Whatever happens to us, the job finishes."""

import os
import shutil
import signal
import subprocess

import psutil
import pytest
from harness import causes, is_running, kinds, steps_log, wait_for

TWO_HALVES = """
    for step in range(1, 201):
        if step == 101: wait_for("go")
        print(f"step {step}/200 | loss {'nan' if step == 150 else 2}")
    open("finished", "w")
"""
WHOLE_OUTPUT = steps_log(["nan" if step == 150 else 2 for step in range(1, 201)], total=200)


@pytest.fixture
def halfway(work):
    run = work.start("run", "--", *work.script(TWO_HALVES))
    work.wait_for_text("runs/job_1/output.log", "step 100/")
    wait_for(lambda: work.check("runs/job_1")["progress"]["loss_points"] == 100 and work.record()["progress"]["step"])
    return run


def test_a_bar_that_is_read_in_batches_is_recorded_whole(work):
    source = r"for step in range(1, 61): print(f'\r{step}/60 [00:01<00:01, loss=2]', end=''); time.sleep(0.02)"
    done = work.call("run", "-q", "--", *work.script(source))
    assert done.stdout.count(b"\r") == 60
    assert (work.path / "runs/job_1/output.log").read_bytes() == done.stdout


def test_a_killed_watcher_is_replaced(work, halfway):
    os.kill(work.record()["watcher"]["pid"], signal.SIGKILL)
    work.wait_for_text("err", "started again")
    work.write("go", "")
    assert halfway.wait() == 0
    assert work.read("out") == WHOLE_OUTPUT
    verdict = work.check("runs/job_1")
    assert kinds(verdict) == ["non_finite"]
    assert verdict["progress"]["step"] == 200
    assert verdict["run"]["state"] == "finished"


def test_a_watcher_that_is_held_up_at_a_crash_still_restarts_the_job(work):
    source = "if not os.path.exists('ready'): open('ready', 'w'); wait_for('go'); os.abort()"
    run = work.start("run", "--auto-restart", "--", *work.script(source))
    watcher = work.record()["watcher"]["pid"]
    os.kill(watcher, signal.SIGSTOP)
    work.write("go", "")
    with pytest.raises(subprocess.TimeoutExpired):
        run.wait(timeout=12)
    os.kill(watcher, signal.SIGCONT)
    assert run.wait() == 0
    assert len(causes(work)) == 2


@pytest.mark.parametrize(
    ("options", "status", "ends"),
    [(["--auto-restart"], 0, ["hang", None]), (["--auto-restart", "--stop-on", "hang"], 143, ["hang"])],
)
def test_a_stop_keeps_its_reason_when_the_watcher_that_ordered_it_dies(work, options, status, ends):
    source = """
    if os.path.exists("stopping"): sys.exit()
    def linger(*_):
        signal.signal(15, signal.SIG_IGN); open("stopping", "w"); wait_for("go"); os._exit(0)
    signal.signal(15, linger)
    print("step 1/9 loss 2"); time.sleep(999)
    """
    run = work.start("run", *options, "--hang-timeout", "3s", "--", *work.script(source))
    watcher = work.record()["watcher"]["pid"]
    wait_for((work.path / "stopping").exists)
    os.kill(watcher, signal.SIGKILL)
    work.write("go", "")
    assert run.wait() == status
    assert causes(work) == ends


def test_watchers_that_keep_dying_at_the_end_do_not_keep_the_run_alive(work):
    job = work.script("wait_for('go'); os.abort()")
    run = work.start("run", "--auto-restart", "--", *job)
    record = work.record()
    assert work.call("hold", "job").returncode == 0
    work.wait_for_text("err", "on hold")
    work.write("go", "")
    wait_for(lambda: not is_running(record["attempts"][0]["pid"]))
    killed = []
    while run.poll() is None:
        wait_for(lambda: run.poll() is not None or work.record()["watcher"]["pid"] not in killed)
        if run.poll() is None:
            killed.append(work.record()["watcher"]["pid"])
            os.kill(killed[-1], signal.SIGKILL)
    # The first may have died before the front had reported the end.
    assert run.wait() == 134
    assert len(killed) in (3, 4)


def test_a_frozen_watcher_holds_nothing_up(work):
    job = work.script("wait_for('go'); [os.write(1, b'x' * 999_999 + b'\\n') for _ in range(100)]")
    run = work.start("run", "--", *job)
    os.kill(work.record()["watcher"]["pid"], signal.SIGSTOP)
    work.write("go", "")
    assert run.wait() == 0
    assert (work.path / "out").stat().st_size == 100_000_000
    wait_for(lambda: not work.processes())


def test_with_the_front_killed_the_job_finishes_and_is_recorded(work, halfway):
    halfway.kill()
    halfway.wait()
    work.write("go", "")
    wait_for(lambda: not work.processes())
    assert work.read("out") == work.read("runs/job_1/output.log") == WHOLE_OUTPUT
    assert work.record()["state"] == "finished"


def test_with_the_front_killed_a_job_that_ends_early_has_not_finished(work, halfway):
    halfway.kill()
    halfway.wait()
    os.kill(work.record()["attempts"][0]["pid"], signal.SIGKILL)
    wait_for(lambda: not work.processes())
    assert work.record()["state"] == "failed"
    assert causes(work) == ["unknown"]


def test_with_the_front_killed_stop_still_works(work, halfway):
    halfway.kill()
    halfway.wait()
    assert work.call("stop", "runs/job_1").returncode == 0
    assert not is_running(work.record()["attempts"][0]["pid"])


def test_with_both_killed_the_job_still_finishes(work, halfway):
    halfway.kill()
    os.kill(work.record()["watcher"]["pid"], signal.SIGKILL)
    wait_for(lambda: work.check("runs/job_1")["run"]["state"] == "lost")
    work.write("go", "")
    wait_for(lambda: not work.processes())
    assert work.read("out") == work.read("runs/job_1/output.log") == WHOLE_OUTPUT


def test_nobody_reads_our_stdout_for_a_while(work):
    source = "for step in range(1, 100_001): print(f'step {step} loss 2')"
    run = work.start("run", "--auto-restart", "--", *work.script(source), stdout=subprocess.PIPE)
    job = psutil.Process(work.record()["attempts"][0]["pid"])
    wait_for(lambda: not is_running(job.pid) or "pipe_write" in work.read(f"/proc/{job.pid}/wchan"))
    assert len(run.stdout.read().splitlines()) == 100_000
    assert run.wait() == 0
    assert causes(work) == [None]


def test_a_storm_of_short_lived_children(work):
    source = """
    for step in range(1, 41):
        for _ in range(50):
            if not (child := os.fork()): os.fork(); os._exit(0)
            os.waitpid(child, 0)
        print(f"step {step}/40 loss 2")
    wait_for("go")
    """
    run = work.start("run", "--auto-restart", "--", *work.script(source))
    work.wait_for_text("out", "step 40/")
    wait_for(lambda: len(psutil.Process(run.pid).children()) == 4)
    work.write("go", "")
    assert run.wait() == 0
    assert kinds(work.check("runs")) == []
    assert causes(work) == [None]


def test_with_everything_killed_the_run_is_lost(work, halfway):
    os.kill(halfway.pid, signal.SIGSTOP)
    os.kill(work.record()["watcher"]["pid"], signal.SIGSTOP)
    work.close()
    halfway.wait()
    wait_for(lambda: work.check("runs/job_1")["run"]["state"] == "lost")
    assert work.call("check", "runs/job_1").returncode == 1


def test_the_run_folder_is_removed(work, halfway):
    shutil.rmtree(work.path / "runs")
    work.write("go", "")
    assert halfway.wait() == 0
    assert work.read("out") == WHOLE_OUTPUT


def test_the_disk_fills(work, small_disk):
    small_disk("size=64k")
    del work.env["TRAINSITTER_DISK_CRITICAL"]
    done = work.call("run", "--dir", "disk", "seq", "200000")
    assert done.returncode == 0, done.stderr
    assert len(done.stdout.splitlines()) == 200000
    assert done.stderr.count(b"No space left") == 1


def test_our_stdout_is_closed(work):
    run = work.start("run", "--", *work.script(TWO_HALVES), stdout=subprocess.PIPE)
    run.stdout.close()
    work.write("go", "")
    assert run.wait() == 0
    assert work.read("runs/job_1/output.log") == WHOLE_OUTPUT
