"""`ls`, `export`, and the help that is made from the tables of commands."""

import contextlib
import csv
import io
import json
import os
import re
import signal
import subprocess

import pytest
from harness import PROGRAM, ROOT, is_running, steps_log, wait_for
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.event_file_writer import EventFileWriter

RESUMED = steps_log([4, 3, 9, 9]) + "Resuming from step 2\n" + steps_log([2.3456, "nan"], first=3)


def test_ls_names_what_is_wrong_with_a_run_that_finished(work):
    work.call("run", "--", "printf", steps_log([3, 2.5, 2, 1.5] + [0] * 30))
    (run,) = work.json("ls")["runs"]
    assert run["state"] == "finished"
    assert run["open_finding"] == "loss_zero"
    assert b"loss_zero" in work.call("ls").stdout


def test_ls_tells_the_states_apart(work):
    work.call("run", "--name", "a", "--", "printf", steps_log([3, 1, 2], total=3))
    work.call("run", "--name", "b", "--", *work.script("raise KeyError(1)"))
    for name in "cd":
        work.start("run", "--name", name, "--", "sleep", "999", log=name)
    for pid in [work.record("runs/d_1")[process]["pid"] for process in ("front", "watcher")]:
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda pid=pid: not is_running(pid))
    work.record("runs/c_1")
    work.write("runs/e_1/run.json", '{"trainsitter_version": "9", "format_version": 99}')
    runs = work.json("ls")["runs"]
    assert [(run["state"], run["cause"]) for run in runs] == [
        ("finished", None),
        ("failed", "user_code"),
        ("running", None),
        ("lost", None),
        (None, None),
    ]
    lines = work.call("ls").stdout.decode().splitlines()
    assert lines[1].split()[:6] == ["a_1", "finished", "3", "(100%)", "2", "1"]
    assert "upgrade" in lines[5]


@pytest.mark.parametrize("is_run", [False, True])
def test_tables_have_a_row_for_each_step(work, is_run):
    source = work.write("log", RESUMED)
    if is_run:
        work.call("run", "--", "cat", source)
        source = "runs"
    rows = list(csv.DictReader(io.StringIO(work.call("export", source).stdout.decode())))
    assert [(row["step"], row["loss"]) for row in rows] == [("1", "4"), ("2", "3"), ("3", "2.3456"), ("4", "nan")]
    lines = work.call("export", source, "--format", "jsonl").stdout.splitlines()
    assert [json.loads(line)["loss"] for line in lines] == [4, 3, 2.3456, "nan"]


def test_a_long_log_is_exported_through_a_temporary_file(work):
    steps = 300_000
    log = (steps_log([2] * steps) + steps_log([1, 1], first=steps // 2) + f"step {steps} | val_loss 3\n").encode()
    work.env["TMPDIR"] = str(work.inside("spool").path)
    rows = work.call("export", "-", input=log).stdout.decode().splitlines()
    assert rows[0] == "step,time,loss,val_loss"
    assert rows[1:] == [f"{n},,{1 + (n < steps // 2)}," for n in range(1, steps // 2 + 2)] + [f"{steps},,,3"]
    assert not os.listdir(work.env["TMPDIR"])


def test_an_export_without_room_writes_nothing(work, small_disk):
    work.env["TMPDIR"] = str(small_disk("size=1m"))
    done = work.call("export", work.write("train.log", steps_log([2] * 300_000)))
    assert done.returncode == 3, done.stderr
    assert done.stdout == b""
    assert b"No space left on device; set TMPDIR" in done.stderr


def test_an_old_log_opens_in_tensorboard(work):
    for _ in range(2):
        work.call("export", work.write("log", steps_log([4, 3])), "--format", "tensorboard", "-o", "old")
    assert [
        (point.step, point.value) for point in EventAccumulator(str(work.path / "old")).Reload().Scalars("loss")
    ] == [(1, 4), (2, 3)]


def test_the_machines_series_are_apart(work):
    work.start("run", "--", "sh", "-c", "echo step 1 loss 2; exec sleep 999")
    wait_for(lambda: b"system/cpu_cores" in work.call("export", "runs", "--system").stdout.split(b"\n")[0], every=0.5)
    header = work.call("export", "runs").stdout.split(b"\n")[0]
    assert b"loss" in header
    assert b"system/" not in header


def test_names_cannot_become_formulas(work):
    names = ["=cmd()", "+a", "-b", "@c", "d;=e"]
    with contextlib.closing(EventFileWriter(str(work.path / "events"))) as writer:
        for step in (1, 2, 3):
            values = [Summary.Value(tag=name, simple_value=1 / step) for name in ["loss", *names]]
            writer.add_event(Event(step=step, wall_time=1.7e9 + step, summary=Summary(value=values)))
    heading = work.call("export", "events").stdout.decode().splitlines()[0]
    assert "cmd" in heading
    for separator in ",;":
        assert not [cell for cell in next(csv.reader([heading], delimiter=separator)) if cell.startswith(tuple("=+-@"))]


def test_every_command_has_an_example_a_completion_and_a_manual_entry(work):
    manual = (ROOT / "build/share/man/man1/trainsitter.1").read_text().replace("\\-", "-").replace("\\&", "")
    listed = re.findall(r"^  ([a-z][a-z-]*)  ", work.call("--help").stdout.decode(), re.MULTILINE)

    def complete(*words):
        script = f'source <({PROGRAM} completions bash); COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))\n'
        script += '_trainsitter; echo "${COMPREPLY[@]}"'
        return subprocess.check_output(["bash", "-c", script, "-", "trainsitter", *words], text=True).split()

    assert sorted(complete("")) == sorted(listed)
    assert complete("run", "--", "python", "--") == []
    for command in [[name] for name in listed if name != "ckpt"] + [["ckpt", name] for name in complete("ckpt", "")]:
        text = work.call(*command, "--help").stdout.decode()
        assert f"trainsitter {' '.join(command)}" in text.split("Example:")[1]
        assert set(complete(*command, "--")) == set(re.findall(r"^  (?:-\w,)?(--[a-z-]+)", text, re.MULTILINE))
        assert f".SS {' '.join(command)} " in manual
