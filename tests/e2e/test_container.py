"""`run` as process 1 of a pid namespace."""

import contextlib
import subprocess

import psutil
import pytest
from harness import PROGRAM, wait_for

from bench import cgroups

CONTAINER = ["unshare", "--pid", "--cgroup", "--fork", "--kill-child", "--mount-proc"]
JOB = """
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(42))
    assert os.getppid() == 1
    subprocess.run("for n in 1 2 3; do true & done", shell=True)
    for step in range(1, 9999): print(f"step {step} loss 2"); time.sleep(0.1)
"""


@pytest.fixture(autouse=True)
def namespaces():
    if subprocess.run([*CONTAINER, "true"], capture_output=True).returncode:
        pytest.skip("pid namespaces are not allowed here")


def test_it_reaps_and_passes_on_signals(work):
    container = work.spawn([*CONTAINER, PROGRAM, "run", "--", *work.script(JOB)], stdout=subprocess.DEVNULL)
    work.wait_for_text("runs/job_1/output.log", "step 5 ")
    (first,) = psutil.Process(container.pid).children()
    wait_for(lambda: psutil.STATUS_ZOMBIE not in [child.status() for child in first.children()])
    first.terminate()
    assert container.wait() == 42
    assert work.record()["state"] == "stopped"


def test_it_reads_its_containers_limits(work):
    with contextlib.ExitStack() as groups:
        try:
            entry = groups.enter_context(cgroups.memory_limit(1 << 30))
        except cgroups.NotAllowed as refusal:
            pytest.skip(str(refusal))
        groups.callback(work.close)
        # As a container's runtime does, it shows the group as the top of its hierarchy.
        version1 = "umount -l /sys/fs/cgroup/memory && mount -t cgroup -o memory none /sys/fs/cgroup/memory"
        version2 = "umount -l /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup"
        mounts = ["sh", "-c", f'{version2 if cgroups.own_group("memory")[1] else version1} && exec "$@"', "sh"]
        work.spawn([*entry, *CONTAINER, *mounts, PROGRAM, "run", "--", *work.script(JOB)], stdout=subprocess.DEVNULL)
        assert wait_for(lambda: work.record()["surroundings"]["memory_limit_bytes"]) == 1 << 30
