"""Restarts, on real PyTorch and on small scripts."""

import json
import os
import signal

import pytest
from harness import PYTHON, RECOVERS, ROOT, TORCHRUN, backdate, causes, is_running, safetensors, wait_for
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

FAULTY = [*TORCHRUN, str(ROOT / "bench" / "faulty_job.py")]
COUNTS_ATTEMPTS = "\n    open('attempts', 'a').write('x'); attempt = os.path.getsize('attempts')\n"


def test_each_fault_ends_in_the_undisturbed_weights(work):
    def train(fault, *options):
        place = work.inside(fault)
        done = place.call(*RECOVERS, *options, "--", *FAULTY, fault)
        assert done.returncode == 0, done.stderr.decode()
        assert place.processes() == [], done.stderr.decode()
        return place

    calm = train("none").read("weights")
    killed, torn, broken, hung = train("kill"), train("mid-save"), train("nan"), train("sleep", "--hang-timeout", "10s")
    for place, cause in (killed, "killed"), (torn, "killed"), (broken, "non_finite"), (hung, "hang"):
        assert place.read("weights") == calm
        assert causes(place) == [cause, None]
        steps = EventAccumulator(str(place.path / "runs/job_1")).Reload().Scalars("loss")
        assert [point.step for point in steps] == list(range(1, 61))
    assert (torn.path / "runs/job_1/.set-aside/checkpoint-40.1/model.pt").exists()
    assert "backward (faulty_job.py:" in hung.read("runs/job_1/evidence-1.txt")
    assert "rank 1 is in fetch_batch (faulty_job.py:" in hung.read("runs/job_1/evidence-1.txt")
    account = hung.check("runs/job_1")["run"]["time"]
    assert account["stalled_seconds"] > 10
    assert account["repeated_seconds"] > 0


def test_an_unedited_trainer_recovers_from_a_half_written_checkpoint(work):
    trainer = [PYTHON, str(ROOT / "tests/e2e/jobs/trainer.py")]
    assert work.spawn([*trainer, "--max_steps", "30"]).wait() == 0
    os.truncate(work.path / "out/checkpoint-30/optimizer.pt", 1000)
    (work.path / "out/checkpoint-30/trainer_state.json").unlink()
    done = work.call(*RECOVERS[:-1], "--resume_from_checkpoint {checkpoint}", "--", *trainer)
    progress = work.check("runs/job_1")["progress"]
    assert done.returncode == 0, done.stderr
    assert progress["step"] == 40
    assert progress["loss_points"] == 4
    assert work.call("ckpt", "verify", "out").returncode == 0, "the torn one has been saved again"


@pytest.mark.parametrize(
    ("source", "options", "attempts", "reason"),
    [
        ("{}['key']", [], 1, "cannot help with user_code"),
        (
            "print('step 1/9 loss 2'); open('a.py', 'w').write('raise BrokenPipeError(32, \"Broken pipe\")'); "
            "os.system(sys.executable + ' a.py')",
            [],
            1,
            "status 0",
        ),
        ("os.kill(os.getpid(), 15)", [], 1, "stopped from outside"),
        ("print(f'step {attempt}/9 loss 2'); os.abort()", ["--max-restarts", "1"], 2, "--max-restarts is 1"),
        ("os.abort()", [], 3, "3 attempts in a row"),
        ("os.kill(os.getpid(), 11)", [], 2, "segfault came back at the same place"),
        ("print('step 9/9 loss 2'); os.kill(os.getpid(), 11)", [], 1, "finished its steps"),
        ("[print(f'step {n}/99 loss', 2 if n < 5 else 'nan') for n in range(9)]; wait_for('go')", [], 2, "same place"),
    ],
)
def test_gives_up_with_a_reason(work, source, options, attempts, reason):
    done = work.call(*RECOVERS, *options, "--", *work.script(COUNTS_ATTEMPTS + "    " + source))
    assert done.returncode != 0
    assert len(work.read("attempts")) == attempts
    assert reason in done.stderr.decode()


def test_an_outside_term_never_restarts_even_between_attempts(work):
    run = work.start(*RECOVERS, "--", *work.script(COUNTS_ATTEMPTS + "    os.abort()"), log="run-")
    work.wait_for_text("run-err", "restarting in")
    run.terminate()
    assert run.wait() == 134
    assert work.read("attempts") == "xx"


