"""A run resumes from, moves and deletes only its own checkpoints, and always has one to go back to."""

import os
import signal
import textwrap

import pytest
from harness import ROOT, backdate, causes, is_running, safetensors, wait_for

PRELUDE = f"""
sys.path[:0] = {[str(ROOT / "tests/e2e"), str(ROOT / "tests/e2e/jobs")]}
from plain_saves import *
note_start()
"""
RESTARTS = ["--auto-restart", "--checkpoints", "out"]
CLEANS = ["--auto-cleanup", "--cleanup-at", "0", "--keep", "1"]
TRAINS_ONCE = "if not GIVEN: train(10, 20)"
LAST = "out/last.safetensors"


def script(work, source, name="job.py"):
    return work.script(PRELUDE + textwrap.dedent(source), name)


def run(work, job, *options):
    """Run the job to its end, and return what was said."""
    done = work.call("run", *RESTARTS, *options, "--", *job)
    assert done.returncode == 0, done.stderr.decode()
    return done.stderr.decode()


def start(work, job, *options, name="job"):
    return work.start("run", "--name", name, *RESTARTS, *options, "--", *job, log=f"{name}-")


def given(work):
    return work.read("given").split()


def listing(work, folder="out"):
    return sorted(os.listdir(work.path / folder))


def named(*steps):
    return [f"checkpoint-{step}" for step in steps]


def save_long_ago(work, step, folder="out", **options):
    path = work.path / work.write(f"{folder}/checkpoint-{step}/model.safetensors", "")
    path.write_bytes(safetensors(**options))
    backdate(path.parent, minutes=100 - step)


def wait_until_recorded(work, checkpoint, run="runs/job_1"):
    work.wait_for_text(f"{run}/checkpoints.jsonl", f'/{checkpoint}"')


def spares(work):
    return list(work.path.glob("runs/*/.spare-*/*")) + list(work.path.glob(".*.trainsitter/.spare-*/*"))


def wait_for_spare(work, content):
    def holds_it():
        # Until it is recorded, a copy is given up if its original changes.
        records = "".join(path.read_text() for path in work.path.glob("runs/*/checkpoints.jsonl"))
        try:
            return any(spare.read_bytes() == content and spare.parent.name in records for spare in spares(work))
        except FileNotFoundError:  # It is being renewed.
            return False

    wait_for(holds_it)


def set_aside(work):
    return sorted(path.name for path in work.path.glob("runs/*/.set-aside/*"))


def test_the_same_command_continues_and_says_so(work):
    job = script(work, TRAINS_ONCE)
    run(work, job)
    said = run(work, job)
    assert given(work) == ["none", "out/checkpoint-20"], said
    assert "given out/checkpoint-20, since it continues runs/job_1" in said, "it names the checkpoint and the run"


def test_another_command_is_given_none_and_says_so(work):
    job = script(work, TRAINS_ONCE)
    run(work, [*job, "--lr", "0.1"])
    said = run(work, [*job, "--lr", "0.2"])
    assert given(work) == ["none", "none"], said
    assert "written by another command, in runs/job_1" in said, "it names the run that wrote them"
    assert "--resume-from" in said, "it says how to resume all the same"


def test_the_only_series_of_an_unknown_writer_is_taken(work):
    save_long_ago(work, 10)
    said = run(work, script(work, "log(11)"))
    assert given(work) == ["out/checkpoint-10"], said
    assert "no other command is known to have written" in said, "it says why"


def test_none_is_taken_from_several_series(work):
    save_long_ago(work, 10, "out/small")
    save_long_ago(work, 20, "out/large")
    said = run(work, script(work, "log(1)"))
    assert given(work) == ["none"], said
    assert "several series" in said, "it says why"


@pytest.mark.parametrize(("path", "expected"), [("out/checkpoint-10", 10), ("out", 20)])
def test_resume_from_takes_another_commands_checkpoint(work, path, expected):
    job = script(work, TRAINS_ONCE)
    run(work, [*job, "--lr", "0.1"])
    said = run(work, [*job, "--lr", "0.2"], "--resume-from", path)
    assert given(work) == ["none", f"out/checkpoint-{expected}"], said
    assert "as --resume-from asks" in said, "it says why"
    assert listing(work) == named(10, 20), "the other command's checkpoints stay"


def test_resume_from_a_bad_checkpoint_starts_nothing(work):
    save_long_ago(work, 10, nan=True)
    done = work.call("run", *RESTARTS, "--resume-from", "out/checkpoint-10", "--", *script(work, "log(11)"))
    assert done.returncode != 0, done.stderr
    assert b"NaN" in done.stderr, "it says what is wrong"
    assert given(work) == [], "the job was not started"


def test_fresh_takes_none_and_leaves_them_alone(work):
    job = script(work, "log(1) if os.path.exists('out') else train(10, 20)")
    run(work, job)
    said = run(work, job, "--fresh")
    assert given(work) == ["none", "none"], said
    assert listing(work) == named(10, 20), "the earlier run's checkpoints stay"


