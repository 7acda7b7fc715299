"""--mirror, to a folder and to a real S3 server."""

import json
import os
import random
import shutil
import signal
import subprocess
import time

import pytest
from harness import PYTHON, ROOT, kinds, safetensors, wait_for

from bench.s3_server import SECRET, TOOLS, S3Server

TRAINER = [PYTHON, str(ROOT / "tests/e2e/jobs/framework_job.py"), "trainer"]
SAVES = [PYTHON, str(ROOT / "tests/e2e/jobs/paced_saves.py")]
REMOTE = "s3:bucket/exp"


@pytest.fixture
def server(work):
    if not (TOOLS / "minio").exists():
        pytest.skip("MinIO and rclone come from conda-forge")
    server = S3Server(work.path / "server")
    work.env |= server.variables
    server.start()
    yield server
    server.stop()


@pytest.fixture
def machine(work):
    return work.inside("machine")


@pytest.fixture
def folder(work):
    return work.path / "mirror"


def mirrored(place, job=SAVES, *flags):
    named = ["--checkpoints", "out"] if job == SAVES else []
    return ["run", "--name", "job", "--auto-restart", "--mirror", str(place), *named, *flags, "--", *job]


def wipe(machine):
    """As when it vanishes: nothing gets a last word."""
    while processes := machine.processes():
        for number in signal.SIGSTOP, signal.SIGKILL:
            subprocess.run(["kill", f"-{number.value}", *(str(one.pid) for one in processes)], capture_output=True)
    for path in machine.path.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def whole_copies(root):
    """MinIO keeps an object as a folder of its name."""
    return sorted(root.glob("manifests/*.json"))


def held(folder):
    return [os.path.basename(json.loads(path.read_text())["path"]) for path in whole_copies(folder)]


def run_to(machine, place, step, *flags):
    """The job saves that step, and fails."""
    return machine.call(
        *mirrored(place, SAVES, "--max-restarts", "0", *flags), env=machine.env | {"FAILS_AT": str(step)}
    )


def test_a_trainer_whose_disk_is_wiped_twice_ends_as_an_undisturbed_one(work, server):
    work.env |= {"STEPS": "400", "PACE": "0.2", "SAVE_STEPS": "10"}
    alone, machine = work.inside("alone"), work.inside("machine")
    stored = server.folder / "data/bucket/exp"
    for _ in range(2):
        before = set(whole_copies(stored))
        machine.start(*mirrored(REMOTE, TRAINER), log="run-")
        wait_for(lambda: set(whole_copies(stored)) - before)  # noqa: B023
        wipe(machine)
    for place in alone, machine:
        place.write("hurry", "")
    undisturbed = alone.spawn(TRAINER)
    done = machine.call(*mirrored(REMOTE, TRAINER))
    assert undisturbed.wait() == 0
    assert machine.read("weights") == alone.read("weights"), done.stderr
    assert int(machine.read("steps").split()[0][2:]) > 20, "it started over"
    assert len(machine.record()["attempts"]) == 3, "it is not the same run"
    assert b"with " + str(machine.path / "out/a/checkpoint-400").encode() in done.stderr
    laptop = work.inside("laptop")
    assert laptop.check(REMOTE)["progress"]["step"] == 400
    assert [run["state"] for run in laptop.json("ls", REMOTE)["runs"]] == ["finished"]
    assert laptop.call("report", REMOTE).returncode == 0


def test_a_restored_checkpoint_goes_to_the_loop_that_saved_it(work, folder):
    work.env |= {"STAGES": "ab", "FAULTS": "kill@b:50"}
    first, second = work.inside("first"), work.inside("second")
    second.write("killed", "")
    job = [*TRAINER[:-1], "lightning"]
    for place in first, second:
        place.call(*mirrored(folder, job, "--max-restarts", "0"))
    assert second.read("steps").split() == [f"a:{n}" for n in range(1, 61)] + [f"b:{n}" for n in range(41, 61)]


def test_it_keeps_the_newest_three_and_the_best_and_what_is_not_ours(machine, folder):
    machine.env |= {"BEST": "1"}
    (folder / "saves").mkdir(parents=True)
    (folder / "saves/notes.txt").write_text("mine")
    for step in range(1, 6):
        run_to(machine, folder, step)
    assert held(folder) == [*(f"step-{step}.safetensors" for step in (1, 3, 4, 5)), "trainer_state.json"]
    assert len(list(folder.glob("saves/*/*"))) == 5
    assert (folder / "saves/notes.txt").exists()
    wipe(machine)
    run_to(machine, folder, 5)
    assert sorted(path.name for path in machine.path.glob("out/step-*")) == ["step-1.safetensors", "step-5.safetensors"]


