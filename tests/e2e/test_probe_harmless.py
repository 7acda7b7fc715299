"""The probe runs in everybody's job: it must change nothing there, and still find what a job does not print."""

import json
import sys

import pytest
from harness import PYTHON, ROOT, job_output, kinds, wait_for

JOBS = ROOT / "tests/e2e/jobs"
RUN = ["run", "--name", "job"]
# Those without a framework come first, since the probe samples less once it has been given a loss.
SCENARIOS = [
    "plain",
    "ddp",
    "workers",
    "forks",
    "failed_save",
    "compiled_model",
    "compiled_optimizer",
    "compiled_step",
    "trainer",
    "lightning",
    "keras",
]


def facts(work):
    files = work.path.glob("runs/job_1/hook/facts/*.jsonl")
    return [json.loads(line) for file in files for line in file.read_text().splitlines(True) if line.endswith("\n")]


def losses(work):
    values = [fact["values"] for fact in facts(work) if fact["fact"] == "values"]
    return [float(value) for one in values for name, value in one.items() if "loss" in name]


def differences(ours, theirs):
    return {name: (ours[name], theirs[name]) for name in theirs if ours[name] != theirs[name]}


def test_a_job_sees_no_difference(work, subtests):
    """Its weights, random state, compilations, signal handlers and tracebacks."""
    probed, alone = work.inside("probed"), work.inside("alone")
    job = ["--", PYTHON, str(JOBS / "ordinary_training.py"), *SCENARIOS]
    runs = [probed.start(*RUN, "--auto-restart", "--probe", *job), alone.start(*RUN, "--no-probe", *job)]
    assert [run.wait() for run in runs] == [0, 0], probed.read("err") + alone.read("err")
    ours, theirs = (json.loads(one.read("seen.json")) for one in (probed, alone))
    for name in SCENARIOS:
        with subtests.test(name):
            assert differences(ours[name], theirs[name]) == {}
    with subtests.test("the probe was at work"):
        told = facts(probed)
        assert [fact for fact in told if fact["fact"] == "aside"] == []
        assert {fact["framework"] for fact in told if fact["fact"] == "loop"} == {
            "",
            "Transformers' Trainer",
            "Lightning",
            "Keras",
        }
        assert {fact["source"] for fact in told if fact["fact"] == "values"} == {"backward", "framework", "tracker"}
        assert any(fact["fact"] == "optimizer" for fact in told)
        assert facts(alone) == []
    with subtests.test("the stack hook outlives Lightning's fit"):
        assert "in lightning" in probed.read("runs/job_1/hook/stacks.txt")


@pytest.mark.parametrize("way", ["plain", "scaled", "compiled", "summary_writer", "keras"])
def test_a_nan_is_found_in_a_silent_job(work, way):
    work.start(*RUN, "--", PYTHON, str(JOBS / "silent_nan.py"), way)
    wait_for(lambda: len(losses(work)) >= 12 and work.record()["progress"]["step"])
    assert max(losses(work)) < 2000
    assert kinds(work.check("runs/job_1")) == []
    work.write("poison", "")
    work.wait_for_text("err", "non_finite")
    assert kinds(work.check("runs/job_1")) == ["non_finite"]
    assert work.read("out") == ""


# For each library: the module that the probe adapts.
LIBRARIES = {
    "PyTorch": "torch",
    "safetensors": "safetensors.torch",
    "Transformers": "transformers.trainer",
    "Lightning": "lightning.pytorch.trainer.trainer",
    "Keras": "keras.src.callbacks.callback_list",
    "tensorboardX": "tensorboardX.writer",
    "W&B": "wandb.sdk.wandb_run",
    "MLflow": "mlflow.tracking.fluent",
}
# Enough of a library for the probe to start, at a small part of the cost of a real one.
TRACKER = """
def log_metric(key, value, step=None): return value
def log_metrics(metrics, step=None): pass
def log_param(key, value): pass
def log_params(params): pass
"""


def fake(work, module, source=""):
    parts = module.split(".")
    for count in range(1, len(parts) + 1):
        work.write("/".join(["site", *parts[:count], "__init__.py"]), source if count == len(parts) else "")
    work.env["PYTHONPATH"] = str(work.path / "site")


def remarks(done, library):
    return [line for line in done.stderr.decode().splitlines() if library in line and "probe" in line]


