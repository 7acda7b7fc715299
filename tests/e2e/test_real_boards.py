"""Listings, picks and verdicts on what real boards and launchers are known to do."""

import shutil

import pytest
from harness import ROOT, kinds

from bench.recorded_boards import BOARDS, script
from bench.stand_in import GIB, memory, uuid


def is_given_to_a_run(work):
    return work.call("run", "--gpus", "1", "--", "true").returncode == 0


def complaints(work):
    of_gpus = ("driver", "gpus", "ecc", "throttling", "gpu_processes")
    return [one["name"] for one in work.json("doctor")["checks"] if one["name"] in of_gpus and one["state"] != "ok"]


@pytest.mark.parametrize("name", BOARDS)
def test_a_recorded_board_at_rest_is_listed_sound_and_picked(work, name):
    board = BOARDS[name]
    script(work.with_gpus(1), board, board.idle)
    assert work.json("gpus")["gpus"][0]["memory_used_bytes"] == board.idle.used << 20
    assert complaints(work) == []
    assert is_given_to_a_run(work)


@pytest.mark.parametrize("name", BOARDS)
def test_a_recorded_board_under_load_is_in_use_and_sound(work, name):
    script(work.with_gpus(1), BOARDS[name], BOARDS[name].load)
    assert complaints(work) == ["gpu_processes"]
    assert not is_given_to_a_run(work)


@pytest.mark.parametrize(
    ("fields", "is_free"),
    [
        ({"processes": [5_000_000, 9 * GIB], "graphics": [5_000_000, 9 * GIB]}, False),
        ({"busy": [100, 9], "persistence": 0}, False),
        ({"memory": memory(20), "numa_node": 1}, True),
        ({"memory": memory(20), "name": "NVIDIA GH200 480GB"}, True),
        ({"memory": memory(20), "numa_node": 1, "processes": [5_000_000, GIB]}, False),
        ({"mps_clients": [5_000_000, GIB // 2]}, False),
        ({"processes": [5_000_000, GIB // 2], "graphics": [5_000_000, GIB // 2]}, False),
        ({"graphics": [5_000_000, 60 * GIB], "memory": memory(60)}, False),
    ],
    ids=[
        "a simulator that renders",
        "busy for good",
        "a NUMA node",
        "GH200",
        "GH200 with a job",
        "an MPS client",
        "a small simulator",
        "a large renderer",
    ],
)
def test_what_keeps_a_run_off_a_board(work, fields, is_free):
    work.with_gpus(1).set(0, **fields)
    assert is_given_to_a_run(work) == is_free


def test_an_mps_server_is_no_tenant(work):
    server = work.spawn([shutil.copy(shutil.which("sleep"), work.path / "nvidia-cuda-mps-server"), "999"])
    work.with_gpus(1).set(0, processes=[server.pid, 30 << 20], mode=3)
    assert is_given_to_a_run(work)


@pytest.mark.parametrize("seconds", [5, pytest.param(30, marks=pytest.mark.long)])
@pytest.mark.parametrize("call", ["init", "0.handle"])
def test_a_driver_that_is_slow_to_start_is_waited_for(work, call, seconds):
    work.with_gpus(1).set_driver(**{call: f"sleep {seconds}"})
    done = work.call("gpus")
    assert done.returncode == 0
    assert b"waiting for the GPU driver to start" in done.stderr


@pytest.mark.parametrize(
    ("lost", "cuda", "want"), [(2, "error 999", "1"), (0, "", "0"), (0, "error 999", uuid(1))], ids=str
)
def test_an_index_is_given_wherever_it_is_certain(work, lost, cuda, want):
    machine = work.with_gpus(3)
    machine.set(2 - lost, memory=memory(9))
    machine.set(lost, handle="error 15")
    machine.set_driver(cuda_init=cuda)
    environment = work.json("pick", "--no-reserve")["environment"]
    assert environment["CUDA_VISIBLE_DEVICES"] == want
    work.env |= environment
    assert work.json("pick", "--no-reserve")["gpus"][0]["uuid"] == uuid(1)


@pytest.mark.parametrize(("call", "is_refused"), [("", False), ("cuda.cuInit(0)", True)])
def test_pick_is_refused_once_anything_has_started_the_driver(work, call, is_refused):
    work.with_gpus(2)
    work.env["PYTHONPATH"] = str(ROOT / "python")
    job = work.script(f"import ctypes, trainsitter\ncuda = ctypes.CDLL('libcuda.so.1')\n{call}\ntrainsitter.pick()")
    assert (work.spawn(job).wait() != 0) == is_refused


@pytest.mark.parametrize(("options", "variables"), [(["--gpus", "1"], {}), ([], {"CUDA_VISIBLE_DEVICES": "0"})])
def test_a_job_on_a_gpu_that_it_was_not_given_is_warned_of(work, options, variables):
    machine = work.with_gpus(2)
    work.env |= variables
    run = work.start("run", *options, "--", *work.script("wait_for('go')"))
    machine.set(1, processes=[work.record()["attempts"][0]["pid"], GIB])
    work.wait_for_text("err", "The job uses GPU 1, which it was not given")
    work.write("go", "")
    run.wait()
    assert kinds(work.check()) == ["wrong_gpu"]


def test_after_a_contained_memory_error_the_run_keeps_its_gpu(work):
    machine = work.with_gpus(2)
    source = """
    print("on", os.environ["CUDA_VISIBLE_DEVICES"])
    if not os.path.exists("go"):
        wait_for("go"); sys.exit("RuntimeError: CUDA error: uncorrectable ECC error encountered")
    """
    run = work.start("run", "--gpus", "1", "--auto-restart", "--", *work.script(source))
    work.wait_for_text("runs/job_1/run.json", uuid(0))
    machine.set(0, xids=[94], ecc=1)
    work.wait_for_text("err", "Xid 94")
    work.write("go", "")
    run.wait()
    assert work.read("out") == "on 0\non 0\n"


@pytest.mark.parametrize(("name", "is_at_fault"), [("Tesla T4", False), ("NVIDIA A10G", False), ("NVIDIA A100", True)])
def test_eight_lanes_are_all_that_some_boards_get_in_clouds(work, name, is_at_fault):
    work.with_gpus(1).set(0, name=name, width=8, upload=12_500, download=13_000)
    assert bool(work.json("bandwidth", "--size", "16MiB")["findings"]) == is_at_fault
