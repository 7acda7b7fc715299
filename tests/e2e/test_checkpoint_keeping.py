"""Choosing, pruning and looking after checkpoints."""

import json
import os
import time

import pytest
from harness import backdate, kinds, safetensors, steps_log, wait_for

SAVES = """
    sys.path.insert(0, %r)
    from harness import safetensors
    def save(step, **options):
        os.makedirs(f"{sys.argv[1]}/checkpoint-{step}")
        open(f"{sys.argv[1]}/checkpoint-{step}/model.safetensors", "wb").write(safetensors(**options))
""" % os.path.dirname(__file__)  # noqa: UP031


def save(work, steps, folder="out", minutes_ago=60, **options):
    for step in steps:
        checkpoint = work.path / folder / f"checkpoint-{step}"
        checkpoint.mkdir(parents=True, exist_ok=True)
        (checkpoint / "model.safetensors").write_bytes(safetensors(**options))
        backdate(checkpoint, minutes_ago)


def left(work, folder="out"):
    return sorted(int(path.name.split("-")[1]) for path in (work.path / folder).glob("checkpoint-*"))


def latest(work, *options):
    done = work.call("ckpt", "latest", "out", *options)
    assert (done.returncode == 0) == bool(done.stdout)
    return done.stdout.decode().strip()


def test_latest(work):
    assert latest(work) == ""
    save(work, [900, 1000])
    save(work, [1100], nan=True)
    assert latest(work) == "out/checkpoint-1000"
    assert latest(work, "--before", "1000") == "out/checkpoint-900"
    assert latest(work, "--before", "900") == ""
    save(work, [100], minutes_ago=0)
    assert latest(work) == "out/checkpoint-100"


def save_file(work, name, minutes_ago, **options):
    path = work.path / work.write(f"out/{name}", "")
    path.write_bytes(safetensors(**options))
    os.utime(path, (time.time() - 60 * minutes_ago,) * 2)


def test_a_later_last_is_the_latest(work):
    save_file(work, "epoch=3.safetensors", 30)
    save_file(work, "final.safetensors", 5)
    for minutes_ago, nan, expected in (40, False, "epoch=3"), (10, True, "epoch=3"), (10, False, "last"):
        save_file(work, "last.safetensors", minutes_ago, nan=nan)
        assert latest(work) == f"out/{expected}.safetensors"


def test_a_nan_in_a_name_is_not_the_best_figure(work):
    for epoch, loss in enumerate(["nan", "0.5", "0.2", "0.3", "0.4"]):
        save_file(work, f"epoch={epoch}-loss={loss}.safetensors", 30 - epoch)
    work.call("ckpt", "prune", "out", "--keep", "1", "--keep-every", "1000", "--yes")
    assert sorted(os.listdir(work.path / "out")) == ["epoch=2-loss=0.2.safetensors", "epoch=4-loss=0.4.safetensors"]


def test_one_that_is_open_for_writing_is_incomplete(work):
    save(work, [1, 2], minutes_ago=0)
    with (work.path / "out/checkpoint-2/model.safetensors").open("ab"):
        assert latest(work) == "out/checkpoint-1"
        assert b"incomplete" in work.call("ckpt", "verify", "out/checkpoint-2/").stdout


def test_prune_plans_and_deletes_only_when_told(work):
    save(work, [900, 1000, 9000, 10000, 10100, 10200])
    save(work, [10300], nan=True)
    plan = work.call("ckpt", "prune", "out", "--keep", "2").stdout.decode()
    assert "With --yes, this deletes 3 checkpoints" in plan
    assert "a milestone" in plan
    assert len(left(work)) == 7
    assert work.call("ckpt", "prune", "out", "--keep", "0", "--yes").returncode == 3
    assert work.call("ckpt", "prune", "out", "--keep", "2", "--yes").returncode == 0
    assert left(work) == [10000, 10100, 10200, 10300]


def test_prune_keeps_what_is_pointed_to_and_what_it_does_not_know(work):
    save(work, range(1, 8))
    save(work, [1, 2], folder="out/other-run")
    save(work, [1, 2, 3], folder="elsewhere")
    work.write("out/latest", "checkpoint-2\n")
    work.write("out/notes-1.txt", "")
    work.write("out/checkpoint-0/thoughts.md", "")
    os.symlink("checkpoint-3/model.safetensors", work.path / "out/favourite")
    os.symlink("../elsewhere", work.path / "out/away")
    os.symlink("../../elsewhere", work.path / "out/checkpoint-4/away")
    backdate(work.path / "out")
    work.call("ckpt", "prune", "out", "--keep", "1", "--keep-every", "0", "--yes")
    assert left(work) == [0, 2, 3, 7]
    assert left(work, "out/other-run") == [2]
    assert left(work, "elsewhere") == [1, 2, 3]
    assert (work.path / "out/notes-1.txt").exists()


