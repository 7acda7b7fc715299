"""The front and the watcher are killed at random moments."""

import contextlib
import random
import time

import psutil
import pytest
from harness import wait_for

JOB = """
echo $$ >started
for step in $(seq 60); do echo "step $step/60 loss 2"; echo note >&2; sleep 0.004; done
touch finished
"""


def kill_watcher(place):
    for process in place.processes():
        with contextlib.suppress(psutil.Error):
            if process.cmdline()[1:] == ["--watcher"]:
                process.kill()


@pytest.mark.parametrize("trials", [16, pytest.param(200, marks=pytest.mark.long)])
def test_the_job_finishes_and_its_folder_opens(work, trials):
    chance = random.Random(trials)
    for trial in range(trials):
        place = work.inside(str(trial))
        run = place.start("run", "--name", "job", "--", "sh", "-c", JOB)
        wait_for(lambda place=place: place.read("started"), every=0.001)
        victims = [["front"], ["watcher"], ["front", "watcher"], ["watcher", "front"]][trial % 4]
        for victim in victims:
            time.sleep(chance.uniform(0, 0.6) ** 2)
            run.kill() if victim == "front" else kill_watcher(place)
        status = run.wait()
        wait_for(lambda place=place: not place.processes())
        verdict = place.check("runs/job_1")
        assert (place.path / "finished").exists(), (trial, victims)
        assert "front" in victims or (status, verdict["run"]["state"]) == (0, "finished"), (trial, victims)
        assert verdict.get("error") is None, (trial, victims)
        assert verdict["progress"]["first_loss"] == 2, (trial, victims)
