"""Unedited scripts, with --auto-restart as the only flag."""

import itertools
import os
import signal

import pytest
from harness import PYTHON, ROOT, TORCHRUN, causes, kinds, wait_for

JOB = str(ROOT / "tests/e2e/jobs/framework_job.py")
RUN = ["run", "--name", "job", "--auto-restart", "--"]
LAUNCHERS = {
    "python": [PYTHON],
    "torchrun": TORCHRUN,
    "accelerate": [PYTHON, "-m", "accelerate.commands.launch", "--cpu"],
    "shell": ["sh", "-c", '"$@"; echo done', "sh", PYTHON],
}
PLAIN = """
    import argparse, torch
    parser = argparse.ArgumentParser()
    parser.add_argument("--ckpt-dir")
    parser.add_argument("--resume-from")
    given = parser.parse_args().resume_from
    model = torch.nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    is_again = os.path.exists("last.pt")
    done = torch.load(given or "last.pt")["step"] if given or (is_again and "LOADS" in os.environ) else 0
    for step in range(done + 1, 31):
        model(torch.ones(4)).sum().backward()
        optimizer.step()
        if step % 10 == 0:
            torch.save({"model": model.state_dict(), "step": step}, "last.pt")
        if step == 25 and not is_again:
            wait_for("go")
            os.kill(os.getpid(), signal.SIGKILL)
"""


def steps(work):
    return work.read("steps").split()


def undisturbed(work, command):
    alone = work.inside("alone")
    alone.write("hurry", "")
    alone.write("killed", "")
    assert alone.spawn(command).wait() == 0
    return alone.read("weights")


def start_and_reach(work, command, count, flags=()):
    run = work.start(*RUN[:-1], *flags, "--", *command, log="run-")
    wait_for(lambda: len(steps(work)) >= count and "recognised" in work.read("run-err"))
    return run


@pytest.mark.parametrize(("framework", "folder"), [("trainer", "shared"), ("lightning", "")])
def test_a_checkpoint_goes_back_to_the_loop_that_wrote_it(work, framework, folder):
    work.env |= {"STAGES": "ab", "FAULTS": "kill@b:50", "FOLDER": folder}
    done = work.call(*RUN, PYTHON, JOB, framework)
    assert causes(work) == ["killed", None], done.stderr
    assert steps(work)[110:] == [f"a:{n}" for n in range(1, 61)] + [f"b:{n}" for n in range(41, 61)]
    assert work.read("weights") == undisturbed(work, [PYTHON, JOB, framework])


def test_a_sweep_that_skips_what_is_done_resumes_the_right_trial(work):
    work.env |= {"STAGES": "abc", "FAULTS": "kill@b:30", "STEPS": "40", "SKIPS_DONE": "1"}
    done = work.call(*RUN, PYTHON, JOB, "lightning")
    assert steps(work)[70:] == [f"b:{n}" for n in range(21, 41)] + [f"c:{n}" for n in range(1, 41)], done.stderr


def test_an_ordered_save_that_fails_does_not_fail_the_job(work):
    work.env |= {"STEPS": "300", "SAVE_STEPS": "0", "PACE": "0.5"}
    run = start_and_reach(work, [PYTHON, JOB, "trainer"], 1)
    (work.path / "out/a").rmdir()
    work.write("out/a", "a file is in the way")
    assert b"the save has failed" in work.call("save", "job").stderr
    reached = len(steps(work))
    wait_for(lambda: len(steps(work)) > reached + 1)
    assert run.poll() is None


def test_data_that_is_saved_with_torch_is_no_checkpoint(work):
    source = """
        import torch
        model = torch.nn.Linear(4, 1)
        optimizer = torch.optim.SGD(model.parameters(), 0.01)
        os.mkdir("rollouts")
        for step in range(1, 6):
            optimizer.step()
            torch.save(model.state_dict(), "last.pt")
            torch.save({"obs": torch.ones(999)}, f"rollouts/step_{step}.pt")
    """
    work.call("run", "--auto-cleanup", "--cleanup-at", "1", "--keep", "1", "--", *work.script(source))
    assert work.check("runs/job_1")["checkpoints"]["count"] == 1
    assert len(os.listdir(work.path / "rollouts")) == 5


def test_a_job_that_dies_early_in_its_second_loop_has_not_finished(work):
    work.env |= {"STAGES": "ab", "STEPS": "20", "FAULTS": "kill@b:9"}
    done = work.call(*RUN, PYTHON, JOB, "trainer")
    assert causes(work) == ["killed", None], done.stderr
    assert steps(work)[29:] == [f"b:{n}" for n in range(1, 21)]


@pytest.mark.parametrize(
    ("launcher", "reaches_all"),
    [
        ("torchrun", False),
        ("shell", True),
        pytest.param("python", False, marks=pytest.mark.long),
        pytest.param("torchrun", True, marks=pytest.mark.long),
        pytest.param("accelerate", False, marks=pytest.mark.long),
    ],
)
def test_a_sigterm_loses_no_step(work, launcher, reaches_all):
    work.env |= {"STEPS": "400", "SAVE_STEPS": "1000", "PACE": "0.1"}
    command = [*LAUNCHERS[launcher], JOB, "trainer"]
    run = start_and_reach(work, command, 13)
    for process in work.processes() if reaches_all else [run]:
        process.send_signal(signal.SIGTERM)
    assert run.wait() != 0
    assert work.record()["state"] == "stopped", work.read("run-err")
    work.write("hurry", "")
    again = work.call(*RUN, *command)
    assert b"since it continues runs/job_1" in again.stderr
    assert len(steps(work)) <= 401, work.read("run-err")
    assert work.read("weights") == undisturbed(work, command)