def test_a_job_that_starts_over_is_stopped_before_it_saves(work):
    source = f"""
    print(sys.argv[1:], os.environ.get("TRAINSITTER_CHECKPOINT")); print("step 1 loss 9")
    if attempt > 1: wait_for("never")
    print("step 500 loss 2"); wait_for("go")
    os.mkdir("out"); open("out/model_7.safetensors", "wb").write({safetensors()!r}); os.abort()
    """
    run = work.start(*RECOVERS, "--", *work.script(COUNTS_ATTEMPTS + source), log="run-")
    work.record()
    wait_for(lambda: work.check("runs")["progress"]["step"] == 500)
    work.write("go", "")
    checkpoint = str(work.path / "out/model_7.safetensors")
    assert run.wait() == 137
    assert causes(work) == ["unknown", "not_resuming"]
    assert f"['--resume', '{checkpoint}'] {checkpoint}" in work.read("run-out")


def test_retry_args_follow_their_cause(work):
    source = "    print(sys.argv[1:])\n    if attempt < 3: raise RuntimeError('CUDA out of memory')"
    ladder = ["--retry-args", "gpu_oom=--batch 16", "--retry-args", "gpu_oom=--batch 8"]
    done = work.call("run", "--auto-restart", *ladder, "--", *work.script(COUNTS_ATTEMPTS + source))
    assert done.returncode == 0, done.stderr
    assert done.stdout == b"[]\n['--batch', '16']\n['--batch', '8']\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_that_a_handler_turns_into_a_failure_is_final(work, number):
    source = """
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    try: print("step 1/9 loss 2"); wait_for("never")
    except KeyboardInterrupt: sys.exit(1)
    """
    run = work.start("run", "--auto-restart", "--", *work.script(source))
    work.wait_for_text("out", "step 1")
    os.kill(work.record()["attempts"][0]["pid"], number)
    assert run.wait() == 1
    assert len(causes(work)) == 1
    assert work.record()["state"] == "stopped"


def test_the_hook_leaves_no_trace_in_an_interrupted_jobs_traceback(work):
    done = work.call("run", "--auto-restart", "--", *work.script("os.kill(os.getpid(), 2); time.sleep(9)"))
    assert b"KeyboardInterrupt" in done.stderr
    assert b"sitecustomize" not in done.stderr


@pytest.mark.parametrize("monitor_interval", ["0.1", "8"])
def test_a_launchers_term_to_the_surviving_ranks_is_not_final(work, monitor_interval):
    source = """
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    if os.path.exists("struck"): sys.exit()
    for step in range(1, 999):
        print(f"step {step} loss 2"); time.sleep(0.1)
        if step == 30 and os.environ["RANK"] == "1": open("struck", "w"); os.kill(os.getpid(), 9)
    """
    launcher = [*TORCHRUN, "--monitor-interval", monitor_interval]
    done = work.call("run", "--name", "job", "--auto-restart", "--", *launcher, work.script(source)[1])
    assert done.returncode == 0, done.stderr
    assert causes(work) == ["killed", None]


def test_a_resumed_job_may_count_within_an_epoch_and_fail_on_other_files(work):
    (work.path / work.write("out/step_40.safetensors", "")).write_bytes(safetensors())
    backdate(work.path / "out")
    job = work.script("print('Epoch 3/4 step 1/20 loss 2'); time.sleep(1); raise OSError('BadZipFile: shard 7')")
    work.call(*RECOVERS, "--", *job)
    assert causes(work) == ["checkpoint_corrupt"]
    assert os.listdir(work.path / "out") == ["step_40.safetensors"]


def test_watch_does_not_hold_an_old_log_against_a_new_job(work):
    work.write("train.log", "step 1 loss 2\nstep 2 loss nan\n")
    backdate(work.path)
    job = work.spawn(work.script("wait_for('go')"))
    options = ["--auto-restart", "--stop-on", "non_finite", "--hang-timeout", "1s", "--interval", "0.5"]
    work.start("watch", "train.log", "--pid", str(job.pid), *options)
    wait_for(lambda: work.read("out").count("disk ") > 6)
    assert job.poll() is None


def test_metrics_are_followed_into_the_next_version_folder(work):
    source = """
    os.makedirs(f"logs/version_{attempt - 1}")
    steps = range(1, 9) if attempt == 1 else range(7, 11)
    with open(f"logs/version_{attempt - 1}/metrics.csv", "w") as table:
        print("step,loss", *(f"{n},{1 / n}" for n in steps), sep="\\n", file=table)
    if attempt == 1: wait_for("go"); os.abort()
    """
    run = work.start("run", "--auto-restart", "--metrics", "logs", "--", *work.script(COUNTS_ATTEMPTS + source))
    work.record()
    work.write("go", "")
    assert run.wait() == 0
    assert work.check("runs/job_1")["progress"]["step"] == 10
    backdate(work.path / "logs/version_0", minutes=1)
    assert work.check("logs")["progress"]["step"] == 10