def test_a_damaged_copy_is_passed_over_in_any_working_folder(work, machine, folder):
    for step in 1, 2:
        run_to(machine, folder, step)
    [newest] = folder.glob("saves/*/step-2.safetensors")
    newest.write_bytes(newest.read_bytes()[:-1] + b"\1")
    other = work.inside("other")
    done = run_to(other, folder, 3)
    assert b"is damaged" in done.stderr
    assert f"resumed from {other.path}/out/step-1.safetensors" in done.stdout.decode()


def test_a_final_model_that_is_written_unseen_as_the_job_ends_is_sent(machine, folder):
    source = f"""
    from pathlib import Path
    def save(name):
        Path("out", name).mkdir(parents=True)
        Path("out", name, "model.safetensors").write_bytes({safetensors()!r})
    print("step 1 loss 1", flush=True)
    save("steps/checkpoint-1")
    wait_for("go")
    save("final")
    os._exit(0)
    """
    run = machine.start(*mirrored(folder, machine.script(source), "--checkpoints", "out"), log="run-")
    wait_for(lambda: held(folder))
    machine.write("go", "")
    assert run.wait() == 0, machine.read("run-err")
    paths = [json.loads(path.read_text())["path"] for path in whole_copies(folder)]
    assert str(machine.path / "out/final/model.safetensors") in paths


def test_all_that_a_job_leaves_with_its_checkpoints_comes_back(work, folder):
    weights = ["fold0/checkpoint-9/model", *(f"fold1/checkpoint-{step}/model" for step in (1, 2)), "final/model"]
    others = ["fold1/last_checkpoint", "config.json", "model.onnx"]
    source = f"""
    from pathlib import Path
    if os.path.exists("out"): sys.exit(1)
    for name in {weights}:
        Path("out", name).parent.mkdir(parents=True)
        Path("out", name + ".safetensors").write_bytes({safetensors()!r})
        print("step 1 loss 1", flush=True); time.sleep(0.3)
    for name in {others}: Path("out", name).write_text("checkpoint-2")
    os.symlink("checkpoint-2", "out/fold1/latest")
    sys.exit(1)
    """
    first, second = work.inside("first"), work.inside("second")
    for place in first, second:
        place.call(*mirrored(folder, place.script(source), "--checkpoints", "out", "--max-restarts", "0"))
    wanted = [f"{name}.safetensors" for name in weights if name != weights[1]] + others + ["fold1/latest"]
    assert [name for name in wanted if not (second.path / "out" / name).exists()] == []


def test_a_later_save_on_a_disk_that_has_survived_is_not_displaced(work, machine, folder):
    machine.env |= {"WAY": "overwrites"}
    run_to(machine, folder, 1)
    lagging = shutil.copytree(folder, work.path / "lagging")
    run_to(machine, folder, 5)
    shutil.rmtree(machine.path / "runs")
    assert run_to(machine, lagging, 6).stdout.decode().splitlines()[1:] == [f"step 6 loss {1 / 6}"]


def test_a_copy_that_keeps_failing_does_not_pile_up(work, server):
    machine = work.inside("machine")
    refusing = f'#!/bin/sh\ncase "$*" in *saves/*) echo >>{work.path}/tries; exit 1;; esac\nexec {TOOLS}/rclone "$@"'
    (work.path / work.write("bin/rclone", refusing)).chmod(0o755)
    machine.env |= {"PATH": f"{work.path}/bin", "PAUSE": "999"}
    machine.start(*mirrored(REMOTE), log="run-")
    wait_for(lambda: len(work.read("tries")) >= 3)
    assert len(server.rclone("lsf", f"{REMOTE}/manifests").split()) == 1


def test_another_commands_mirror_is_refused(machine, folder):
    run_to(machine, folder, 1)
    done = machine.call(*mirrored(folder, [*SAVES, "--other"]))
    assert done.returncode == 3
    assert b"another command" in done.stderr


def test_a_mistyped_command_leaves_the_mirror_free(machine, folder):
    machine.call(*mirrored(folder, [PYTHON, "trian.py"]))
    run_to(machine, folder, 1)
    assert held(folder) == ["step-1.safetensors"]


def test_a_live_runs_mirror_is_refused(work, machine, folder):
    machine.start(*mirrored(folder), log="run-")
    machine.wait_for_text("run-out", "step 1")
    assert b"a live run" in work.inside("other").call(*mirrored(folder)).stderr


def test_a_machine_that_has_fallen_silent_is_taken_over(machine, folder):
    run_to(machine, folder, 1)
    owner = json.loads((folder / "mirror.json").read_text())
    owner |= {"writer": {"host": "gone", "pid_space": "another", "pid": 1}, "updated": time.time() - 73}
    (folder / "mirror.json").write_text(json.dumps(owner))
    wipe(machine)
    assert b"resumed from" in run_to(machine, folder, 2).stdout


