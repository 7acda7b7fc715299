import gzip
import os
import time
from datetime import datetime, timezone

import pytest
from harness import ROOT, kinds, steps_log

HEALTHY = [round(1 + 4 / step, 3) for step in range(1, 60)]


@pytest.mark.parametrize(
    ("log", "status", "word"),
    [
        (steps_log(HEALTHY), 0, "ok"),
        (steps_log([*HEALTHY, 30, 1, 1]), 1, "warning"),
        (steps_log([*HEALTHY, "nan"]), 2, "critical"),
        ("nothing to see\n", 3, "unknown"),
    ],
    ids=["ok", "warning", "critical", "unknown"],
)
def test_exit_status_from_a_file_a_packed_file_and_stdin(work, log, status, word):
    (work.path / "log.gz").write_bytes(gzip.compress(log.encode()))
    for arguments in (
        ["check", work.write("log", log)],
        ["check", "log.gz"],
        ["check", "-"],
        ["watch", "log", "--check-once"],
    ):
        done = work.call(*arguments, input=log.encode())
        assert done.returncode == status, arguments
        assert done.stdout.decode().split(":")[0] == word, arguments


def test_json_has_the_fixed_fields(work):
    verdict = work.check(work.write("log", "step 1 loss 2.5\nstep 2 loss -inf\n"))
    assert verdict["failure"] is None
    assert verdict["attempts"] is None
    want = {"step": 2, "total_steps": None, "epoch": None, "loss": "-inf", "first_loss": 2.5, "loss_points": 2}
    assert verdict["progress"].items() >= (want | {"grad_norm": None, "eta_seconds": None}).items()
    assert verdict["findings"][0].keys() >= {"kind", "severity", "step", "message", "evidence", "advice"}


def stamped_log(work, ended_ago, total, zone_hours=0, chatter_for=0):
    def stamp(moment):
        return f"{datetime.fromtimestamp(moment + zone_hours * 3600, timezone.utc):%Y-%m-%d %H:%M:%S}"

    end = time.time() - ended_ago
    lines = [f"{stamp(end - chatter_for - 100 + 10 * step)} step {step}/{total} loss 2.0\n" for step in range(1, 11)]
    work.write("log", "".join(lines) + f"{stamp(end)} waiting for data\n")
    os.utime(work.path / "log", (end, end))
    return [(finding["kind"], finding["severity"]) for finding in work.check("log")["findings"]]


def test_a_checkpoints_name_is_no_reading(work):
    log = "Restored all states from the checkpoint at /out/epoch=1-step=200.ckpt\n"
    assert work.check(work.write("log", log))["progress"]["step"] is None
    log += "step=7 loss=2.5 saved to out/epoch=2-step=300-val_loss=0.12.ckpt\nckpt=a.pt step=8 loss=2.4\n"
    verdict = work.check(work.write("log", log))
    assert verdict["progress"]["step"] == 8
    assert [series["name"] for series in verdict["series"]] == ["loss"]


def test_a_job_that_shows_only_its_last_step_is_told_how_to_be_seen(work):
    done = work.call("run", "echo", "step 500/500 loss 1.2")
    assert b"--metrics with" in done.stderr
    assert b"productive" not in done.stderr


def test_the_age_of_a_log(work):
    assert stamped_log(work, 0, 99) == []
    assert stamped_log(work, 0, 99, zone_hours=-8) == []
    assert stamped_log(work, 900, 99) == [("stall", "warning")]
    assert stamped_log(work, 0, 99, chatter_for=900) == [("stall", "warning")]
    assert stamped_log(work, 900, 10) == []
    assert stamped_log(work, 200_000, 99) == [("stall", "info")]


def test_flags_beat_variables_which_beat_the_file(work):
    work.write("log", steps_log(HEALTHY))
    work.write("trainsitter.toml", "total_steps = 100\n")
    assert work.check("log")["progress"]["total_steps"] == 100
    work.env["TRAINSITTER_TOTAL_STEPS"] = "200"
    assert work.check("log")["progress"]["total_steps"] == 200
    assert work.check("log", "--total-steps", "300")["progress"]["total_steps"] == 300


def test_the_example_limits(work):
    work.write("log", "step 1 loss 2.5 gnorm 60\n")
    assert kinds(work.check("log")) == []
    assert kinds(work.check("log", "--config", str(ROOT / "examples" / "llm-pretrain.toml"))) == ["grad_norm"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["check", "missing.log"], "missing.log: No such file"),
        (["check", "binary"], "binary file"),
        (["watch", "binary"], "binary file"),
        (
            ["check", "log", "--config", "typo.toml"],
            "line 2: 'stal-timeout': unknown setting; did you mean 'stall-timeout'",
        ),
        (["check", "log", "--stall-timeout", "soon"], "'soon' is not a duration"),
        (["check", "log", "--pattern", "(x"], "not a regular expression"),
        (["check", "log", "--los", "x"], "did you mean '--loss'"),
        (["watch", "log", "--pid", "999999999"], "no process"),
        (["chekc", "log"], "unknown command"),
        (["run"], "no job"),
        (["run", "--dir", "log/runs", "true"], "Not a directory"),
    ],
)
def test_bad_input_gets_one_clear_line(work, arguments, cause):
    work.write("log", steps_log(HEALTHY))
    work.write("typo.toml", "\nstal-timeout = 5\n")
    (work.path / "binary").write_bytes(bytes(range(256)) * 9)
    done = work.call(*arguments)
    assert done.returncode == 3, done.stderr
    assert done.stdout == b""
    assert done.stderr.count(b"\n") == 1
    assert cause in done.stderr.decode()


def test_a_stored_run_is_judged_as_its_log_is(work):
    work.write("log", steps_log([*HEALTHY, 30, 1.1, 1.1, "nan", 1.2, 1.2, 1.2], total=99))
    work.call("run", "cat", "log", "--", "--token=hunter2")
    stored, plain = work.check("runs"), work.check("log")
    for verdict in stored, plain:
        del verdict["progress"]["seconds_per_step"], verdict["progress"]["eta_seconds"]
    assert stored["progress"] == plain["progress"]
    assert stored["findings"] == plain["findings"]
    assert stored["attempts"] == 1
    assert "hunter2" not in work.read("runs/cat_1/run.json") + work.read("runs/cat_1/events.jsonl")


def test_a_run_folder_cut_off_anywhere_still_opens(work):
    work.call("run", "--no-probe", "cat", work.write("log", steps_log([2.5, 2.4, "nan"])))
    (work.path / "runs/cat_1/report.html").unlink()
    for file in (work.path / "runs/cat_1").iterdir():
        whole = file.read_bytes()
        for size in range(0, len(whole), 7):
            file.write_bytes(whole[:size])
            assert work.check("runs/cat_1")["progress"]["first_loss"] == 2.5, (file.name, size)
        file.write_bytes(whole)
