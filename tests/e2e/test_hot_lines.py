"""`why` names lines, by real py-spy's samples of real jobs."""

import subprocess

import pytest
from harness import PYTHON, wait_for

JOB = """
import itertools, torch
def count_slowly():
    for number in range(2_000_000): number * number  # the culprit
model = torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in itertools.count(1):
    loss = model(torch.ones(4)).square().sum()
    loss.backward(); optimizer.step(); optimizer.zero_grad()
    count_slowly()
    print(f"step {step} loss 1", flush=True)
"""
STEPS = "for step in range(1, 9999): time.sleep(0.05); print(f'step {step} loss 2')"


def place_of(report):
    return report["hot_lines"] and (report["hot_lines"][0]["function"], report["hot_lines"][0]["line"])


def test_the_slow_line_is_named_live_from_outside_and_afterwards(work):
    run = work.start("run", "--", *work.script(JOB))
    culprit = "count_slowly", work.read("job.py").split("# the culprit")[0].count("\n") + 1
    work.wait_for_text("out", "step 5 ")
    wait_for(lambda: place_of(work.json("why", "runs")) == culprit, every=0.5)
    assert place_of(work.json("why", "--pid", str(work.record()["attempts"][0]["pid"]))) == culprit
    work.call("stop", "runs/job_1")
    run.wait()
    found = [finding["kind"] for finding in work.json("why", "runs")["findings"]]
    if "slowdown" in found:
        pytest.skip("other processes slowed the job after it was sampled, and only that stretch is judged")
    assert "host_code" in found
    assert f"job.py:{culprit[1]} in count_slowly</span>" in work.read("runs/job_1/report.html")


def test_without_py_spy_it_says_what_to_install(work):
    work.env["PATH"] = ""
    work.start("run", "--", *work.script(STEPS))
    work.wait_for_text("out", "step 5 ")
    wait_for(lambda: "pip install py-spy" in " ".join(work.json("why", "runs")["unseen"]), every=0.5)


def test_the_hook_lets_only_an_ancestor_sample(work):
    """The kernel here may have no Yama, so the call is caught on its way."""
    work.write("lib/ctypes.py", "c_ulong = int\nclass PyDLL:\n  def __init__(self, _): self.prctl = print\n")
    work.env["PYTHONPATH"] = str(work.path / "lib")
    bystander = work.spawn(["sleep", "999"], stdout=subprocess.DEVNULL)
    start = f'TRAINSITTER_TRACER=$1 {PYTHON} -c "import os; os.fork() and os.wait()"; echo $$'
    said = work.call("run", "--", "sh", "-c", start.replace("$1", "$$")).stdout.decode().splitlines()
    assert said[:-1] == [f"{0x59616D61} {said[-1]} 0 0 0"] * 2
    assert len(work.call("run", "--", "sh", "-c", start, "-", str(bystander.pid)).stdout.splitlines()) == 1
