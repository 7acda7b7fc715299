"""`run` and `profile`, on unedited PyTorch jobs."""

import os

import pytest
from harness import PYTHON, TORCHRUN, wait_for
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

TRAINS = """
    import torch
    torch.manual_seed(0)
    model = torch.nn.Linear(10, 4)
    optimizer = torch.optim.Adam(model.parameters())
    def step():
        optimizer.zero_grad(); model(torch.ones(8, 10)).square().sum().backward(); optimizer.step(); time.sleep(0.01)
"""
UNTIL_TOLD = TRAINS + "    while not os.path.exists('end'): step()\n"


def scalars(work):
    events = EventAccumulator(str(work.path / "runs/job_1")).Reload()
    return {tag: {point.step: point.value for point in events.Scalars(tag)} for tag in events.Tags()["scalars"]}


def test_a_silent_job_has_progress_and_can_be_profiled(work):
    run = work.start("run", "--", *work.script(UNTIL_TOLD))
    wait_for(lambda: work.record()["progress"]["step"])
    trace = work.json("profile", "job", "--profile-steps", "4", "--stacks")["traces"][0]
    assert trace["steps"] == 4
    assert trace["flops"] == 4 * 2 * 2 * 8 * 10 * 4
    assert trace["peak_cpu_bytes"] > 0
    assert any("job.py" in function["name"] for function in trace["python_functions"])
    assert b"OPERATORS BY SELF CPU TIME" in work.call("profile", "job").stdout
    work.write("end", "")
    assert run.wait() == 0
    assert work.read("out") == ""
    assert not any(word in work.read("err") for word in ("Warning", "Traceback"))
    verdict = work.check("runs")
    assert verdict["status"] == "ok"
    assert verdict["parameters"] == 44
    assert verdict["progress"]["step"] > 8
    assert work.json("trace", "runs/job_1")["traces"][0]["steps"] == 3


def test_a_schedule_of_steps_fills_tensorboard_and_leaves_the_weights_alone(work):
    job = work.script(TRAINS + "    for _ in range(50): step()\n    print(model.weight.sum().item())")
    assert work.call("run", "--profile-every", "20", "--", *job).stdout == work.call("run", "--", *job).stdout
    series = scalars(work)
    assert series["system/profile/flops"] == {20: 1280, 40: 1280}
    assert set(series["system/parameters"].values()) == {44}
    assert {tag.split("/")[2] for tag in series if "aten::" in tag} == {"self_cpu_ms", "self_cpu_bytes"}


def test_a_schedule_of_epochs_follows_the_log(work):
    job = """
    for count in range(1, 99999):
        step(); print(f"epoch {len(os.listdir('marks'))} step {count} loss 2")
    """
    (work.path / "marks").mkdir()
    work.start("run", "--profile-every", "1epoch", "--", *work.script(TRAINS + job))
    wait_for(lambda: work.read("err").count("profiled in") == 1)
    work.write("marks/1", "")
    wait_for(lambda: work.read("err").count("profiled in") == 2)


def test_every_rank_is_profiled(work):
    job = work.script("    import torch; torch.distributed.init_process_group('gloo')" + UNTIL_TOLD)
    work.start("run", "--", *TORCHRUN, job[1])
    wait_for(lambda: work.record()["progress"]["step"])
    assert [trace["rank"] for trace in work.json("profile", "job")["traces"]] == [0, 1]


def test_it_yields_to_the_jobs_own_profiler(work):
    job = """
    for _ in range(11): step()
    schedule = torch.profiler.schedule(wait=0, warmup=10**9, active=1)
    with torch.profiler.profile() as own: step()
    print(len(own.key_averages()) > 0)
    with torch.profiler.profile(schedule=schedule):
        print("warming up")
        while not os.path.exists("end"): step()
    """
    run = work.start("run", "--profile-every", "10", "--", *work.script(TRAINS + job))
    work.wait_for_text("out", "True\nwarming up")
    refused = work.call("profile", "job")
    assert refused.returncode == 3, refused.stderr
    assert b"its own profiler is running" in refused.stderr
    work.write("end", "")
    assert run.wait() == 0
    assert not (work.path / "runs/job_1/traces").exists()


def test_a_profile_that_cannot_be_saved_does_not_reach_the_job(work):
    run = work.start("run", "--", *work.script(UNTIL_TOLD))
    wait_for(lambda: work.record()["progress"]["step"])
    work.write("runs/job_1/traces", "a file in the folder's place")
    assert b"the job took no profile" in work.call("profile", "job").stderr
    work.write("end", "")
    assert run.wait() == 0


def test_it_chains_and_leaves_other_jobs_alone(work):
    work.write("site/sitecustomize.py", "print('theirs')")
    work.env["PYTHONPATH"] = os.fspath(work.path / "site")
    done = work.call("run", "--", PYTHON, "-c", "import sys; print('torch' in sys.modules)")
    assert done.stdout == b"theirs\nFalse\n"


@pytest.mark.parametrize(("source", "words"), [("wait_for('end')", "without the probe"), ("", "not running")])
def test_a_run_that_cannot_be_profiled_says_why(work, source, words):
    run = work.start("run", "--no-probe", "--", *work.script(source))
    assert work.record() if source else run.wait() == 0
    assert words in work.call("profile", "job").stderr.decode()
