import os
import pickle
import time

from harness import PYTHON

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


def test_a_dump_is_never_executed(work):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(work.path / "executed"),)

    (work.path / "dumps").mkdir()
    (work.path / "dumps/trace_rank_0").write_bytes(pickle.dumps({"entries": [Payload()]}))
    assert work.check("dumps")["status"] == "unknown"
    assert not (work.path / "executed").exists()
