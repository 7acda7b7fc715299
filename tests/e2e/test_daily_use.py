"""--detach, logs, wait and resume."""

import json
import os
import shutil
import signal
import subprocess

import pytest
from harness import PROGRAM, PYTHON, ROOT, is_running, safetensors, wait_for

WAITS = "print('step 1 loss 2'); wait_for('go'); print('step 2 loss 1')"
GOES_NAN = "for s in range(99): print(f'step {s} loss', 2 if s < 9 else 'nan')"
SAVES_AND_FAILS = f"""
os.makedirs("out", exist_ok=True)
for step in range(1, 31):
    print(f"step {{step}} loss {{9 / step}}", flush=True)
    time.sleep(0.2 * os.path.exists("slow"))
time.sleep(1)
open("out/last.safetensors", "wb").write({safetensors()!r})
sys.exit(1)
"""


def test_a_sweep_outlives_its_terminal_and_its_winner_is_found(work, pane):
    job = f"{PYTHON} {ROOT}/tests/e2e/jobs/sweep_model.py --lr $lr --out out-$lr"
    start = f"{PROGRAM} run --detach --name job --resume-args '--resume {{checkpoint}}' -- {job}"
    pane.tmux("new-session", "-d", "sh", "-c", f"for lr in 0.001 1 0.01 0.1; do {start}; done; exec sleep 999")
    pane.showing("job_4")
    pane.tmux("kill-server")
    wait_for(lambda: (work.record("runs/job_2")["checkpoints"] or {}).get("count") == 2)
    work.wait_for_text("runs/job_2/output.log", "step 50/")
    os.kill(work.record("runs/job_2")["attempts"][0]["pid"], signal.SIGKILL)
    work.write("go", "")
    assert work.call("wait", "runs").returncode == 128 + signal.SIGKILL
    assert work.call("resume", "job_2", "--detach").stdout == b"job_2\n"
    assert work.call("wait").returncode == 0
    assert work.read("runs/job_2/output.log").count("step 40/") == 1
    runs = work.json("compare")["runs"]
    assert [run["state"] for run in runs] == ["finished"] * 4
    assert runs[0]["folder"] == "runs/job_2"
    assert runs[0]["differs"] == {"lr": "1"}
    assert work.record("runs/job_2")["hyperparameters"]["width"] == "16"
    assert "torch" in work.record("runs/job_2")["versions"]


def test_a_job_that_cannot_start_is_not_detached(work):
    done = work.call("run", "--detach", "--", "no-such-program")
    assert done.returncode == 127
    assert b"cannot start no-such-program" in done.stderr


def test_a_closed_terminal_is_told_of_detach(work):
    run = work.start("run", "--", *work.script(WAITS))
    work.wait_for_text("out", "step 1")
    run.send_signal(signal.SIGHUP)
    run.wait()
    assert "--detach" in work.read("err")
    assert "preempt" not in work.read("err")


@pytest.mark.parametrize("command", ["check", "why", "export", "logs", "wait", "compare"])
@pytest.mark.parametrize("name", [[], ["job"], ["job_1"], ["runs/job_1"]])
def test_a_run_is_found_by_any_of_its_names(work, command, name):
    work.call("run", "--name", "job", "--", "echo", "step 1 loss 2.5")
    assert work.call(command, *name).stdout == work.call(command, "runs/job_1").stdout != b""


def test_logs_leaves_a_real_bar_once(work):
    source = """
    from tqdm import tqdm
    for epoch in tqdm(range(2), desc="outer", mininterval=0):
        for step in tqdm(range(3000), desc="inner", leave=False, mininterval=0): pass
        tqdm.write(f"\\x1b[31mepoch {epoch}\\x1b[0m", file=sys.stderr)
    """
    work.call("run", "--", *work.script(source))
    lines = work.call("logs").stdout.decode().splitlines()
    assert [line[:11] for line in lines] == ["epoch 0", "epoch 1", "outer: 100%"]
    assert work.call("logs", "-n", "2").stdout.decode().splitlines() == lines[1:]


def test_logs_follows_to_the_end(work):
    work.call("run", "--detach", "--", *work.script(WAITS))
    follower = work.start("logs", "-f")
    work.wait_for_text("out", "step 1")
    work.write("go", "")
    assert follower.wait() == 0
    assert work.read("out") == "step 1 loss 2\nstep 2 loss 1\n"


def test_wait_returns_at_a_finding_while_the_job_goes_on(work):
    work.call("run", "--detach", "--", *work.script(f"{GOES_NAN}\nwait_for('go')"))
    done = work.call("wait", "--until", "critical", "--json")
    assert done.returncode == 2
    assert json.loads(done.stdout)["finding"]["kind"] == "non_finite"
    assert work.call("wait", "--timeout", "0").returncode == 124