def test_an_adapter_steps_aside_from_a_library_that_it_does_not_understand(work):
    for module in LIBRARIES.values():
        fake(work, module)
    job = work.script(f"import {', '.join(LIBRARIES.values())}; print('imported')")
    done = work.call(*RUN, "--", "sh", "-c", '"$@" && "$@"', "sh", *job)
    assert done.returncode == 0, done.stderr
    assert done.stdout == b"imported\n" * 2
    assert job_output(done.stderr) == b""
    assert {library: len(remarks(done, library)) for library in LIBRARIES} == dict.fromkeys(LIBRARIES, 1), done.stderr


def test_an_adapter_steps_aside_from_a_call_that_it_does_not_understand(work):
    fake(work, "tensorboardX.writer", "class FileWriter:\n    def add_summary(self, summary): return summary")
    job = "from tensorboardX.writer import FileWriter; print(sum(map(FileWriter().add_summary, range(100))))"
    done = work.call(*RUN, "--", *work.script(job))
    assert done.returncode == 0, done.stderr
    assert done.stdout == b"4950\n"
    assert job_output(done.stderr) == b""
    assert len(remarks(done, "tensorboardX")) == 1, done.stderr


def test_it_imports_nothing_heavy(work):
    fake(work, "mlflow.tracking.fluent", TRACKER)
    source = """
        print(*sys.modules)
        import mlflow.tracking.fluent
        import importlib
        if probe := sys.modules.get("trainsitter_probe"):
            for file in os.listdir(probe.__path__[0]):
                if file.endswith(".py"): importlib.import_module("trainsitter_probe." + file[:-3])
        print(*sys.modules)
    """
    ours, theirs = (
        [set(line.split()) for line in work.call(*RUN, flag, "--", *work.script(source)).stdout.decode().splitlines()]
        for flag in ("--probe", "--no-probe")
    )
    assert ours[0] - theirs[0] <= {"faulthandler", "sitecustomize"}
    added = {name.split(".")[0] for name in ours[1] - theirs[1]}
    assert added - sys.stdlib_module_names == {"sitecustomize", "trainsitter_probe"}
    assert added.isdisjoint({"asyncio", "ctypes", "logging", "multiprocessing", "socket", "ssl"})


def test_a_job_that_joins_all_its_threads_ends(work):
    fake(work, "mlflow.tracking.fluent", TRACKER)
    source = """
        import glob, threading, mlflow.tracking.fluent
        mlflow.tracking.fluent.log_metric("loss", 2.0, 1)
        while not glob.glob("runs/job_1/hook/facts/*"): time.sleep(0.01)
        for thread in threading.enumerate():
            if thread is not threading.current_thread(): thread.join()
    """
    assert work.call(*RUN, "--", *work.script(source)).returncode == 0
    assert losses(work) == [2.0]


def test_a_lost_hook_folder_does_not_reach_the_job(work):
    """Each fork loses it in another way or at another moment. A file stands in its place, since root ignores modes."""
    source = """
        import multiprocessing, shutil, torch, torch._dynamo
        hook = os.path.join(os.environ["TRAINSITTER_RUN_DIR"], "hook")
        def lose(how):
            os.rename(hook, "kept")
            if how == "unwritable": open(hook, "w").close()
        def train(how, when):
            model = torch.nn.Linear(4, 1)
            optimizer = torch.optim.Adam(model.parameters())
            for step in range(40):
                if step == when: lose(how)
                model(torch.ones(4)).sum().backward(); optimizer.step(); time.sleep(0.02)
            import safetensors.torch
            safetensors.torch.save_file(model.state_dict(), "model.safetensors")
            torch.save(model.state_dict(), "model.pt")
            signal.signal(signal.SIGTERM, lambda *_: print(how, when))
            signal.raise_signal(signal.SIGTERM)
        for how in "vanished", "unwritable":
            for when in 0, 10:
                child = multiprocessing.get_context("fork").Process(target=train, args=(how, when))
                child.start(); child.join()
                assert child.exitcode == 0
                shutil.rmtree(hook) if os.path.isdir(hook) else os.path.exists(hook) and os.unlink(hook)
                os.rename("kept", hook)
        train("vanished", 20)
    """
    done = work.call(*RUN, "--", *work.script(source))
    assert done.returncode == 0, done.stderr
    assert job_output(done.stderr) == b""
    assert done.stdout == b"vanished 0\nvanished 10\nunwritable 0\nunwritable 10\nvanished 20\n"
