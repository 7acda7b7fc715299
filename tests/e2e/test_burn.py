"""`doctor --burn`, with real PyTorch on the CPU."""

import json

import pytest
from harness import PYTHON, wait_for

from bench.stand_in import memory

# Stands before the real Python: it gives the second worker a fault, and has a stand-in GPU's work done by the CPU.
PYTHON_WITH_FAULT = """#!{python}
import os, sys, time
source, sys.argv = sys.argv[2], ["-c", *[word.replace("cuda", "cpu") for word in sys.argv[3:]]]
if os.environ.get("RANK") == "1":
    import torch
    matmul, calls = torch.matmul, []
    def faulty(*arguments, **options):
        calls.append(1)
        product = matmul(*arguments, **options)
        {fault}
        return product
    torch.matmul = faulty
exec(source)
"""


def with_fault(work, fault):
    (work.path / work.write("bin/python", PYTHON_WITH_FAULT.format(python=PYTHON, fault=fault))).chmod(0o755)
    work.env["PATH"] = f"{work.path}/bin"


def test_without_a_gpu_it_runs_on_the_cpu_and_says_so(work):
    burn = work.json("doctor", "--burn", "2s")["burn"]
    assert "on the CPU" in burn["remarks"][0]
    assert [finding for finding in burn["findings"] if finding["severity"] == "critical"] == []
    assert all(device["tflops"] > 0 and device["checked_bytes"] > 0 for device in burn["devices"])
    assert burn["bus_gb_per_second"] > 0


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("time.sleep(0.02)", "CPU 1 is"),
        ("product[3, 3] += len(calls) == 5", "CPU 1 computes wrongly"),
        ("product.zero_()", "CPU 1 computes wrongly"),
        ("os.abort()", "CPU 1 failed under load"),
    ],
)
def test_the_odd_device_is_named(work, fault, words):
    with_fault(work, fault)
    done = work.call("doctor", "--burn=1")
    assert done.returncode in (1, 2)
    assert words in done.stdout.decode()
    assert "CPU 1" in done.stdout.decode().splitlines()[-1]


def test_idle_gpus_are_leased_and_watched_and_busy_ones_left_alone(work):
    machine = work.with_gpus(3)
    machine.set(2, memory=memory(9))
    with_fault(work, "while not os.path.exists('go'): open('began', 'w'); time.sleep(0.05)")
    doctor = work.start("doctor", "--burn", "1", "--json")
    wait_for((work.path / "began").exists)
    assert work.call("run", "--gpus", "1", "--", "/bin/true").returncode == 3
    machine.set(0, ecc=3, temperature=88)
    work.write("go", "")
    assert doctor.wait() == 2
    burn = json.loads(work.read("out"))["burn"]
    assert "GPU 0" in burn["odd"]
    assert burn["devices"][0]["max_temperature_celsius"] == 88
    assert burn["remarks"] == ["GPU 2 is in use and was left alone"]


def test_without_pytorch_it_says_what_it_needs(work):
    work.env["PATH"] = ""
    assert b"your own PyTorch" in work.call("doctor", "--burn").stderr