def test_stop_on(work):
    job = work.script("signal.signal(15, lambda *_: sys.exit(0)); print('step 1 loss nan'); wait_for('go')")
    assert work.call("run", "--stop-on", "non_finite,hang", "--", *job).returncode == 143
    assert causes(work) == ["non_finite"]


def test_a_hold_suspends_the_restart(work):
    source = "    if attempt == 1: wait_for('go'); print('step 1/9 loss 2'); time.sleep(999)"
    run = work.start("run", "--auto-restart", "--hang-timeout", "1s", "--", *work.script(COUNTS_ATTEMPTS + source))
    work.record()
    assert work.call("hold", "job", "10m").returncode == 0
    work.wait_for_text("err", "on hold")
    work.write("go", "")
    work.wait_for_text("err", "critical hang")
    assert is_running(work.record()["attempts"][0]["pid"])
    work.call("hold", "job", "0")
    assert run.wait() == 0
    assert causes(work) == ["hang", None]
    assert work.read("err").index("hold has ended") < work.read("err").index("stopping the job")


def test_stop_after_a_checkpoint(work):
    source = "for step in range(1, 9999): print(f'step {step} loss 2', flush=True); time.sleep(0.1)"
    run = work.start("run", "--checkpoints", "saved", "--", *work.script(source))
    work.record()
    assert work.call("stop", "job", "--after-checkpoint").returncode == 0
    backdate(work.path / "runs/job_1", minutes=1)
    (work.path / "saved").mkdir()
    assert run.poll() is None
    (work.path / "saved/step_1.safetensors").write_bytes(safetensors())
    assert run.wait() == 143
    assert work.record()["state"] == "stopped"


def test_the_stack_hook_chains_to_the_users_sitecustomize(work):
    work.write("site/sitecustomize.py", "print('theirs')")
    env = work.env | {"PYTHONPATH": "site"}
    done = work.call(
        "run", "--auto-restart", "--", PYTHON, "-c", "import sitecustomize as s; print(s.__file__)", env=env
    )
    assert done.stdout.decode().split() == ["theirs", str(work.path / "site/sitecustomize.py")]


@pytest.mark.parametrize("restarts", [True, False])
def test_watch_recovers_a_job_that_it_did_not_start(work, restarts):
    source = "    print(f'step {attempt}/2 loss 2', flush=True); time.sleep(999 if attempt == 1 else 0)"
    script = work.script(COUNTS_ATTEMPTS + source)
    job = work.spawn(script, stdout=(work.path / "train.log").open("a"))
    arguments = ["watch", "train.log", "--pid", str(job.pid), "--auto-restart"]
    first = work.start(*arguments, "--interval", "0.2")
    work.wait_for_text("out", "step 1 of 2")
    assert b"another trainsitter is in charge" in work.call(*arguments).stderr
    first.terminate()
    first.wait()
    done = work.call(*arguments, "--hang-timeout", "1s", *(["--restart-command", " ".join(script)] if restarts else []))
    assert job.wait() == -signal.SIGTERM
    assert ("step 2/2" in work.read("train.log")) == restarts
    assert (b"no --restart-command" in done.stderr) != restarts
    wait_for(lambda: not work.processes())


@pytest.mark.parametrize("options", [[], ["--restart-on", "unknown"]])
def test_watch_can_be_held_and_leaves_a_killed_job_dead(work, options):
    script = work.script(
        COUNTS_ATTEMPTS + "    print(f'step {attempt}/2 loss 2', flush=True); wait_for(f'go{attempt}')"
    )
    work.write("go2", "")
    job = work.spawn(script, stdout=(work.path / "train.log").open("a"))
    work.wait_for_text("train.log", "step 1")
    restart = ["--auto-restart", "--restart-command", " ".join(script), *options]
    watch = work.start("watch", "train.log", "--pid", str(job.pid), *restart)
    work.record("runs/watch_1")
    assert work.call("hold", "watch").returncode == 0
    wait_for(lambda: json.loads(work.read("runs/watch_1/policy.json") or "{}").get("is_held"))
    job.kill()
    wait_for(lambda: json.loads(work.read("runs/watch_1/policy.json"))["attempt"]["is_over"])
    assert watch.poll() is None
    work.call("hold", "watch", "0")
    watch.wait()
    assert ("step 2/2" in work.read("train.log")) == bool(options)
    assert ("vanished" in work.read("err")) == (not options)
