"""`pick`, `run --gpus` and their leases, on stand-in drivers."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import PROGRAM, backdate, is_running, wait_for

from bench.gpus import concurrent_choices
from bench.stand_in import GIB, memory, uuid


def shell(work, script, name="bash"):
    prelude = f'pick() {{ eval "$({PROGRAM} pick "$@")" && echo "$CUDA_VISIBLE_DEVICES"; }}\n'
    done = subprocess.run(
        [name, work.write("script.sh", prelude + script)], cwd=work.path, env=work.env, stdout=subprocess.PIPE
    )
    return done.stdout.decode().split()


def picked(work, *arguments):
    return work.json("pick", *arguments)["environment"].get("CUDA_VISIBLE_DEVICES")


@pytest.fixture
def machine(work):
    gpus = work.with_gpus(4)
    for index, free in enumerate([10, 70, 40, 55]):
        gpus.set(index, memory=memory(free))
    return gpus


def test_the_lines_are_for_a_shell(work, machine):
    assert shell(work, "pick 2; printenv CUDA_DEVICE_ORDER TF_FORCE_GPU_ALLOW_GROWTH") == ["1,3", "PCI_BUS_ID", "true"]


@pytest.mark.parametrize(
    "arguments", [["5"], ["--min-free", "75G"], ["0"], ["--nonsense"], ["--wait=0.1s", "--min-free", "75G"]]
)
def test_a_failure_stops_what_follows(work, machine, arguments):
    done = work.call("pick", *arguments)
    assert done.stdout == b"false\n"
    assert done.returncode != 0
    assert done.stderr != b""


def test_only_a_machine_without_gpus_may_use_the_cpu(work, machine):
    assert work.call("pick", "5", "--allow-cpu").returncode == 2
    machine.set_driver(init="error 18")
    assert work.call("pick", "--allow-cpu").returncode == 2
    machine.set_driver(init="", count=0)
    assert [work.call("pick", *flags).returncode for flags in ([], ["--allow-cpu"])] == [2, 0]
    assert work.call("run", "--gpus", "1", "--allow-cpu", "--", "true").returncode == 0


def test_it_stays_within_the_inherited_set(work, machine):
    work.env["CUDA_VISIBLE_DEVICES"] = f"{uuid(0)},{uuid(2)[:10]}"
    assert picked(work, "2", "--no-reserve") == "2,0"
    # CUDA numbers the faster board first.
    machine.set(3, name="Faster", max_clock=2500)
    work.env["CUDA_VISIBLE_DEVICES"] = "0"
    assert picked(work, "--no-reserve") == "3"
    work.env["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    assert picked(work, "--no-reserve") == "0"


def test_a_lost_board_is_skipped_and_shifts_the_indices_after_it(work, machine):
    machine.set(1, handle="error 15")
    assert picked(work) == "2"


def test_linked_gpus_are_preferred_among_equals(work):
    machine = work.with_gpus(4)
    machine.set(1, nvlink="a")
    machine.set(3, nvlink="a", memory=memory(79))
    assert picked(work, "2") == "1,3"


@pytest.mark.parametrize("name", ["bash", "sh"])
def test_repeated_in_one_shell_it_chooses_again(work, machine, name):
    assert shell(work, "pick; pick 2; pick 4; pick; CUDA_VISIBLE_DEVICES=0,2; pick", name) == [
        "1",
        "1,3",
        "1,3,2,0",
        "1",
        "2",
    ]
    assert len(list((work.path / "leases").iterdir())) == 1


def test_jobs_started_in_a_loop_keep_their_gpus(work, machine):
    assert shell(work, "for job in a b c; do pick; sleep 99 >/dev/null & done") == ["1", "3", "2"]


def test_a_child_picks_within_what_its_parent_picked(work, machine):
    inner = f'eval "$({PROGRAM} pick 3)" || echo refused; eval "$({PROGRAM} pick)"; echo $CUDA_VISIBLE_DEVICES'
    run = f"{PROGRAM} run -q --gpus 1 --min-free 1G -- printenv CUDA_VISIBLE_DEVICES"
    assert shell(work, f"pick 2; bash -c '{inner}'; {run}") == ["1,3", "refused", "1", "3"]


def test_a_lease_lapses_by_itself(work, machine):
    assert [picked(work), picked(work), picked(work, "--no-reserve")] == ["1", "3", "1"]
    backdate(work.path / "leases", minutes=3)
    assert picked(work) == "1"
    backdate(work.path / "leases", minutes=-600)
    assert picked(work) == "1"


def test_links_in_the_lease_folder_are_not_followed(work, machine):
    victim = work.path / work.write("victim", uuid(1))
    (work.path / "leases").mkdir()
    (work.path / "leases" / f"pick-{'0' * 16}").symlink_to(victim)
    (work.path / "leases" / f"pick-{'1' * 16}").hardlink_to(victim)
    os.mkfifo(work.path / "leases" / f"run-{'2' * 16}")
    assert picked(work) == "1"
    assert victim.read_text() == uuid(1)

    (work.path / "elsewhere").mkdir()
    (work.path / "link").symlink_to("elsewhere")
    done = work.call("pick", "--lease-dir", "link")
    assert done.returncode == 0, done.stderr
    assert b"nothing is reserved" in done.stderr
    assert not list((work.path / "elsewhere").iterdir())


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")
def test_leases_hold_across_users(work, machine):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o1777)
        for file in (PROGRAM, machine.script, Path(work.env["LD_LIBRARY_PATH"], "libnvidia-ml.so.1")):
            Path(shutil.copy(file, folder)).chmod(0o755)
        env = {"LD_LIBRARY_PATH": name, "STAND_IN_SCRIPT": f"{name}/gpus.txt", "TRAINSITTER_LEASE_DIR": f"{name}/l"}
        command = [folder / "trainsitter", "pick"]
        lines = [subprocess.check_output(command, env=env, cwd=name, user=user, umask=0o77) for user in (60001, 60002)]
    assert [b"CUDA_VISIBLE_DEVICES=1\n" in lines[0], b"CUDA_VISIBLE_DEVICES=3\n" in lines[1]] == [True, True]


def test_concurrent_runs_get_different_gpus(work):
    work.with_gpus(8)
    assert [len(concurrent_choices(work.path, work.env)) for _ in range(10)] == [8] * 10


def test_a_run_takes_only_idle_gpus_and_holds_them_for_its_life(work):
    machine = work.with_gpus(2)
    machine.set(0, memory=memory(70), processes=[1, 9 * GIB])
    job = work.script("print(os.environ['CUDA_VISIBLE_DEVICES']); wait_for('go')")
    first = work.start("run", "--gpus", "1", "--", *job)
    work.wait_for_text("out", "1")
    watcher = work.record()["watcher"]["pid"]
    os.kill(first.pid, signal.SIGKILL)
    show = ["--", "printenv", "CUDA_VISIBLE_DEVICES"]
    refused = work.call("run", "--gpus", "1", *show)
    assert refused.returncode == 3, refused.stderr
    assert refused.stdout == b""
    assert b"reserved by a run" in refused.stderr
    assert work.call("run", "--gpus", "1", "--min-free", "60G", *show).stdout == b"0\n"

    second = work.start("run", "--gpus", "1", "--wait", *show, log="second-")
    work.wait_for_text("second-err", "waiting")
    work.write("go", "")
    assert second.wait() == 0
    assert work.read("second-out") == "1\n"
    wait_for(lambda: not is_running(watcher))