def test_prune_is_not_fooled_by_names(work):
    data = [f"data/graph_{number}.safetensors" for number in (1, 2, 3)]
    runs = [
        f"bert_epochs{n}/{name}" for n in (3, 5) for name in ("model.safetensors", "checkpoint-1/model.safetensors")
    ]
    ranks = [f"ranks/ckpt_step{step}_rank{rank}.safetensors" for step in (1, 2, 3) for rank in (0, 1)][:-1]
    scores = [f"scores/epoch={n}-loss={loss}.safetensors" for n, loss in enumerate(["-1.2", "-3.5", "-2.2", "0.1"])]
    for name in data + runs + ranks + scores:
        (work.path / work.write(f"out/{name}", "")).write_bytes(safetensors())
    work.write("out/bert_epochs3/checkpoint-1/eval/results.json", "")
    backdate(work.path / "out")
    plan = json.loads(work.call("ckpt", "prune", "out", "--keep", "1", "--yes", "--json").stdout)["checkpoints"]
    gone = [name for name in data + runs + ranks + scores if not (work.path / "out" / name).exists()]
    assert gone == [*ranks[:2], scores[0], scores[2]]
    assert [entry["path"] for entry in plan if not entry["good"]] == [f"out/{ranks[-1]}"]


def test_an_export_into_an_old_checkpoint_changes_nothing(work):
    save(work, [100, 200], minutes_ago=600)
    (work.path / "out/checkpoint-100/merged.safetensors").write_bytes(safetensors(count=6))
    assert latest(work) == "out/checkpoint-200"


def test_an_earlier_runs_higher_steps_do_not_evict_the_current_run(work):
    save(work, [7000, 8000, 9000], minutes_ago=600)
    save(work, [100, 200, 300])
    work.call("ckpt", "prune", "out", "--keep", "2", "--yes")
    assert left(work) == [200, 300, 8000, 9000]


def test_killed_or_twice_at_once_it_leaves_only_whole_checkpoints(work):
    save(work, range(1, 41))
    for checkpoint in (work.path / "out").iterdir():
        for number in range(100):
            (checkpoint / f"note-{number}").touch()
    backdate(work.path / "out")
    arguments = ["ckpt", "prune", "out", "--keep", "2", "--yes"]
    victim = work.start(*arguments, log="killed-")
    while victim.poll() is None and len(left(work)) == 40:
        time.sleep(0.001)
    victim.kill()
    victim.wait()
    assert {len(os.listdir(path)) for path in (work.path / "out").glob("checkpoint-*")} == {101}
    assert [both.wait() for both in [work.start(*arguments, log=name) for name in "ab"]] == [0, 0]
    assert sorted(os.listdir(work.path / "out")) == ["checkpoint-39", "checkpoint-40"]


def test_run_reports_a_bad_checkpoint_while_the_job_goes_on(work):
    job = work.script(SAVES + "    save(1); save(2, nan=True); print('step 2 loss 1.5'); wait_for('go'); save(3)")
    run = work.start("run", "--checkpoints", "out", "--", *job, "out", log="job-")
    work.wait_for_text("job-err", "out/checkpoint-2 is corrupt")
    work.write("go", "")
    assert run.wait() == 0
    assert "3 checkpoints" in work.read("job-err")
    assert "the newest good one is out/checkpoint-3" in work.read("job-err")
    assert kinds(work.check("runs/job_1")) == ["checkpoint"]


def test_check_reports_an_overdue_checkpoint(work):
    save(work, [10, 20])
    verdict = work.check(work.write("log", steps_log([2] * 50)), "--checkpoints", "out")
    assert kinds(verdict) == ["checkpoint"]
    assert verdict["checkpoints"]["count"] == 2


@pytest.mark.parametrize(("best_at", "expected"), [(20, []), (30, ["checkpoint"])])
def test_a_job_that_keeps_its_best_owes_no_checkpoint(work, best_at, expected):
    save(work, [10, 20])
    log = "".join(f"step {n} loss 2 val_loss {1 + abs(n - best_at) / 1000}\n" for n in range(10, 60, 10))
    assert kinds(work.check(work.write("log", log), "--checkpoints", "out")) == expected


def test_a_later_last_stands_for_the_overdue_one(work):
    for name, minutes_ago in ("step_10", 30), ("step_20", 20), ("last", 1):
        save_file(work, f"{name}.safetensors", minutes_ago)
    verdict = work.check(work.write("log", steps_log([2] * 50)), "--checkpoints", "out")
    assert kinds(verdict) == []
    assert verdict["checkpoints"]["newest_good"]["path"] == "out/last.safetensors"


@pytest.mark.parametrize("cleans", [False, True])
def test_a_small_disk(work, small_disk, cleans):
    disk = small_disk("size=4500k")
    source = """
    for step in range(1, 8):
        print(f"step {10 * step}/70 loss {1 / step}")
        wait_for(f"go{step}")
        save(10 * step, count=250_000)
    """
    options = ["--auto-cleanup", "--keep", "2"] if cleans else []
    run = work.start("run", "--checkpoints", "disk", *options, "--", *work.script(SAVES + source), "disk")
    for step in range(1, 8):
        work.write(f"go{step}", "")
        if cleans:
            wait_for(lambda step=step: 10 * step in left(work, "disk") and len(left(work, "disk")) <= 2)
        elif step in (2, 4):
            work.wait_for_text("err", "will run out" if step == 2 else "The next checkpoint will not fit")
    assert run.wait() == (0 if cleans else 1)
    actions = [json.loads(line).get("action") for line in work.read("runs/job_1/events.jsonl").splitlines()]
    assert actions.count("delete") == (5 if cleans else 0)
    assert cleans or work.check("runs/job_1")["failure"]["cause"] == "disk_full"
    assert (disk / "checkpoint-70").exists() == cleans
