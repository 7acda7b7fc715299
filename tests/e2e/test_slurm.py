"""Two-node PyTorch on a real Slurm, which runs in a network namespace of its own."""

import os
import shlex
import shutil
import subprocess
import tempfile
import time
import uuid
from datetime import datetime

import pytest
from harness import PROGRAM, PYTHON, RECOVERS, ROOT, causes, wait_for
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from bench.stand_in import GIB, memory

pytestmark = pytest.mark.xdist_group("slurm")


SCRIPT = ROOT / "tests/slurm/cluster.sh"
TWO_RANKS = f"{PYTHON} -m torch.distributed.run --nnodes 2 --node-rank $SLURM_NODEID --master-addr 127.0.0.1"


class Cluster:
    def __init__(self, folder):
        self.env = {"SLURM_DIR": folder, "SLURM_NS": f"trainsitter-{uuid.uuid4().hex[:8]}"}

    def call(self, *words, env=os.environ, cwd=None):
        return subprocess.check_output([SCRIPT, "exec", *words], env={**env, **self.env}, cwd=cwd, text=True).strip()

    def submit(self, work, options, task, *sbatch, sampled=True, run=RECOVERS):
        node = [PROGRAM, "node", "--"] if sampled else []
        command = [PROGRAM, *run, *options, "--", "srun", "--label", *node, "sh", "-c", task + ' "$@"', "task"]
        work.write("job.sh", f"#!/bin/sh\nexec {shlex.join(command)}\n")
        words = ["sbatch", "--parsable", "--nodes=2", "--output=log", "--open-mode=append", *sbatch, "job.sh"]
        return self.call(*words, env=work.env | {"GLOO_SOCKET_IFNAME": "lo"}, cwd=work.path)

    def field(self, job, name):
        return next(word for word in self.call("scontrol", "show", "job", job).split() if word.startswith(f"{name}="))[
            len(name) + 1 :
        ]

    def starts_in(self, job):
        return datetime.fromisoformat(self.field(job, "EligibleTime")).timestamp() - time.time()

    def end_of(self, job):
        def has_ended():
            state = self.field(job, "JobState")
            # A requeued job is held back for two minutes. It cannot start within the second that it was ended in.
            if state == "PENDING" and self.field(job, "Reason") == "BeginTime" and self.starts_in(job) > 10:
                self.call("scontrol", "update", f"JobId={job}", "StartTime=now+2")
            return state not in ("PENDING", "RUNNING", "COMPLETING") and state

        return wait_for(has_ended, every=1, times=3)


@pytest.fixture(scope="module")
def cluster():
    if os.geteuid() or not all(map(shutil.which, ["slurmctld", "slurmd", "munged", "ip"])):
        pytest.skip("needs root, Slurm and munge: scripts/with-tools cluster -- make test")
    if subprocess.run(["unshare", "--net", "true"]).returncode:
        pytest.skip("network namespaces are not allowed here")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        made = Cluster(folder)
        try:
            subprocess.run([SCRIPT, "start"], env=os.environ | made.env, check=True)
            yield made
        finally:
            subprocess.run([SCRIPT, "stop"], env=os.environ | made.env)


def faulty(fault, *arguments):
    return f"exec {TWO_RANKS} {ROOT}/bench/faulty_job.py {fault} {' '.join(arguments)}"


def steps_of(work):
    return [point.step for point in EventAccumulator(str(work.path / "runs/job_1")).Reload().Scalars("loss")]


def test_a_killed_rank_on_the_second_node_is_named_and_recovered(work, cluster):
    job = cluster.submit(work, [], faulty("kill"))
    assert cluster.end_of(job) == "COMPLETED", work.read("log")
    failure = work.record()["attempts"][0]["failure"]
    assert causes(work) == ["killed", None], work.read("log")
    assert failure["rank"] == 1, work.read("log")
    assert failure["node"] == "n2", work.read("log")
    assert steps_of(work) == list(range(1, 61))
    assert [(node["name"], node["ranks"]) for node in work.check("runs")["nodes"]] == [("n1", [0]), ("n2", [1])]
    assert work.processes() == []


@pytest.mark.long
def test_a_hung_rank_on_the_second_node_is_named_and_recovered(work, cluster):
    job = cluster.submit(work, [], faulty("mismatch", "--step-seconds", "0.3"))
    assert cluster.end_of(job) == "COMPLETED", work.read("log")
    assert causes(work) == ["hang", None], work.read("log")
    assert "rank 1 on n2 is in broadcast (faulty_job.py:" in work.record()["attempts"][0]["failure"]["evidence"]
    assert "rank 0 on n1 is in " in work.read("runs/job_1/evidence-1.txt")
    assert steps_of(work) == list(range(1, 61))
    assert work.processes() == []


@pytest.mark.long
def test_a_run_that_outlasts_its_time_limit_is_requeued_and_finishes(work, cluster):
    task = faulty("none", "--step-seconds", "1", "--saves-on-signal")
    job = cluster.submit(work, ["--requeue"], task, "--time=1", "--signal=B:USR1@15", "--requeue")
    assert cluster.end_of(job) == "COMPLETED", work.read("log")
    verdict = work.check("runs")
    assert os.listdir(work.path / "runs") == ["job_1"]
    assert verdict["run"]["state"] == "finished"
    assert set(causes(work)) == {"preempted", None}
    assert verdict["run"]["time"]["queued_seconds"] > 0
    assert "deadline" in [finding["kind"] for finding in verdict["findings"]]
    assert "saving on a signal" in work.read("log")
    assert steps_of(work) == list(range(1, 61))


