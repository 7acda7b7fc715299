"""The saves that --save-every adds take no room that the job needs."""

import json

import pytest
from harness import PYTHON, wait_for
from test_one_flag import JOB, RUN, steps

OFTEN = [*RUN[:-1], "--save-every", "0.3s", "--", PYTHON, JOB]


def deletions(work, run):
    events = [json.loads(line) for line in work.read(f"runs/{run}/events.jsonl").split("\n")[:-1]]
    return [event["message"] for event in events if event.get("action") == "delete"]


def test_the_jobs_own_stay_even_where_the_clock_saved_first(work, small_disk):
    (work.path / "out").symlink_to(small_disk("size=500k"))
    work.env |= {"ROWS": "24", "STEPS": "24", "SAVE_STRATEGY": "epoch", "PACE": "0.8"}
    done = work.call(*OFTEN, "trainer")
    assert done.returncode == 0, done.stderr
    assert deletions(work, "job_1"), done.stderr
    left = {path.name for path in (work.path / "out/a").iterdir()}
    assert left >= {f"checkpoint-{step}" for step in range(3, 25, 3)}, done.stderr


@pytest.mark.long
def test_a_run_also_clears_those_of_the_run_that_it_continues(work, small_disk):
    (work.path / "out").symlink_to(small_disk("size=120k"))
    work.env |= {"ROWS": "800000", "PACE": "0.1"}
    first = work.start(*OFTEN, "lightning", log="run-")
    wait_for(lambda: work.read("runs/job_1/checkpoints.jsonl").count('"is_timed":true') >= 2)
    first.terminate()
    first.wait()
    oldest = min((work.path / "disk").rglob("*.ckpt"), key=lambda path: path.stat().st_mtime)
    reached = len(steps(work))
    work.start(*OFTEN, "lightning", log="run-")
    wait_for(lambda: len(steps(work)) > reached and any(oldest.name in one for one in deletions(work, "job_2")))
    assert "No space" not in work.read("run-err")