def test_a_finished_run_is_not_started_again(machine, folder):
    machine.env |= {"LAST": "1"}
    assert machine.call(*mirrored(folder)).returncode == 0
    wipe(machine)
    done = machine.call(*mirrored(folder))
    assert b"has finished" in done.stderr
    assert done.stdout == b""


@pytest.mark.parametrize(
    ("place", "words"),
    [("s3:bucket", "rclone is not on the PATH"), ("/dev/null/x", "cannot"), ("out/a", "another disk")],
)
def test_a_mirror_that_cannot_be_used_is_named_before_the_job_starts(machine, place, words):
    done = machine.call(*mirrored(place), env=machine.env | {"PATH": "/nowhere"})
    assert words in done.stderr.decode()
    assert done.stdout == b""


def test_the_save_at_a_preemption_is_up_when_run_exits(machine, folder):
    machine.env |= {"STEPS": "9000", "SAVE_STEPS": "9000"}
    run = machine.start(*mirrored(folder, TRAINER), log="run-")
    machine.wait_for_text("run-err", "recognised")
    machine.wait_for_text("steps", "a:20")
    run.terminate()
    run.wait()
    name = held(folder)[0]
    assert int(name.partition("-")[2]) >= len(machine.read("steps").split()) - 1


@pytest.mark.parametrize("way", ["deletes", "overwrites"])
def test_a_job_that_saves_faster_than_we_send_gets_a_whole_copy(work, server, way):
    machine = work.inside("machine")
    machine.env |= {"WAY": way, "MEGABYTES": "6", "PAUSE": "4", "RCLONE_BWLIMIT": "1M"}
    machine.start(*mirrored(REMOTE), log="run-")
    wait_for(lambda: whole_copies(server.folder / "data/bucket/exp"))
    wipe(machine)
    del machine.env["RCLONE_BWLIMIT"]
    assert b"resumed from" in run_to(machine, REMOTE, 0).stdout


def test_an_outage_harms_no_job_and_loses_nothing(work, server):
    machine = work.inside("machine")
    machine.env |= {"LAST": "3", "GATE": "go"}
    run = machine.start(*mirrored(REMOTE), log="run-")
    wait_for(lambda: whole_copies(server.folder / "data/bucket/exp"))
    server.stop()
    machine.write("go", "")
    machine.wait_for_text("run-err", "has failed for")
    assert "step 3" in machine.read("run-out")
    server.start()
    assert run.wait() == 0
    assert "step-3.safetensors" in server.rclone("lsf", "-R", REMOTE)


def test_an_end_that_is_not_mirrored_is_told_loudly_and_shows_no_credential(work, server):
    machine = work.inside("machine")
    machine.env |= {"LAST": "2", "GATE": "go", "TRAINSITTER_MIRROR": f"s3,secret_access_key={SECRET}:bucket/exp"}
    run = machine.start("run", "--name", "job", "--alert-command", "cat >>alerts", "--", *SAVES, log="run-")
    wait_for(lambda: whole_copies(server.folder / "data/bucket/exp"))
    server.stop()
    machine.write("go", "")
    machine.wait_for_text("run-err", "has failed for")
    run.send_signal(signal.SIGINT)
    assert run.wait() == 75
    assert "NOT in its mirror" in machine.read("alerts")
    assert "mirror" in kinds(machine.check("runs/job_1"))
    assert subprocess.run(["grep", "-r", SECRET, machine.path]).returncode == 1


@pytest.mark.long
def test_no_kill_during_an_upload_leads_to_a_torn_checkpoint(work, server):
    machine, stored, chance = work.inside("machine"), server.folder / "data/bucket/exp", random.Random(0)
    machine.env |= {"MEGABYTES": "8", "WAY": "folders", "PAUSE": "999", "RCLONE_BWLIMIT": "24M"}
    torn = resumed = 0
    for _ in range(100):
        before = set(stored.glob("manifests/*.begun"))
        run = machine.start(*mirrored(REMOTE), log="run-")
        begun = wait_for(lambda: set(stored.glob("manifests/*.begun")) - before or run.poll() is not None)  # noqa: B023
        assert run.poll() is None, machine.read("run-err")
        time.sleep(chance.uniform(0, 1.2))
        assert "damaged" not in machine.read("run-err"), "a manifest came before its files"
        resumed += "resumed from" in machine.read("run-out")
        wipe(machine)
        torn += not begun.pop().with_suffix(".json").exists()
    print(f"{torn} uploads were torn, and {resumed} starts resumed")
    assert torn >= 20, "too few kills fell into an upload"
    assert resumed >= 50, "too few starts were restored"