@pytest.mark.long
@pytest.mark.parametrize("warning", [["--signal=B:USR1@15"], []])
def test_an_unedited_trainer_saves_at_its_time_limit_and_loses_no_step(work, cluster, warning):
    work.env |= {"STEPS": "400", "SAVE_STEPS": "1000", "PACE": "0.25"}
    task = f"exec {TWO_RANKS} {ROOT}/tests/e2e/jobs/framework_job.py trainer"
    run = ["run", "--name", "job", "--auto-restart", "--requeue"]
    job = cluster.submit(work, [], task, "--time=1", "--requeue", *warning, run=run)
    wait_for(lambda: cluster.field(job, "Restarts") != "0", every=1)
    work.write("hurry", "")
    assert cluster.end_of(job) == "COMPLETED", work.read("log")
    assert causes(work) == ["preempted", None], work.read("log")
    assert work.read("steps").split() == [f"a:{step}" for step in range(1, 401)], work.read("log")


@pytest.mark.long
def test_scancel_is_never_undone(work, cluster):
    job = cluster.submit(work, ["--requeue"], faulty("none", "--step-seconds", "1"), "--time=5", "--requeue")
    wait_for((work.path / "out/checkpoint-10").exists)
    cluster.call("scancel", job)
    assert cluster.end_of(job) == "CANCELLED"
    assert cluster.field(job, "Restarts") == "0"
    assert causes(work) == ["preempted"]


@pytest.mark.long
def test_scancel_just_before_a_requeue_is_not_undone_either(work, cluster):
    late = f'#!/bin/sh\n[ $1 = requeue ] && scancel $SLURM_JOB_ID && touch late\nexec {shutil.which("scontrol")} "$@"\n'
    (work.path / work.write("bin/scontrol", late)).chmod(0o755)
    work.env["PATH"] = f"{work.path}/bin:{work.env['PATH']}"
    task = faulty("none", "--step-seconds", "0.5", "--saves-on-signal")
    job = cluster.submit(work, ["--requeue", "--total-steps", "9999"], task, "--time=5", "--requeue")
    wait_for((work.path / "out/checkpoint-10").exists)
    cluster.call("scancel", "--batch", "--signal=USR1", job)
    assert cluster.end_of(job) == "CANCELLED", work.read("log")
    assert cluster.field(job, "Restarts") == "0", work.read("log")
    assert (work.path / "late").exists(), work.read("log")
    assert work.record()["state"] == "stopped", work.read("log")


@pytest.mark.long
def test_without_a_sampler_the_node_is_still_named(work, cluster):
    source = """
    for step in range(1, 31):
        if os.environ["SLURM_PROCID"] == "0": print(f"step {step}/30 loss 2")
        elif step == 10 and not os.path.exists("struck"): open("struck", "w"); os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.3)
    """
    job = cluster.submit(work, [], f"exec {shlex.join(work.script(source))}", sampled=False)
    assert cluster.end_of(job) == "COMPLETED", work.read("log")
    assert causes(work) == ["killed", None], work.read("log")
    failure = work.record()["attempts"][0]["failure"]
    assert failure["rank"] == 1
    assert failure["node"] == "n2"


@pytest.mark.long
def test_one_sampler_sees_all_of_a_nodes_tasks(work, cluster):
    source = """
    def load(): time.sleep(1e6)
    for step in range(1, 99):
        if os.environ["SLURM_PROCID"] == "0": print(f"step {step} loss 2")
        if step == 20: load() if os.environ["SLURM_PROCID"] == "3" else time.sleep(1e6)
        time.sleep(0.3)
    """
    task = f"exec {shlex.join(work.script(source))}"
    job = cluster.submit(work, ["--max-restarts", "0", "--hang-timeout", "30s"], task, "--ntasks-per-node=2")
    assert cluster.end_of(job) == "FAILED", work.read("log")
    assert causes(work) == ["hang"], work.read("log")
    assert "ranks 0, 1 and 2 on n1 and n2 wait" in work.record()["failure"]["evidence"]
    assert "rank 3 on n2 is in load" in work.record()["failure"]["evidence"]


@pytest.mark.long
def test_a_node_with_a_hardware_fault_is_excluded(work, cluster):
    machine = work.with_gpus(1)
    source = """
    open("pid.draft", "w").write(str(os.getpid())); os.rename("pid.draft", "pid")
    for step in range(1, 41):
        print(f"step {step}/40 loss 2"); time.sleep(0.2)
        if step == 30 and os.environ["SLURMD_NODENAME"] == "n1":
            raise RuntimeError("CUDA error: uncorrectable ECC error")
    """
    job = cluster.submit(work, ["--requeue"], f"exec {shlex.join(work.script(source))}", "--nodes=1", "--requeue")
    machine.set(0, memory=memory(20), busy=[99, 60], processes=[int(wait_for(lambda: work.read("pid"))), 59 * GIB])
    assert cluster.end_of(job) == "COMPLETED", work.read("log")
    assert causes(work) == ["gpu_hardware", None], work.read("log")
    assert cluster.field(job, "ExcNodeList") == "n1"
    assert cluster.field(job, "NodeList") == "n2"
