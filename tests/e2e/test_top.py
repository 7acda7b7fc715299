"""`top`, in tmux."""

import os
import signal

import pytest
from harness import PROGRAM, is_running, steps_log, wait_for

from bench.stand_in import memory


def has_braille(screen):
    return any("\u2801" <= glyph <= "\u28ff" for glyph in screen)


def test_a_live_run_is_followed_and_left_alone(work, pane):
    work.with_gpus(1).set(0, busy=[88, 5], memory=memory(20))
    source = """
    for step in range(1, 9999):
        print(f"step {step}/9999 loss {'nan' if os.path.exists('nan') else 1 + 1 / step} gnorm 0.5"); time.sleep(0.1)
    """
    run = work.start("run", "--gpus", "1", "--min-free", "1G", "--", *work.script(source))
    work.record()
    pane.open("runs", variables="LINES=24 COLUMNS=80")
    assert has_braille(
        pane.showing(
            "Healthy",
            "of 9,999",
            "ETA",
            "Gradient norm",
            "Seconds a step",
            "CPU",
            "memory",
            " 88% ",
            "free",
            "gnorm 0.5",
        )
    )
    work.write("nan", "")
    pane.showing("Critical", "non_finite", "!")
    pane.press("?")
    pane.showing("this help")
    pane.press("x")
    pane.tmux("resize-window", "-x", "140", "-y", "40")
    wait_for(lambda: "q quit" in "".join(pane.tmux("capture-pane", "-p").splitlines()[39:]))
    pane.press("q")
    pane.showing("before", "status 0")
    assert run.poll() is None
    assert is_running(work.record()["attempts"][0]["pid"])


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGABRT])
def test_the_terminal_is_restored(work, pane, ending):
    pane.open(work.write("log", steps_log([2, 1])))
    pane.showing("q quit")
    os.kill(next(process.pid for process in work.processes() if process.cmdline()[:1] == [PROGRAM]), ending)
    assert "q quit" not in pane.showing("before", "status")
    assert wait_for(lambda: work.read("is")) == work.read("was")


def test_a_growing_log_without_colour_or_unicode(work, pane):
    pane.open(work.write("log", steps_log([3, 2, 1.5], total=10)), variables="LC_ALL=C NO_COLOR=1")
    pane.showing("step 3 of 10")
    work.append("log", steps_log([1.2], first=4, total=10) + "损失\n")
    screen = pane.showing("step 4 of 10", "??")
    assert screen.isascii() is True
    assert "**" in screen
    assert "\x1b[3" not in pane.tmux("capture-pane", "-p", "-e").replace("\x1b[39m", "")


def test_a_jobs_text_cannot_drive_the_terminal(work, pane):
    trick = "\x1b]2;hijacked\x07\x9b2J\x1b[?1049l\x1bc"
    pane.open(work.write("log", steps_log([2, 1]) + f"Traceback (most recent call last):\nValueError: {trick} end\n"))
    pane.showing("Failed", "user_code", " end", "q quit")
    assert "hijacked" not in pane.tmux("display", "-p", "#{pane_title}")
    assert not set(work.call("check", "log").stdout.decode()) & set("\x1b\x07\x9b")


def test_with_no_path_a_run_is_chosen(work, pane):
    for name, loss in (("older", 7.25), ("newer", 3.5)):
        work.call("run", "--name", name, "--", "echo", f"step 1 loss {loss}")
    pane.open()
    pane.showing("older_1", "newer_1", "enter open")
    pane.press("Down", "Enter")
    pane.showing("runs/older_1: finished", "Loss 7.25")
    pane.press("b")
    pane.showing("newer_1")


def test_a_narrow_list_keeps_the_cause(work, pane):
    work.call("run", "--name", "a-run-with-quite-a-long-name", "--", "sh", "-c", "echo step 1 loss 2; kill -SEGV $$")
    work.call("run", "--", "true")
    pane.open()
    assert "ENERGY" not in pane.showing("CAUSE", work.check("runs/a-run-with-quite-a-long-name_1")["failure"]["cause"])


def test_it_needs_a_terminal(work):
    done = work.call("top", work.write("log", steps_log([2])))
    assert done.returncode == 3, done.stderr
    assert b"needs a terminal" in done.stderr


def test_several_runs_are_overlaid_and_every_series_has_a_page(work, pane):
    for rate in 1, 2:
        source = (
            f"for s in range(1, 30): print(f'step {{s}} loss {{{rate} / s}}', *(f'm{{n:02}}={{s}}' for n in range(12)))"
        )
        work.call("run", "--", *work.script(source), "--lr", str(rate))
    pane.open("job_1", "job_2")
    assert has_braille(pane.showing("job_1", "job_2", "lr", "Loss", "page 1 of 4"))
    pane.press("n", "n", "n", "n", "n")
    pane.showing("m11", "page 4 of 4")
    pane.press("p")
    pane.showing("page 3 of 4")
