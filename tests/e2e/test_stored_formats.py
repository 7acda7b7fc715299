"""Run folders that earlier releases stored, and one from a later release. The stored ones are never changed."""

import csv
import io
import json
import shutil

import pytest
from harness import ROOT


@pytest.fixture
def version1(work):
    shutil.copytree(ROOT / "tests/stored/version-1", work.path / "runs/job_1")


def test_version_1_opens_whole(work, version1):
    verdict = work.check("runs/job_1")
    assert verdict["run"]["state"] == "finished"
    assert verdict["attempts"] == 2
    assert verdict["failure"] is None
    assert verdict["progress"]["step"] == 40
    assert verdict["progress"]["first_loss"] == 3
    assert {finding["kind"] for finding in verdict["findings"]} >= {"loss_spike", "hang"}
    assert verdict["checkpoints"]["newest_good"]["step"] == 40
    assert [(node["name"], node["ranks"], len(node["gpus"])) for node in verdict["nodes"]] == [("n1", [0], 1)]
    assert verdict["energy"]["joules"] > 0
    assert work.json("why", "runs/job_1")["nodes"][0]["gauges"]["gpu_busy_percent"] == pytest.approx(99)
    assert work.json("ls")["runs"][0]["restarts"] == 1
    rows = list(csv.DictReader(io.StringIO(work.call("export", "runs/job_1").stdout.decode())))
    assert [int(row["step"]) for row in rows] == list(range(1, 41))
    assert "rank 0 on n1 is in" in work.call("report", "runs/job_1", "-o", "-").stdout.decode()


def test_a_record_that_lacks_a_field_is_made_whole(work, version1):
    record = work.record()
    record["progress"] |= {"first_loss": None, "index": None}
    work.write("runs/job_1/run.json", json.dumps(record))
    progress = work.json("ls")["runs"][0]["progress"]
    assert progress["first_loss"] == progress["loss"]
    assert progress["seconds_per_step"] is None


@pytest.mark.parametrize("command", ["check", "why", "report", "export", "watch", "stop", "hold", "profile", "ls"])
def test_a_later_version_gets_a_clear_message(work, version1, command):
    work.write("runs/job_1/run.json", json.dumps(work.record() | {"format_version": 99}))
    done = work.call(command, "runs/job_1")
    assert b"format version 99, and this trainsitter reads up to 1: upgrade it" in done.stdout + done.stderr
    assert done.returncode == (0 if command == "ls" else 3)
