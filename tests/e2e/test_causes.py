import pytest
from harness import causes, kinds

SETTINGS = """
alert-command = "true hunter2"

[[signature]]
pattern = 'lease \\d+ expired'
proof = "fatal"
cause = "storage_io"
advice = "Remount it."
"""
SKIPS = "OVERFLOW! Rank 0 Skipping step. Attempted loss scale: 1, reducing to 1"


def test_a_users_signature_reaches_run_watch_and_check(work):
    work.write("trainsitter.toml", SETTINGS)
    job = "echo step 1 loss 2; echo lease 7 expired; exit 1"
    work.call("run", "--name", "job", "--auto-restart", "--max-restarts", "1", "--", "sh", "-c", job)
    assert len(work.record()["attempts"]) == 2
    assert "hunter2" not in work.read("runs/job_1/run.json")

    log = work.write("log", "step 1 loss 2\nlease 7 expired\n")
    for verdict in (work.check("runs/job_1"), work.check(log), work.json("watch", log, "--check-once")):
        assert verdict["failure"]["cause"] == "storage_io"
        assert verdict["failure"]["advice"] == "Remount it."


def test_the_first_output_of_a_restarted_job_counts_to_its_own_attempt(work):
    work.write("trainsitter.toml", SETTINGS)
    job = "echo lease 7 expired; echo >> tries; echo step $(($(wc -l < tries) * 100)) loss 2; exit 1"
    work.call("run", "--name", "job", "--auto-restart", "--max-restarts", "40", "--", "sh", "-c", job)
    assert causes(work) == ["storage_io"] * 41


def test_findings_from_text_are_kept_with_the_run(work):
    job = f"echo CUDA is not available, using CPU; for i in $(seq 12); do echo '{SKIPS}'; echo step $i loss 2; done"
    work.call("run", "--name", "job", "--", "sh", "-c", job)
    assert sorted(kinds(work.check("runs/job_1"))) == ["cpu_fallback", "not_learning"]


def test_stop_on_ends_a_job_whose_every_step_is_skipped(work):
    job = f"for i in $(seq 12); do echo '{SKIPS}'; done; sleep 60"
    work.call("run", "--name", "job", "--stop-on", "not_learning", "--", "sh", "-c", job)
    assert work.check("runs/job_1")["failure"]["cause"] == "finding"


def test_the_output_is_heard_when_the_steps_are_in_a_file(work):
    job = "echo CUDA is not available, using CPU; for i in 1 2 3; do echo step $i loss 2 >> m.log; sleep 0.4; done"
    work.call("run", "--name", "job", "--metrics", "m.log", "--", "sh", "-c", job)
    assert kinds(work.check("runs/job_1")) == ["cpu_fallback"]


@pytest.mark.parametrize(
    "lines",
    [
        ["Epoch 1/9 loss 0.9", "Total training time: 1 min", "Epoch 2/9 loss 0.8", "Total training time: 2 min"],
        ["Fold 1/5", "Epoch 1/2 loss 0.9", "Epoch 2/2 loss 0.8", "Fold 2/5"],
    ],
)
def test_the_end_of_an_epoch_or_a_fold_is_not_the_jobs(work, lines):
    source = f"""
        if not os.path.exists("died"):
            open("died", "w").close()
            for line in {lines}:
                print(line, flush=True)
            raise ConnectionResetError(104, "Connection reset by peer")
    """
    assert work.call("run", "--auto-restart", "--", *work.script(source)).returncode == 0


def test_a_program_that_the_job_runs_may_fail(work):
    source = """
        import subprocess
        print("step 9/9 loss 0.5", flush=True)
        subprocess.run([sys.executable, "-c", "answer"])
    """
    assert work.call("run", "--auto-restart", "--", *work.script(source)).returncode == 0


def test_a_closing_line_does_not_hide_an_error_short_of_the_total(work):
    work.write(
        "log",
        'step 9/99 loss 0.5\nTraceback (most recent call last):\n  File "a.py", line 3, in main\n'
        "torch.OutOfMemoryError: CUDA out of memory.\nTotal training time: 0:03:12\n",
    )
    assert work.check("log")["failure"]["cause"] == "gpu_oom"