def test_wait_returns_at_a_new_checkpoint(work):
    source = f"""
    for step in range(1, 9999):
        print(f"step {{step}} loss 2")
        open(f"out/step-{{step}}.safetensors", "wb").write({safetensors()!r})
        time.sleep(3)
    """
    (work.path / "out").mkdir()
    work.call("run", "--detach", "--checkpoints", "out", "--", *work.script(source))
    first, second = (work.json("wait", "--until", "checkpoint")["checkpoint"] for _ in range(2))
    assert first.endswith(".safetensors")
    assert second != first


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_the_verdict_on_many_runs_is_short_and_has_the_worst(work, options):
    for number in range(25):
        work.call("run", "--name", "n" * 60, "--", "sh", "-c", f"echo Error: {'é' * 3000}; exit {7 * (number == 11)}")
    done = work.call("wait", "runs", *options)
    assert done.returncode == 7
    assert b"n_12" in done.stdout
    assert len(done.stdout) < 2000


def test_resume_has_the_runs_folder_settings_and_devices_and_adds_words(work):
    job = work.script(
        "print(os.getcwd(), os.environ['CUDA_VISIBLE_DEVICES'], *sys.argv[1:]); sys.exit('c' not in sys.argv)"
    )
    work.call("run", "--quiet", "--", *job, "a", env=work.env | {"CUDA_VISIBLE_DEVICES": "3"})
    elsewhere = work.inside("elsewhere")
    elsewhere.call("resume", "../runs/job_1", "--", "b")
    done = elsewhere.call("resume", "../runs/job_1", "--", "c")
    assert done.stdout.decode() == f"{work.path} 3 a c\n"
    assert b"finished" not in done.stderr
    assert len(work.record()["attempts"]) == 3


def test_resume_asks_for_a_command_with_a_secret(work):
    job = [*work.script("sys.exit(not os.path.exists('go'))"), "--hf-token", "hunter2hunter2"]
    work.call("run", "--", *job)
    work.write("go", "")
    assert b"Give the command again" in work.call("resume").stderr
    assert work.call("resume", "--", *job).returncode == 0
    assert subprocess.run(["grep", "-r", "hunter2", work.path / "runs"]).returncode == 1


def test_resume_starts_no_second_job_beside_one_that_lives(work):
    work.call("run", "--detach", "--", *work.script(WAITS))
    assert b"is running" in work.call("resume").stderr
    supervisors = [work.record()[name]["pid"] for name in ("front", "watcher")]
    for number in signal.SIGSTOP, signal.SIGKILL:
        for pid in supervisors:
            os.kill(pid, number)
    wait_for(lambda: not any(map(is_running, supervisors)))
    assert b"is still there" in work.call("resume").stderr


def test_a_resumed_job_that_starts_over_overwrites_nothing(work):
    source = """
    import torch
    model = torch.nn.Linear(2, 2); optimizer = torch.optim.SGD(model.parameters())
    for step in range(1, 31):
        optimizer.step()
        if step % 10 == 0: torch.save(model.state_dict(), f"step-{step}.pt")
    sys.exit(1)
    """
    work.call("run", "--", *work.script(source))
    before = (work.path / "step-10.pt").read_bytes()
    work.call("resume")
    assert work.record()["failure"]["cause"] == "not_resuming"
    assert (work.path / "step-10.pt").read_bytes() == before


def test_a_stopped_trainer_is_resumed_with_more_words(work):
    job = [PYTHON, str(ROOT / "tests/e2e/jobs/framework_job.py"), "trainer"]
    work.call("run", "--name", "job", "--", *job, env=work.env | {"FAULTS": "kill@a:30"})
    assert work.call("resume", "--", "--more").returncode == 0
    assert work.read("steps").split()[30] == "a:21"
    assert work.record()["hyperparameters"]["learning_rate"] == "0.01"


@pytest.mark.parametrize(
    ("source", "until", "status"), [(GOES_NAN, "critical", 2), (GOES_NAN, "end", 2), ("", "checkpoint", 1)]
)
def test_wait_does_not_call_a_bad_end_a_success(work, source, until, status):
    work.call("run", "--", *work.script(source))
    assert work.call("wait", "--until", until).returncode == status


def test_wait_takes_a_name_for_all_live_runs_of_it(work):
    work.call("run", "--detach", "--name", "job", "--", *work.script(WAITS))
    work.call("run", "--name", "job", "--", "true")
    assert work.call("wait", "job", "--timeout", "0").returncode == 124


def test_resume_does_not_overwrite_what_a_later_run_has_saved(work):
    for word in "first", "second":
        work.call("run", "--checkpoints", "out", "--", *work.script(SAVES_AND_FAILS), word)
    assert b"runs/job_2 has since saved" in work.call("resume", "job_1").stderr


def test_a_resumed_job_without_torch_is_stopped_when_it_starts_over(work):
    work.call("run", "--checkpoints", "out", "--", *work.script(SAVES_AND_FAILS))
    work.write("slow", "")
    work.call("resume")
    assert work.record()["failure"]["cause"] == "not_resuming"


def test_resume_in_a_copied_project_does_not_run_in_the_original(work):
    original, copy = work.inside("original"), work.inside("copy")
    original.call("run", "--", "false")
    shutil.copytree(original.path, copy.path, dirs_exist_ok=True)
    assert b"copied or moved" in copy.call("resume").stderr


def test_stars_in_a_command_are_no_secret(work):
    work.call("run", "--", *work.script("print(sys.argv[1]); sys.exit(1)"), "data/***.json")
    assert work.call("resume").stdout == b"data/***.json\n"
