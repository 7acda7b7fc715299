"""Time limits and requeueing, against a scripted scontrol."""

import signal
import time

import pytest
from harness import RECOVERS, causes, kinds, safetensors, wait_for

SCONTROL = """#!/bin/sh
echo "$*" >>asked
[ -e slow ] && exec sleep 999
[ "$1 $2" = "show job" ] && echo "JobId=7 JobName=JobState=X UserId=a(1) $(cat job)"
[ "$1 $2" = "show step" ] && cat steps 2>/dev/null
[ "$1" = requeue ] && [ -e job-later ] && mv job-later job
exit 0
"""
SAVES_WHEN_WARNED = f"""
    def save(*_):
        os.makedirs(f"out/checkpoint-{{step}}")
        open(f"out/checkpoint-{{step}}/model.safetensors", "wb").write({safetensors()!r})
        if os.path.exists("exits"): sys.exit(int(open("exits").read()))
    signal.signal(signal.SIGUSR1, save)
    for step in range(int(sys.argv[-1].split("-")[-1]) + 1 if len(sys.argv) > 1 else 1, 10**6):
        print(f"step {{step}}/999999 loss 2"); time.sleep(0.05)
        if os.path.exists("dies"): os.remove("dies"); os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def slurm(work):
    for name, text in ("scontrol", SCONTROL), ("scancel", '#!/bin/sh\necho "scancel $*" >>asked; rm steps\n'):
        (work.path / work.write(f"bin/{name}", text)).chmod(0o755)
    work.env |= {"SLURM_JOB_ID": "7", "PATH": f"{work.path}/bin:{work.env['PATH']}"}
    work.write("job", "JobState=RUNNING Reason=None RunTime=00:00:05 TimeLimit=1-00:00:00")


def start(work, *options):
    job = work.script(SAVES_WHEN_WARNED)
    # As under torchrun, the process that handles the signal is below one that would die of it.
    run = work.start(*RECOVERS, "--requeue", *options, "--", "sh", "-c", '"$@"; exit', "sh", *job, log="log-")
    wait_for(lambda: work.read("log-out").count("step") > 3)
    return run


@pytest.mark.parametrize("exits", [None, "0", "1"])
def test_a_warned_job_saves_and_goes_on_as_one_run(work, slurm, exits):
    if exits:
        work.write("exits", exits)
    run = start(work)
    run.send_signal(signal.SIGUSR1)
    assert run.wait() != 0
    assert work.read("asked").count("requeue Incomplete 7\n") == 1
    assert work.record()["state"] == "requeued"
    work.env["SLURM_RESTART_COUNT"] = "1"
    start(work)
    (checkpoint,) = (work.path / "out").glob("checkpoint-*")
    assert work.read("log-out").startswith(f"step {int(checkpoint.name.split('-')[1]) + 1}/")
    wait_for(lambda: causes(work) == ["preempted", None])
    assert [run["state"] for run in work.json("ls")["runs"]] == ["running"]


def test_the_restart_budget_outlives_a_requeue(work, slurm):
    run = start(work, "--max-restarts", "1")
    work.write("dies", "")
    wait_for(lambda: work.read("log-out").count("step 1/") == 2)
    run.send_signal(signal.SIGUSR1)
    run.wait()
    work.env["SLURM_RESTART_COUNT"] = "1"
    run = start(work, "--max-restarts", "1")
    work.write("dies", "")
    run.wait()
    assert causes(work) == ["killed", "preempted", "killed"]
    assert "--max-restarts is 1" in work.read("log-err")


def test_a_cancelled_job_is_not_requeued(work, slurm):
    run = start(work)
    work.write("job", "JobState=CANCELLED Reason=None RunTime=00:00:05 TimeLimit=1-00:00:00")
    run.send_signal(signal.SIGUSR1)
    run.wait()
    assert "requeue" not in work.read("asked")
    assert work.record()["state"] == "stopped"


def test_a_job_that_cannot_be_requeued_is_told_so_and_not_stopped(work, slurm):
    work.write("job", "JobState=RUNNING Requeue=0 BatchFlag=1 RunTime=00:09:55 TimeLimit=00:10:00")
    start(work)
    work.wait_for_text("log-err", "--requeue is off, since the job has Requeue=0")
    steps = work.read("log-out").count("step")
    wait_for(lambda: work.read("log-out").count("step") > steps + 40)
    assert "stopping the job" not in work.read("log-err")


def test_a_job_that_has_requeued_itself_is_not_requeued_again(work, slurm):
    run = start(work)
    work.write("job", "JobState=COMPLETING Restarts=1")
    run.terminate()
    run.wait()
    assert "requeue" not in work.read("asked")
    assert work.record()["state"] == "requeued"


def test_a_run_that_is_stopped_in_the_queue_does_not_start(work, slurm):
    run = start(work)
    run.send_signal(signal.SIGUSR1)
    run.wait()
    assert work.call("stop", "job").returncode == 0
    work.env["SLURM_RESTART_COUNT"] = "1"
    done = work.call(*RECOVERS, "--requeue", "--", "echo", "started")
    assert done.returncode == 143, done.stderr
    assert done.stdout == b""
    assert work.record()["state"] == "stopped"


def test_an_earlier_stage_of_the_script_does_not_take_over_the_run(work, slurm):
    first_stage = [*RECOVERS, "--", "echo", "prepared"]
    work.call(*first_stage)
    run = start(work)
    run.send_signal(signal.SIGUSR1)
    run.wait()
    work.env["SLURM_RESTART_COUNT"] = "1"
    work.call(*first_stage)
    start(work)
    wait_for(lambda: len(work.record("runs/job_2")["attempts"]) == 2)
    assert work.record("runs/job_2")["state"] == "running"


def test_a_job_that_times_out_as_it_is_requeued_is_requeued_all_the_same(work, slurm):
    work.write("job-later", "JobState=COMPLETING Reason=TimeLimit")
    run = start(work)
    run.send_signal(signal.SIGUSR1)
    run.wait()
    assert work.read("asked").endswith("requeue Incomplete 7\nshow job 7\nrequeue 7\n")


def test_one_task_of_an_array_requeues_only_itself(work, slurm):
    work.env |= {"SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "3"}
    run = start(work)
    run.send_signal(signal.SIGUSR1)
    run.wait()
    assert "requeue Incomplete 7_3\n" in work.read("asked")


def test_an_eta_beyond_the_limit_is_warned_of(work, slurm):
    work.write("job", "JobState=RUNNING Reason=None RunTime=00:09:35 TimeLimit=00:10:00")
    work.start("run", "--", *work.script(SAVES_WHEN_WARNED))
    work.wait_for_text("err", "warning deadline")
    assert kinds(work.check("runs")) == ["deadline"]
    assert work.read("asked") == "show job 7\n"


def test_a_slow_scontrol_holds_nothing_up(work, slurm):
    work.write("slow", "")
    source = "wait_for('asked'); print('step 1 loss 2'); print('step 2 loss nan'); time.sleep(999)"
    run = work.start("run", "--stop-on", "non_finite", "--", *work.script(source))
    assert run.wait() != 0
    assert causes(work) == ["non_finite"]
    assert "time limit" not in work.read("err")


def test_a_restart_waits_until_its_own_step_has_gone(work, slurm):
    source = """
    import ctypes, socket
    ctypes.CDLL(None).prctl(15, b"srun")
    if os.path.exists("struck"): sys.exit(os.path.exists("steps"))
    open("struck", "w"); here = socket.gethostname()
    open("steps", "w").write(f"StepId=7.0 SrunHost:Pid={here}:{os.getpid()}\\nStepId=7.1 SrunHost:Pid={here}:1\\n")
    for step in range(1, 30): print(f"step {step} loss 2"); time.sleep(0.1)
    os.kill(os.getpid(), signal.SIGSEGV)
    """
    assert work.call("run", "--auto-restart", "--", *work.script(source)).returncode == 0
    assert [line for line in work.read("asked").splitlines() if "scancel" in line] == ["scancel --signal=KILL 7.0"]


@pytest.mark.long
def test_time_spent_suspended_does_not_count(work, slurm):
    work.write("job", "JobState=RUNNING Reason=None RunTime=00:09:15 TimeLimit=00:10:00")
    start(work)
    wait_for(lambda: work.read("asked") and work.read("log-out").count("step") > 60)
    work.write("job", "JobState=RUNNING Reason=None RunTime=00:00:05 TimeLimit=00:10:00")
    suspended = work.processes()
    for process in suspended:
        process.suspend()
    time.sleep(45)
    steps = work.read("log-out").count("step")
    for process in suspended:
        process.resume()
    wait_for(lambda: work.read("log-out").count("step") > steps + 100)
    assert "stopping the job" not in work.read("log-err")


def test_outside_slurm_nothing_changes(work, slurm):
    del work.env["SLURM_JOB_ID"]
    run = work.start("run", "--requeue", "--auto-restart", "--", "sh", "-c", "env; exec sleep 999")
    work.wait_for_text("out", "TRAINSITTER_RUN_DIR")
    run.send_signal(signal.SIGUSR1)
    assert run.wait() == 128 + signal.SIGUSR1
    assert work.read("asked") == ""
    assert "SLURM" not in work.read("out")
    assert not (work.path / "runs/run_1/nodes").exists()
