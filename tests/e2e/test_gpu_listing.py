"""`gpus` and `doctor`, on stand-in drivers."""

import json
import os
import resource
import subprocess

import psutil
import pytest
from harness import PROGRAM, PYTHON

from bench.stand_in import GIB, memory, uuid

USER = psutil.Process().username()


def listed(work):
    return work.json("gpus")["gpus"]


@pytest.mark.parametrize("generation", [470, 535, 580])
def test_each_generation_of_driver_is_read(work, generation):
    machine = work.with_gpus(2, generation)
    strangers = [number for pid in range(5_000_000, 5_000_050) for number in (pid, 2**64 - 1)]
    machine.set(1, memory=memory(20), busy=[97, 40], milliwatts=412_500, temperature=71, pstate=2, reasons=0x24)
    machine.set(1, processes=[os.getpid(), 3 * GIB, *strangers])
    idle, busy = listed(work)
    assert idle["uuid"] == uuid(0)
    assert idle["processes"] == []
    assert idle["throttling"] == []
    want = {"memory_free_bytes": 20 * GIB, "memory_total_bytes": 80 * GIB, "utilization_percent": 97}
    want |= {"power_watts": 412.5, "temperature_celsius": 71, "pstate": "P2", "throttling": ["power_cap", "thermal"]}
    assert {field: busy[field] for field in want} == want
    processes = [(process["pid"], process["owner"], process["memory_bytes"]) for process in busy["processes"]]
    assert processes == [(os.getpid(), USER, 3 * GIB)] + [(pid, None, None) for pid in strangers[::2]]


def test_gpustat_sees_what_we_see(work):
    machine = work.with_gpus(3)
    machine.set(2, memory=memory(9), busy=[55, 5], milliwatts=301_000, temperature=66, processes=[os.getpid(), GIB])
    done = subprocess.run([PYTHON, "-m", "gpustat", "--json"], env=work.env, capture_output=True, check=True)
    fields = ["index", "uuid", "name", "utilization.gpu", "power.draw", "temperature.gpu", "memory.used"]
    theirs = [
        [*(gpu[field] for field in fields), [(process["pid"], process["username"]) for process in gpu["processes"]]]
        for gpu in json.loads(done.stdout)["gpus"]
    ]
    fields = ["index", "uuid", "name", "utilization_percent", "power_watts", "temperature_celsius"]
    assert theirs == [
        [
            *(gpu[field] for field in fields),
            gpu["memory_used_bytes"] >> 20,
            [(process["pid"], process["owner"]) for process in gpu["processes"]],
        ]
        for gpu in listed(work)
    ]
    assert theirs[2][3] == 55


def test_a_reading_or_a_board_that_fails_costs_only_itself(work):
    machine = work.with_gpus(6)
    machine.set(0, milliwatts=None, busy="error 999")
    machine.set(1, handle="error 15")
    machine.set(2, milliwatts="hang")
    machine.set(3, handle="error 4")
    machine.set(4, memory="error 15")
    gpus = listed(work)
    assert [gpu["state"] for gpu in gpus] == ["ok", "lost", "not_answering", "no_access", "lost", "ok"]
    assert [gpus[0][field] for field in ("power_watts", "utilization_percent", "temperature_celsius")] == [
        None,
        None,
        35,
    ]
    assert gpus[2]["uuid"] == uuid(2)
    assert gpus[5]["power_watts"] == 70
    assert not work.processes()


@pytest.mark.parametrize(
    ("init", "words"),
    [
        pytest.param("hang", "has not answered", marks=pytest.mark.long),
        ("crash", "crashed"),
        ("error 18", "differ in version"),
    ],
)
def test_a_broken_driver_is_named(work, init, words):
    work.with_gpus(1).set_driver(init=init)
    done = work.call("gpus")
    assert done.returncode == 3, done.stderr
    assert done.stdout == b""
    assert words in done.stderr.decode()


def test_slices_and_unified_memory(work):
    machine = work.with_gpus(2)
    machine.set(0, mig=[1, 1], most_slices=7, busy=None, memory="error 4")
    machine.set("0/2", handle="", uuid="MIG-22", name="Stand-in MIG 1g", memory=memory(7, 10), processes=[1, GIB])
    machine.set(1, memory=None)
    board, part, unified = listed(work)
    assert board["sliced"] is True
    assert board["memory_total_bytes"] is None
    assert board["unified_memory"] is False
    assert part["index"] == 0
    assert part["slice"] == 2
    assert part["uuid"] == "MIG-22"
    assert part["memory_free_bytes"] == 7 * GIB
    assert unified["unified_memory"] is True
    assert unified["memory_total_bytes"] == psutil.virtual_memory().total
    text = work.call("gpus").stdout.decode()
    assert all(words in text for words in ("0/2", "MIG-22", "7.0 / 10.0 GiB", "unified memory", "root"))


def complaints(report):
    return [(check["name"], check["state"]) for check in report["checks"] if check["state"] in ("warning", "critical")]


def test_doctor_names_each_fault_of_a_gpu(work):
    machine = work.with_gpus(5)
    about_gpus = {"driver", "gpus", "ecc", "throttling", "gpu_processes"}
    assert not [name for name, _ in complaints(work.json("doctor")) if name in about_gpus]
    machine.set(0, ecc=2)
    machine.set(1, rows=[1, 0, 1, 0])
    machine.set(2, reasons=0x88, clock=400)
    machine.set(3, memory=memory(10), processes=[os.getpid(), 69 * GIB])
    machine.set(4, handle="error 15")
    report = work.json("doctor")
    assert [complaint for complaint in complaints(report) if complaint[0] in about_gpus] == [
        ("gpus", "critical"),
        ("ecc", "critical"),
        ("ecc", "warning"),
        ("throttling", "warning"),
        ("gpu_processes", "warning"),
    ]
    done = work.call("doctor")
    assert done.returncode == 2
    assert f"GPU 3: idle, with 69.5 GiB held by pid {os.getpid()}" in done.stdout.decode()


def test_doctor_is_of_use_without_a_gpu(work):
    work.with_gpus(0)
    few_files = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))  # noqa: E731
    done = subprocess.run([PROGRAM, "doctor", "--json"], env=work.env, capture_output=True, preexec_fn=few_files)
    checks = {check["name"]: check for check in json.loads(done.stdout)["checks"]}
    assert done.returncode == 1, done.stderr
    assert checks["open_files"]["state"] == "warning"
    assert {"cpus", "memory", "shm", "disk", "leftovers", "stacks", "cpu_energy"} < set(checks)
