"""`why`, on real jobs under real limits. Other tests make noise, so a cause must be found, but need not come first."""

import subprocess

import pytest
from harness import PYTHON, ROOT, wait_for

from bench import cgroups
from bench.bottlenecks import CASES, diagnose
from bench.stand_in import GIB, memory

STEPS = "import itertools\nfor step in itertools.count(1): sum(range(1_000_000)); print(f'step {step} loss 2')"


def found(report):
    return {finding["kind"]: finding for finding in report["findings"]}


@pytest.mark.parametrize("name", ["noisy neighbour", "slow start"])
def test_an_injected_cause_is_found(work, name):
    assert CASES[name].want in found(diagnose(CASES[name], work.path / "case", work.env))


@pytest.mark.parametrize(
    ("launcher", "options", "want", "words"),
    [
        ([], ["--workers", "1", "--fetch-sleep", "0.3"], "data_loader", "num_workers="),
        ([], ["--save-every", "5", "--save-sleep", "2"], "checkpointing", "Save every"),
        (
            ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"],
            ["--rank-sleep", "0.5"],
            "straggler",
            "rank 1",
        ),
        ([], ["--spawn", "2", "--rank-sleep", "0.5"], "straggler", "rank 1"),
    ],
)
def test_a_live_run_is_diagnosed(work, launcher, options, want, words):
    work.start("run", "--", PYTHON, *launcher, str(ROOT / "bench" / "slow_job.py"), "--seconds", "999", *options)
    work.record("runs/slow_job_1")
    assert words in wait_for(lambda: found(work.json("why", "runs")).get(want), every=1)["advice"]


def test_a_quota_is_mentioned_once_and_seen_from_outside(work):
    machine = work.with_gpus(1)
    work.env["SLURM_JOB_ID"] = "7"
    try:
        with cgroups.cpu_quota(0.05) as prefix:
            run = work.start("run", "--gpus", "1", "--", *prefix, *work.script(STEPS))
            machine.set(0, busy=[11, 2], memory=memory(20), processes=[work.record()["attempts"][0]["pid"], 1 << 30])
            work.wait_for_text("err", "this run is slow. CPU quota")
            report = work.json("why", "--pid", str(work.record()["attempts"][0]["pid"]))
            work.call("stop", "runs/job_1")
            run.wait()
    except cgroups.NotAllowed as reason:
        pytest.skip(str(reason))
    assert report["bottleneck"] == work.json("why", "runs")["bottleneck"] == "cpu_quota"
    assert "GPU 11% busy" in report["findings"][0]["evidence"]
    assert "--cpus-per-task" in report["findings"][0]["advice"]
    assert work.read("err").count("CPU quota: the job is held to 0.05 CPUs, and its GPUs starve") == 2


@pytest.mark.parametrize(
    ("fields", "want"),
    [
        ({}, None),
        ({"reasons": 0x20, "clock": 900}, "gpu_throttle"),
        ({"reasons": 4, "clock": 900}, None),
        ({"reasons": 4, "clock": 900, "milliwatt_limit": 200_000}, "gpu_throttle"),
        ({"processes": [1, GIB]}, "gpu_shared"),
    ],
)
def test_what_holds_a_gpu_back(work, fields, want):
    machine = work.with_gpus(1)
    job = work.spawn(["sleep", "999"])
    machine.set(0, **fields | {"busy": [99, 50], "processes": [job.pid, GIB, *fields.get("processes", [])]})
    report = work.json("why", "--pid", str(job.pid))
    assert report["bottleneck"] == want
    assert report["status"] == ("warning" if want else "ok")


def test_a_leak_is_reported_while_there_is_time(work):
    job = """
    kept = []
    for step in range(1, 9999): kept.append(b'x' * 500_000); print(f'step {step} loss 2'); time.sleep(0.1)
    """
    try:
        with cgroups.memory_limit(2 * GIB) as prefix:
            run = work.start("run", "--stop-on", "memory_growth", "--", *prefix, *work.script(job))
            run.wait(timeout=300)
    except cgroups.NotAllowed as reason:
        pytest.skip(str(reason))
    assert "reaches its limit of 2.0 GiB in about" in work.record()["failure"]["message"]


def test_pages_that_forks_share_count_once_until_they_are_written(work):
    job = """
    pages = bytearray(b"x" * 200_000_000)
    for _ in range(3):
        if os.fork() == 0: break
    else: print("forked", flush=True); time.sleep(999)
    wait_for("write")
    pages[::4096] = bytes(len(pages[::4096])); open(f"written-{os.getpid()}", "w"); time.sleep(999)
    """
    parent = work.spawn(work.script(job), stdout=subprocess.PIPE)
    parent.stdout.readline()
    megabytes = lambda: work.json("why", "--pid", str(parent.pid))["gauges"]["private_memory_bytes"] / 1e6  # noqa: E731
    assert 200 < megabytes() < 300
    work.write("write", "")
    wait_for(lambda: len(list(work.path.glob("written-*"))) == 3)
    assert 390 < megabytes() < 900


def stamped_log(seconds_a_step):
    lines = ["2026-03-01 10:00:00 INFO starting", "2026-03-01 10:00:02 INFO Compiling the model"]
    lines += [f"2026-03-01 10:05:{seconds_a_step * step:02} INFO step {step}/9 loss 2" for step in range(1, 10)]
    return "\n".join(lines) + "\n"


def test_a_bare_log_gives_its_times_and_says_what_it_lacks(work):
    report = work.json("why", work.write("fast.log", stamped_log(2)))
    assert report["bottleneck"] == "startup"
    assert report["seconds_per_step"] == 2
    assert report["gaps"][0]["seconds"] == 300
    assert report["gaps"][0]["before"].endswith("Compiling the model")
    assert report["startup"]["phases"][0] == {"phase": "compilation", "seconds": 298}
    assert "--pid" in report["unseen"][0]
    text = work.call("why", work.write("slow.log", stamped_log(6)), "fast.log").stdout.decode()
    assert text.startswith("slow.log is 3.0× slower than fast.log.")


@pytest.mark.parametrize("arguments", [[], ["missing.log"], ["--pid", "999999999"], ["a", "b", "--pid", "1"]])
def test_bad_usage_is_refused(work, arguments):
    done = work.call("why", *arguments)
    assert done.returncode == 3, done.stderr
    assert done.stdout == b""
    assert done.stderr != b""


def test_a_helpers_writes_are_no_saves(work):
    source = """
        import subprocess
        writes = "import time\\nfor n in range(9): time.sleep(1); open('db', 'wb').write(bytes(300_000 * (n % 3 > 0)))"
        helper = subprocess.Popen([sys.executable, "-c", writes])
        for step in range(1, 61):
            time.sleep(0.5 if step % 6 == 0 else 0.06)
            print(f"step {step} loss 0.5", flush=True)
        helper.wait()
    """
    work.call("run", "--", *work.script(source))
    pauses = work.json("why", "runs")["pauses"]
    assert pauses["unexplained_seconds"] > 0
    assert pauses["saves"] == 0
