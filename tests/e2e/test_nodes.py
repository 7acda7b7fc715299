"""`node` and its sampler, with two nodes that are only names on this machine."""

import json
import shlex
import signal

import pytest
from harness import PROGRAM, kinds, wait_for

from bench.stand_in import GIB, memory

RANK = """
    rank = os.environ["RANK"]
    open(f"pid{rank}.draft", "w").write(str(os.getpid())); os.rename(f"pid{rank}.draft", f"pid{rank}")
    for step in range(1, 10**6):
        if rank == "0": print(f"step {step} loss 2")
        time.sleep(0.1)
        if os.path.exists("end"): break
        if os.path.exists("die"): sys.exit("RuntimeError: CUDA error: unspecified launch failure")
"""


def on_two_nodes(work, source, second=""):
    task = shlex.join([PROGRAM, "node", "--", *work.script(source)])
    common = "env WORLD_SIZE=2 SLURM_STEP_NUM_NODES=2"
    first = f"{common} SLURMD_NODENAME=n1 RANK=0 {task}"
    return ["sh", "-c", f"{common} SLURMD_NODENAME=n2 RANK=1 {second} {task} & {first}; s=$?; wait; exit $s"]


def test_the_odd_node_is_named_in_every_view(work):
    other = work.inside("other").with_gpus(1)
    machine = work.with_gpus(1)
    job = on_two_nodes(work, RANK, f"STAND_IN_SCRIPT={other.script}")
    run = work.start("run", "--name", "job", "--", *job)
    for rank, gpus in enumerate([machine, other]):
        pid = int(wait_for(lambda rank=rank: work.read(f"pid{rank}")))
        gpus.set(0, memory=memory(20), busy=[99, 60], milliwatts=400_000, processes=[pid, 59 * GIB])
    other.set(0, reasons=0x40, clock=600, temperature=92)
    why = wait_for(lambda: (found := work.json("why", "runs"))["bottleneck"] == "gpu_throttle" and found, every=0.5)
    assert why["findings"][0]["node"] == "n2"
    assert why["findings"][0]["message"][:6] == "On n2:"
    assert [("gpu_throttle" in node["bottlenecks"], node["ranks"]) for node in why["nodes"]] == [
        (False, [0]),
        (True, [1]),
    ]
    metrics = work.call("export", "runs", "--format", "prometheus").stdout.decode()
    assert 'trainsitter_gpu_temperature_celsius{run="job_1",node="n2",gpu="0"} 92' in metrics

    other.set(0, xids=[79])
    work.wait_for_text("err", "gpu_health: On n2:")
    work.write("die", "")
    run.wait()
    verdict = work.check("runs")
    assert verdict["failure"]["cause"] == "gpu_hardware"
    assert verdict["failure"]["node"] == "n2"
    assert verdict["energy"]["joules"] == pytest.approx(sum(node["energy"]["joules"] for node in verdict["nodes"]))
    assert "<td>n2</td>" in work.read("runs/job_1/report.html")


def test_a_healthy_run_on_two_nodes_has_no_finding(work):
    run = work.start("run", "--name", "job", "--", *on_two_nodes(work, RANK))
    work.record()
    wait_for(lambda: len((why := work.json("why", "runs"))["nodes"]) == 2 and why["status"] == "ok", every=0.5)
    work.write("end", "")
    assert run.wait() == 0
    assert kinds(work.check("runs")) == []
    assert work.processes() == []
    assert json.loads(work.read("runs/job_1/nodes/n2/status.json"))["exit_status"] == 0


@pytest.mark.parametrize("has_run", [True, False])
def test_a_task_behaves_as_it_would_alone(work, has_run):
    if has_run:
        work.env["TRAINSITTER_RUN_DIR"] = str(work.path)
    done = work.call("node", "--", "sh", "-c", "cat; exit 7", input=b"in")
    assert done.returncode == 7, done.stderr
    assert done.stdout == b"in"
    assert (b"is not sampled" in done.stderr) == (not has_run)
    assert work.call("node", "--", "sh", "-c", "kill -KILL $$").returncode == -signal.SIGKILL
    assert work.call("node", "--", "no-such-program").returncode == 127
    task = work.start("node", "--", "sh", "-c", "trap 'exit 9' TERM; echo ready; while :; do sleep 0.1; done")
    work.wait_for_text("out", "ready")
    task.terminate()
    assert task.wait() == 9


def test_a_failed_launchers_workers_are_ended(work):
    work.env["TRAINSITTER_RUN_DIR"] = str(work.path)
    assert work.call("node", "--", "sh", "-c", "setsid sleep 999 & exit 1").returncode == 1
    assert work.processes() == []
