"""The Python package's Monitor and pick()."""

import json
import subprocess

import pytest
import torch
from harness import PROGRAM, ROOT, kinds, wait_for

from bench.stand_in import memory

MONITORED = """
    import torch, trainsitter
    model = torch.nn.Linear(10, 4)
    with trainsitter.Monitor("job", model=model, inputs=torch.rand(8, 10)) as monitor:
        for step, metric in enumerate([3, 1, 2, float("nan")], 1):
            monitor.log(step, loss=torch.tensor(1.0 / step, requires_grad=True), epoch=step // 2)
            monitor.save({"step": step}, metric)
        with monitor.profile():
            model(torch.ones(8, 10))
"""


@pytest.fixture(autouse=True)
def package(work):
    work.env["PYTHONPATH"] = str(ROOT / "python")


def run_script(work, source, launcher=()):
    return subprocess.run(
        [*launcher, *work.script(source)], cwd=work.path, env=work.env, capture_output=True, text=True
    )


@pytest.mark.parametrize("launcher", [[], [PROGRAM, "run", "--"]])
def test_a_script_gets_one_run_alone_or_under_run(work, launcher):
    done = run_script(work, MONITORED, launcher)
    assert done.returncode == 0, done.stderr
    assert [path.name for path in (work.path / "runs").iterdir()] == ["job_1"]
    assert all(words in done.stderr for words in ("tensorboard --logdir", "average CPU", "energy"))
    verdict = work.check("runs/job_1")
    assert verdict["status"] == "ok"
    assert verdict["run"]["state"] == "finished"
    assert verdict["progress"]["loss"] == 0.25
    series = {entry["name"]: (entry["points"], entry["last"]) for entry in verdict["series"]}
    assert [series[f"ops/{name}"] for name in ("parameters", "flops", "synaptic_ops")] == [(3, 44), (3, 640), (3, 0)]
    saved = work.path / "runs/job_1/checkpoints"
    assert [torch.load(saved / name)["step"] for name in ("best.pt", "latest.pt")] == [2, 4]
    assert work.json("trace", "runs/job_1")["traces"][0]["flops"] == 640
    assert work.record()["command"][-1] == "job.py"
    assert not work.processes()


def test_findings_and_the_cause_of_death_are_recorded(work):
    source = """
    import trainsitter
    with trainsitter.Monitor("job") as monitor:
        for step in range(1, 9): monitor.log(step, loss=2 if step != 5 else float("nan"))
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
    """
    assert run_script(work, source).returncode == 1
    verdict = work.check("runs")
    assert kinds(verdict) == ["non_finite"]
    assert verdict["failure"]["cause"] == "gpu_oom"


def test_the_script_is_sampled_and_its_sudden_death_is_a_failure(work):
    source = """
    import trainsitter
    with trainsitter.Monitor("job") as monitor:
        kept = b"x" * 200_000_000
        if os.fork() == 0: time.sleep(999)
        for step in range(1, 99999): monitor.log(step, loss=2); time.sleep(0.1)
    """
    script = work.spawn(work.script(source))
    work.record()
    wait_for(lambda: (work.json("why", "runs")["gauges"]["private_memory_bytes"] or 0) > 200e6, every=0.5)
    script.kill()
    wait_for(lambda: work.record()["state"] == "failed")


def test_a_save_that_fails_leaves_the_last_one_and_other_ranks_save_nothing(work):
    source = """
    import trainsitter
    with trainsitter.Monitor("job") as monitor:
        monitor.log(1, loss=1); monitor.save({"good": 1}, 1)
        monitor.save({"good": lambda: 0}, 0)
    """
    assert "pickle" in run_script(work, source).stderr.lower()
    saved = work.path / "runs/job_1/checkpoints"
    assert sorted(path.name for path in saved.iterdir()) == ["best.json", "best.pt", "latest.pt"]
    assert torch.load(saved / "latest.pt") == {"good": 1}
    work.env["RANK"] = "1"
    assert run_script(work, source).returncode == 0
    assert not (work.path / "runs/job_2").exists()


def test_pick_sets_the_variables_of_this_process(work):
    work.with_gpus(3).set(0, memory=memory(5))
    source = """
    import json, trainsitter
    picks = [trainsitter.pick(), trainsitter.pick(2)]
    print(json.dumps([*picks, os.environ["CUDA_VISIBLE_DEVICES"], "torch" in sys.modules]))
    trainsitter.pick(4)
    """
    done = run_script(work, source)
    assert json.loads(done.stdout) == [[1], [1, 2], "1,2", False]
    assert "TrainsitterError: 4 GPUs are needed" in done.stderr
