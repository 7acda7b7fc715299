import os
import pickle
import time

import pytest
from harness import PROGRAM, PYTHON, ROOT, TORCHRUN, causes

RANKS = [*TORCHRUN[:-1], "3", str(ROOT / "tests/e2e/jobs/collectives.py")]

JOB = """
import os, pickle, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
rank, other = dist.get_rank(), dist.new_group()
dist.all_reduce(torch.ones(3))

def dump(folder, open_calls):
    take = torch._C._distributed_c10d._dump_fr_trace
    while sum(not entry["retired"] for entry in pickle.loads(take())["entries"]) > open_calls:
        time.sleep(0.01)
    os.makedirs(folder, exist_ok=True)
    with open(f"{folder}/trace_rank_{rank}", "wb") as file:
        file.write(take())
    dist.barrier(other)

dump("healthy", 0)
if rank != 1:
    dist.all_reduce(torch.ones(1000), async_op=True)
dump("absent", rank != 1)
if rank == 1:
    dist.broadcast(torch.ones(4), 0, async_op=True)
dump("mismatch", 1)
os._exit(0)
"""


def test_the_real_recorders_dumps_name_the_rank(work):
    work.write("job.py", JOB)
    work.env["TORCH_FR_BUFFER_SIZE"] = "100"
    work.spawn([PYTHON, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "3", "job.py"]).wait()
    for dump in work.path.glob("*/trace_rank_*"):
        os.utime(dump, (time.time() + 60,) * 2)
    assert work.check("healthy")["failure"] is None
    assert work.check("absent")["failure"]["ranks"] == [1]
    assert "rank 1 called broadcast of 4 Float" in work.check("mismatch")["failure"]["evidence"]

    work.write("absent/train.log", "step 9/99 loss 0.5\n")
    os.utime(work.path / "absent/train.log", (time.time() + 3600,) * 2)
    assert work.check("absent")["failure"] is None, "the job has trained on since"


def test_a_call_that_has_timed_out_is_dumped_as_open(work):
    work.call("run", "--name", "job", "--", *RANKS, "absent", "1")
    dumps = [pickle.loads(path.read_bytes()) for path in work.path.glob("runs/job_1/hook/flight/1/*-rank_[02]")]
    last_calls = [dump["entries"][-1] for dump in dumps if dump["rank_state"] == "waits"]
    assert {(call["collective_seq_id"], call["retired"]) for call in last_calls} == {(11, False)}


def test_a_dump_is_never_executed(work):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(work.path / "executed"),)

    (work.path / "dumps").mkdir()
    (work.path / "dumps/trace_rank_0").write_bytes(pickle.dumps({"entries": [Payload()]}))
    assert work.check("dumps")["status"] == "unknown"
    assert not (work.path / "executed").exists()


def failure_of_run(work, *job):
    """As the summary, the record and `check` all give it."""
    summary = work.call("run", "--name", "job", "--", *RANKS, *job).stderr.decode()
    failure = work.record()["failure"]
    assert work.check("runs/job_1")["failure"] == failure
    assert f"cause collective_timeout on rank {failure['rank']}:" in summary
    return failure


@pytest.mark.parametrize(
    ("fault", "timeout", "words"),
    [
        ("larger", "600", "rank 1 called all_reduce of 4000 Float"),
        pytest.param("smaller", "600", "rank 1 called all_reduce of a smaller tensor", marks=pytest.mark.long),
        pytest.param("kind", "1", "rank 1 called broadcast of 4 Float", marks=pytest.mark.long),
        pytest.param("absent", "10", "rank 1 never came to all_reduce 11", marks=pytest.mark.long),
    ],
)
def test_a_job_that_dies_in_a_collective_has_its_odd_rank_named(work, fault, timeout, words):
    failure = failure_of_run(work, fault, timeout)
    assert failure["ranks"] == [1], failure
    assert words in failure["evidence"], failure


@pytest.mark.parametrize("fault", ["kind", pytest.param("order", marks=pytest.mark.long)])
def test_mismatched_ranks_are_restarted(work, fault):
    assert work.call("run", "--name", "job", "--auto-restart", "--", *RANKS, fault, "1800").returncode == 0
    assert causes(work) == ["hang", None]
    assert work.record()["attempts"][0]["failure"]["ranks"] == [1]


@pytest.mark.long
def test_the_odd_ranks_node_is_named(work):
    node = f"SLURMD_NODENAME=n$RANK {PROGRAM} node -- {PYTHON} {RANKS[-1]} kind 1800"
    job = f"export WORLD_SIZE=3; for RANK in 0 1 2; do export RANK; {node} & done; wait"
    work.call("run", "--name", "job", "--stop-on", "hang", "--", "sh", "-c", job)
    failure = work.record()["failure"]
    assert failure["cause"] == "hang", failure
    assert failure["ranks"] == [1], failure
    assert failure["node"] == "n1", failure


def test_a_pause_among_uneven_collectives_stops_nothing_and_explains_no_later_failure(work):
    options = ["--name", "job", "--stop-on", "hang", "--stall-timeout", "12s"]
    run = work.start("run", *options, "--", *RANKS, "pause", "1800")
    work.wait_for_text("err", "warning stall")
    assert "rank 0 never came to barrier" in work.read("err"), "rank 1 only waits for it, in a receive"
    work.write("go", "")
    run.wait()
    failure = work.record()["failure"]
    assert failure["rank"] == 1, failure
    assert "reset by peer" in failure["evidence"], failure


def test_the_users_own_dumps_are_read_and_its_settings_kept(work):
    work.env |= {"TORCH_FR_BUFFER_SIZE": "50000", "TORCH_FR_DUMP_TEMP_FILE": "mine_"}
    job = work.script("""
        import torch, torch.distributed as dist
        dist.init_process_group("gloo")
        assert os.environ["TORCH_FR_BUFFER_SIZE"] == "50000"
        rank, other, ones = dist.get_rank(), dist.new_group(), torch.ones(4)
        dist.broadcast(ones, 0, async_op=True) if rank == 1 else dist.all_reduce(ones, async_op=True)
        with open(f"{os.environ['TORCH_FR_DUMP_TEMP_FILE']}{rank}", "wb") as file:
            file.write(torch._C._distributed_c10d._dump_fr_trace())
        dist.barrier(other)
        print(f"[Rank {rank}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=1)", flush=True)
        os._exit(1)
    """)
    work.call("run", "--name", "job", "--", *RANKS[:-1], job[1])
    assert "rank 1 called broadcast" in work.record()["failure"]["evidence"]
    assert not list(work.path.glob("runs/job_1/hook/flight/*/*rank_*")), "so large a buffer takes too long to read"


def test_ranks_that_wait_for_another_threads_upload_are_left_alone(work):
    source = """
    import threading, torch, torch.distributed as dist
    dist.init_process_group("gloo")
    savers = dist.new_group()
    for step in range(1, 61):
        dist.all_reduce(torch.ones(1))
        print(f"step {step} loss 1", flush=True) if dist.get_rank() == 0 else time.sleep(0.03)
        if step == 50:
            upload = threading.Thread(target=lambda: (time.sleep(14), dist.barrier(savers)))
            upload.start() if dist.get_rank() == 0 else dist.barrier(savers)
    dist.destroy_process_group()
    """
    done = work.call("run", "--auto-restart", "--max-restarts", "0", "--", *TORCHRUN, work.script(source)[1])
    assert done.returncode == 0, done.stderr