@pytest.mark.parametrize("takes_a_step", [False, True])
def test_a_run_that_ends_without_a_step_says_so(work, takes_a_step):
    save_long_ago(work, 20)
    said = run(work, script(work, "log(21)" if takes_a_step else "print('nothing is left to do')"))
    assert ("checkpoint-20, which may be its final one" in said) != takes_a_step, said


def test_nothing_is_moved_for_a_missing_command(work):
    save_long_ago(work, 10)
    save_long_ago(work, 20, nan=True)
    done = work.call("run", *RESTARTS, "--", "./missing")
    assert done.returncode != 0, done.stderr.decode()
    assert listing(work) == named(10, 20), done.stderr.decode()


def test_nothing_is_moved_for_a_job_that_fails_before_its_first_step(work):
    save_long_ago(work, 10)
    save_long_ago(work, 20, nan=True)
    done = work.call("run", *RESTARTS, "--max-restarts", "1", "--", *script(work, "sys.exit(2)"))
    assert done.returncode == 2, done.stderr.decode()
    assert listing(work) == named(10, 20), done.stderr.decode()


def test_a_bad_checkpoint_is_moved_only_after_the_first_step(work):
    save_long_ago(work, 10)
    save_long_ago(work, 20, nan=True)
    running = start(work, script(work, "wait_for('go'); step_until('end', 10)"))
    assert wait_for(lambda: given(work)) == ["out/checkpoint-10"], work.read("job-err")
    work.record()
    assert listing(work) == named(10, 20), "the job has taken no step yet"
    work.write("go", "")
    work.wait_for_text("job-err", "moved out/checkpoint-20")
    assert listing(work) == named(10), "nothing of ours is left in the job's folder"
    assert set_aside(work) == ["checkpoint-20.1"], "it is kept in the run folder"
    work.write("end", "")
    assert running.wait() == 0, work.read("job-err")


def test_none_is_taken_from_a_live_run(work):
    start(work, script(work, "train(10); wait_for('end')", "other.py"), name="other")
    wait_until_recorded(work, "checkpoint-10", "runs/other_1")
    said = run(work, script(work, "log(1)"))
    assert given(work) == ["none", "none"], said
    assert "runs/other_1 is still writing" in said, "it names the live run"


def test_a_restart_neither_takes_nor_moves_a_live_runs_checkpoints(work):
    source = """
        wait_for('saved')
        train(30, folder='out/other')
        write('out/other/checkpoint-40/model.safetensors', safetensors(nan=True))
        wait_for('end')
    """
    work.start("run", "--name", "other", "--checkpoints", "out", "--", *script(work, source, "other.py"), log="other-")
    work.record("runs/other_1")
    wait_for(lambda: given(work))
    source = """
        if not GIVEN:
            train(10, folder='out/own')
            write('saved', b'')
            wait_for('crash')
            crash()
        log(11)
    """
    running = start(work, script(work, source))
    work.wait_for_text("other-err", "checkpoint-40 is corrupt")
    work.write("crash", "")
    assert running.wait() == 0, work.read("job-err")
    assert given(work)[1:] == ["none", "out/own/checkpoint-10"], work.read("job-err")
    assert listing(work, "out/other") == named(30, 40), "even the other run's bad one stays"


def test_cleanup_spares_a_live_runs_checkpoints(work):
    source = "wait_for('go'); train(10, 20, 30, folder='out/other'); wait_for('end')"
    start(work, script(work, source, "other.py"), name="other")
    wait_for(lambda: given(work))
    source = "write('go', b''); train(10, 20, 30, folder='out/own'); step_until('end', 30)"
    running = start(work, script(work, source), *CLEANS)
    work.wait_for_text("job-err", "deleted out/own/checkpoint-20")
    work.write("end", "")
    assert running.wait() == 0, work.read("job-err")
    assert listing(work, "out/own") == named(30), "its own are pruned"
    assert listing(work, "out/other") == named(10, 20, 30), work.read("job-err")


@pytest.mark.parametrize("replaces", [False, True])
def test_a_torn_only_checkpoint_is_replaced_by_its_spare(work, replaces):
    source = f"""
        if not GIVEN:
            log(10)
            write({LAST!r}, safetensors(100))
            wait_for('go')
            log(20)
            write({LAST!r}, safetensors(100)[:200], replaces={replaces})
            crash()
        write('loaded', Path(GIVEN).read_bytes())
        log(11)
    """
    running = start(work, script(work, source))
    wait_for_spare(work, safetensors(100))
    work.write("go", "")
    assert running.wait() == 0, work.read("job-err")
    assert given(work) == ["none", LAST], "the spare is put back where the job looks for it"
    assert (work.path / "loaded").read_bytes() == safetensors(100), "the job reads the whole one"
    assert set_aside(work) == ["last.safetensors.1"], "the torn one is kept"
    assert listing(work) == ["last.safetensors"], "nothing of ours is in the job's folder"