@pytest.mark.long
def test_twenty_preemptions_lose_at_most_a_step_each(work):
    work.env |= {"STEPS": "3000", "SAVE_STEPS": "5000"}
    command = [PYTHON, JOB, "trainer"]
    for number in range(20):
        run = start_and_reach(work, command, len(steps(work)) + 5 + number)
        os.killpg(run.pid, signal.SIGTERM) if number % 2 else run.terminate()
        run.wait()
    work.write("hurry", "")
    assert work.call(*RUN, *command).returncode == 0
    numbers = [int(step[2:]) for step in steps(work)]
    assert min(after - before for before, after in itertools.pairwise(numbers)) >= 0
    assert work.read("weights") == undisturbed(work, command)


@pytest.mark.parametrize("ranks", ["1", pytest.param("2", marks=pytest.mark.long)])
def test_lightning_saves_when_asked_and_by_the_clock(work, ranks):
    work.env |= {"ROWS": "800000", "DEVICES": ranks}
    run = start_and_reach(work, [PYTHON, JOB, "lightning"], 3, ["--save-every", "3s"])
    saved = work.call("save", "job")
    assert work.call("ckpt", "verify", saved.stdout.decode().strip()).returncode == 0, saved.stderr
    wait_for(lambda: len(list(work.path.rglob("trainsitter-step=*.ckpt"))) >= 2)
    assert work.call("stop", "job", "--after-checkpoint").returncode == 0
    run.wait()
    last = max(int(path.stem.split("=")[1]) for path in work.path.rglob("trainsitter-step=*.ckpt"))
    assert steps(work)[-1] == f"a:{last}", work.read("run-err")


def test_a_script_that_starts_over_is_stopped_before_it_overwrites(work):
    run = work.start(*RUN, *work.script(PLAIN))
    work.wait_for_text("err", "--resume-args '--resume-from {checkpoint}'")
    before = wait_for(lambda: work.json("ckpt", "verify", "last.pt") and (work.path / "last.pt").read_bytes())
    work.write("go", "")
    assert run.wait() != 0
    assert causes(work) == ["killed", "not_resuming"], work.read("err")
    assert (work.path / "last.pt").read_bytes() == before


def test_a_script_that_restores_itself_is_left_to(work):
    work.env["LOADS"] = "1"
    work.write("go", "")
    done = work.call(*RUN, *work.script(PLAIN))
    assert causes(work) == ["killed", None], done.stderr


# It saves in a way that the probe does not see.
UNPROBED = f"""
    sys.path.append({str(ROOT / "tests/e2e")!r})
    from harness import safetensors
    print("given", os.path.basename(os.environ.get("TRAINSITTER_CHECKPOINT", "none")))
    if os.path.exists("ends"): sys.exit(int(open("ends").read()))
    os.makedirs("deep/down", exist_ok=True)
    for step in range(1, 100_000):
        print(f"step {{step}} loss 1.0")
        time.sleep(0.05)
        if step == 20: open("deep/down/step_20.safetensors", "wb").write(safetensors(9999))
"""


def interrupted_run(work):
    job = work.script(UNPROBED)
    work.write("settings.yaml", "lr: 0.1")
    run = work.start(*RUN, *job)
    work.wait_for_text("runs/job_1/checkpoints.jsonl", "step_20")
    run.terminate()
    run.wait()
    work.write("ends", "0")
    return job


def test_an_unfinished_run_is_continued_from_checkpoints_that_were_found(work):
    assert work.call(*RUN, *interrupted_run(work)).stdout == b"given step_20.safetensors\n"


@pytest.mark.parametrize("changed", ["job.py", "settings.yaml"])
def test_a_changed_job_starts_anew_and_is_told_how_to_go_on(work, changed):
    job = interrupted_run(work)
    work.append(changed, "\n")
    done = work.call(*RUN, *job)
    assert done.stdout == b"given none\n"
    assert f"{changed} was changed; to go on with that, add --resume-from deep/down" in done.stderr.decode()


def test_a_finished_run_is_not_continued(work):
    job = interrupted_run(work)
    work.call(*RUN, *job)
    assert work.call(*RUN, *job).stdout == b"given none\n"


def test_a_file_of_metrics_is_found(work):
    source = """
        with open("history.csv", "w", buffering=1) as file:
            print("step,loss", file=file)
            for step in range(1, 100_000):
                print(step, "nan" if step > 30 else 2 / step, sep=",", file=file)
                time.sleep(0.02)
    """
    work.start("run", "--", *work.script(source))
    work.wait_for_text("err", "The loss is NaN at step 31")
    assert kinds(work.check("runs/job_1")) == ["non_finite"]


def test_a_file_that_was_found_early_gives_way_to_what_is_printed(work):
    source = """
        with open("history.csv", "w", buffering=1) as file:
            print("epoch,loss\\n0,nan", file=file)
            wait_for("go")
            for step in range(1, 10):
                print(f"step {step} loss 0.5", flush=True)
    """
    run = work.start("run", "--", *work.script(source))
    work.wait_for_text("err", "The loss is NaN")
    work.write("go", "")
    run.wait()
    assert work.record()["progress"]["step"] == 9


def test_a_job_without_a_framework_cannot_be_asked_to_save(work):
    work.start("run", "--name", "job", "--", "sleep", "999")
    work.record()
    refused = work.call("save", "job")
    assert refused.returncode == 3
    assert b"Trainer or Lightning" in refused.stderr
