"""A job under `run` behaves as it would alone."""

import fcntl
import os
import select
import signal
import struct
import subprocess
import termios

import psutil
import pytest
from harness import PATIENCE, PROGRAM, job_output, wait_for

COUNTS_SIGNALS = """
    got = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP):
        signal.signal(number, lambda number, _: (got.append(number), print("got", number)))
    signal.signal(signal.SIGRTMIN, lambda *_: (print("total", len(got)), sys.exit(0)))
    print("ready")
    while True: time.sleep(0.01)
"""


class Terminal:
    def __init__(self, work, command):
        self.master, slave = os.openpty()
        self.resize(100)
        self.screen = b""
        self.process = work.spawn(
            command, stdin=slave, stdout=slave, stderr=slave, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        )
        os.close(slave)

    def resize(self, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", 30, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys)

    def expect(self, text):
        while text not in self.screen:
            assert select.select([self.master], [], [], PATIENCE)[0], self.screen
            self.screen += os.read(self.master, 4096)
        self.screen = self.screen.split(text, 1)[1]


def test_bytes_input_and_status_pass_through(work):
    data = os.urandom(3_000_000)
    job = work.script("data = sys.stdin.buffer.read(); os.write(2, data[:99]); sys.stdout.buffer.write(data); exit(7)")
    done = work.call("run", "--quiet", "--", *job, input=data)
    assert done.returncode == 7, done.stderr
    assert done.stdout == data
    assert done.stderr == data[:99]


def test_our_remarks_keep_to_their_own_lines_on_stderr(work):
    done = work.call("run", "sh", "-c", "echo 'step 1 loss nan'; echo warned >&2")
    assert done.stdout == b"step 1 loss nan\n"
    assert job_output(done.stderr) == b"warned\n"
    assert b"critical non_finite" in done.stderr


def test_merged_streams_keep_their_order(work):
    job = work.script("for n in range(2000): os.write(1 + n % 2, b'%d\\n' % n)")
    assert work.start("run", "-q", "--", *job, stderr=subprocess.STDOUT).wait() == 0
    assert work.read("out") == work.read("runs/job_1/output.log") == "".join(f"{n}\n" for n in range(2000))


def test_the_job_inherits_nothing_but_our_variables(work):
    command = ["sh", "-c", "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; env | sort"]
    alone = subprocess.run(command, cwd=work.path, env=work.env, capture_output=True).stdout.splitlines()
    watched = work.call("run", "--", *command).stdout.splitlines()
    added = {b"PYTHONUNBUFFERED=1", b"TRAINSITTER_RUN_DIR=%s/runs/sh_1" % bytes(work.path)}
    of_probe = {b"PYTHONPATH=%s/runs/sh_1/hook" % bytes(work.path), b"TRAINSITTER_ATTEMPT=1"}
    assert set(watched) ^ set(alone) == added | of_probe
    unprobed = work.call("run", "--no-probe", "--", *command).stdout.replace(b"sh_2", b"sh_1").splitlines()
    assert set(unprobed) ^ set(alone) == added


def test_pythonunbuffered_is_left_as_the_user_set_it(work):
    assert work.call("run", "printenv", "PYTHONUNBUFFERED", env=work.env | {"PYTHONUNBUFFERED": ""}).stdout == b"\n"


def test_death_by_a_signal_is_128_plus_its_number(work):
    assert work.call("run", "sh", "-c", "kill -SEGV $$").returncode == 139
    assert work.check("runs/sh_1")["failure"]["cause"] == "segfault"


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP])
def test_a_signal_arrives_once(work, send, number):
    run = work.start("run", "--", *work.script(COUNTS_SIGNALS))
    work.wait_for_text("out", "ready")
    send(run.pid, number)
    work.wait_for_text("out", f"got {number:d}")
    run.send_signal(signal.SIGRTMIN)
    assert run.wait() == 0
    assert "total 1" in work.read("out")


def test_survives_a_hangup_under_nohup(work):
    with (work.path / "out").open("w") as out:
        run = work.spawn(["nohup", PROGRAM, "run", "--", *work.script(COUNTS_SIGNALS)], stdout=out)
    work.wait_for_text("out", "ready")
    run.send_signal(signal.SIGHUP)
    run.send_signal(signal.SIGRTMIN)
    assert run.wait() == 0
    assert "total 0" in work.read("out")


def test_ctrl_c_on_a_terminal_arrives_once(work):
    terminal = Terminal(work, [PROGRAM, "run", "--", *work.script(COUNTS_SIGNALS)])
    terminal.expect(b"ready\r\n")
    terminal.type(b"\x03")
    terminal.expect(b"got 2")
    terminal.process.send_signal(signal.SIGRTMIN)
    terminal.expect(b"total 1")


def test_a_debugger_works_and_the_window_size_follows(work):
    job = work.script("""
        print("size", os.get_terminal_size(2).columns)
        while os.get_terminal_size(2).columns != 60: time.sleep(0.01)
        answer = 6 * 7
        breakpoint()
        print("went on")
    """)
    terminal = Terminal(work, [PROGRAM, "run", "--", *job])
    terminal.expect(b"size 100\r\n")
    terminal.resize(60)
    terminal.expect(b"(Pdb) ")
    terminal.type(b"p answer\n")
    terminal.expect(b"42")
    terminal.type(b"c\n")
    terminal.expect(b"went on")
    assert terminal.process.wait() == 0


def test_ctrl_z_and_fg_in_a_shell(work):
    job = work.script("print('pid', os.getpid(), 'ready'); wait_for('go'); print('went', 'on')")
    terminal = Terminal(work, ["bash", "--norc", "-i"])
    terminal.type(f"{PROGRAM} run -- {' '.join(job)}\n".encode())
    terminal.expect(b"ready")
    terminal.type(b"\x1a")
    terminal.expect(b"Stopped")
    wait_for(lambda: psutil.Process(work.record()["attempts"][0]["pid"]).status() == psutil.STATUS_STOPPED)
    work.write("go", "")
    terminal.type(b"fg\n")
    terminal.expect(b"went on")