def test_nan_weights_roll_back_to_the_spare_with_no_loss_logged(work):
    source = f"""
        if not GIVEN:
            write({LAST!r}, safetensors(100))
            wait_for('go')
            write({LAST!r}, safetensors(100, nan=True), replaces=True)
            wait_for('never')
        write('loaded', Path(GIVEN).read_bytes())
    """
    running = start(work, script(work, source))
    wait_for_spare(work, safetensors(100))
    work.write("go", "")
    assert running.wait() == 0, work.read("job-err")
    assert causes(work) == ["non_finite", None], work.read("job-err")
    assert (work.path / "loaded").read_bytes() == safetensors(100), "the job reads the finite weights"


def test_the_spare_is_renewed_outside_the_jobs_folder_and_removed_at_the_end(work):
    source = f"""
        log(10)
        write({LAST!r}, safetensors(100))
        wait_for('go')
        log(20)
        write({LAST!r}, safetensors(101))
        step_until('end', 20)
    """
    running = start(work, script(work, source))
    wait_for_spare(work, safetensors(100))
    work.write("go", "")
    wait_for_spare(work, safetensors(101))
    assert listing(work) == ["last.safetensors"], "nothing of ours is in the job's folder"
    work.write("end", "")
    assert running.wait() == 0, work.read("job-err")
    assert spares(work) == [], "the job's own checkpoint is good"


def test_a_spare_that_is_the_last_good_one_outlives_its_run(work):
    source = f"""
        if not GIVEN:
            log(10)
            write({LAST!r}, safetensors(100))
            wait_for('go')
            write({LAST!r}, safetensors(100)[:200])
            crash()
        write('loaded', Path(GIVEN).read_bytes())
        log(11)
    """
    job = script(work, source)
    running = start(work, job, "--max-restarts", "0")
    wait_for_spare(work, safetensors(100))
    work.write("go", "")
    assert running.wait() != 0, work.read("job-err")
    assert [spare.read_bytes() for spare in spares(work)] == [safetensors(100)], work.read("job-err")
    said = run(work, job)
    assert work.read("loaded"), said
    assert (work.path / "loaded").read_bytes() == safetensors(100), "the next run continues from it"


@pytest.mark.parametrize("kills_watcher", [False, True])
def test_a_hold_prevents_cleanup(work, kills_watcher):
    source = """
        wait_for('go')
        train(10, 20, 30)
        wait_for('more')
        train(40)
        step_until('end', 40)
    """
    running = start(work, script(work, source), *CLEANS)
    work.record()
    assert work.call("hold", "job", "10m").returncode == 0
    work.wait_for_text("job-err", "on hold")
    work.write("go", "")
    wait_until_recorded(work, "checkpoint-30")
    if kills_watcher:
        watcher = work.record()["watcher"]["pid"]
        os.kill(watcher, signal.SIGKILL)
        wait_for(lambda: work.record()["watcher"]["pid"] != watcher)
    # By the time that another has settled, the first three would have been pruned.
    work.write("more", "")
    wait_until_recorded(work, "checkpoint-40")
    assert listing(work) == named(10, 20, 30, 40), work.read("job-err")
    work.call("hold", "job", "0")
    wait_for(lambda: listing(work) == named(40))
    work.write("end", "")
    assert running.wait() == 0, work.read("job-err")


@pytest.mark.parametrize(
    "ending",
    ["step_until('never', 10)", "write('out/checkpoint-10/trainer_state.json', b'{}'); wait_for('never')"],
    ids=["steps go on", "a marker"],
)
def test_stop_after_a_checkpoint_waits_through_a_slow_save(work, ending):
    source = f"""
        log(10)
        wait_for('go')
        write('out/checkpoint-10/encoder.safetensors', safetensors())
        wait_for('more')
        write('out/checkpoint-10/decoder.safetensors', safetensors())
        {ending}
    """
    running = start(work, script(work, source))
    work.record()
    assert work.call("stop", "job", "--after-checkpoint").returncode == 0
    backdate(work.path / "runs/job_1", minutes=1)
    work.write("go", "")
    # The first part has now settled and been verified, and looks like a whole checkpoint.
    wait_for(lambda: spares(work))
    # Each of these is heeded in a later round of decisions.
    work.call("hold", "job")
    work.wait_for_text("job-err", "on hold")
    work.call("hold", "job", "0")
    work.wait_for_text("job-err", "hold has ended")
    assert "stopping the job" not in work.read("job-err"), "the save is not over"
    assert is_running(work.record()["attempts"][0]["pid"]), "the save is not over"
    work.write("more", "")
    assert running.wait() == 128 + signal.SIGTERM, work.read("job-err")
    assert work.record()["state"] == "stopped", work.read("job-err")
    assert "decoder.safetensors" in listing(work, "out/checkpoint-10"), "the save was finished"
