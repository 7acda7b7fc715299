import signal
import subprocess
import tempfile

import pytest
from harness import PATIENCE, Workplace
from pane import Pane


@pytest.fixture(autouse=True, scope="session")
def signals_as_in_a_terminal():
    """Under nohup or in the background some are ignored, and every job would inherit that."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


@pytest.fixture(autouse=True)
def time_limit(request):
    """So that a wait for a process cannot hold up the whole suite."""
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("timed out"))
    signal.alarm(PATIENCE * (10 if request.node.get_closest_marker("long") else 3))
    yield
    signal.alarm(0)


@pytest.fixture
def work(tmp_path):
    workplace = Workplace(tmp_path)
    yield workplace
    workplace.close()


@pytest.fixture
def small_disk(work):
    """Mount a tmpfs at `disk` in the workplace."""
    point = work.path / "disk"
    point.mkdir()

    def mount(options):
        if subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", point], capture_output=True).returncode:
            pytest.skip("mounting a tmpfs is not allowed here")
        return point

    yield mount
    work.close()
    subprocess.run(["umount", "--lazy", point], capture_output=True)


@pytest.fixture
def pane(work):
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder:
        yield Pane(work, f"{folder}/tmux")
