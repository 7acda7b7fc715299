"""GPUs under `run` and `watch`, on stand-in drivers."""

import json
import signal

import pytest
from harness import PYTHON, kinds, wait_for
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from bench.stand_in import GIB, memory, uuid

STEPS = """
    print("gpus", os.environ.get("CUDA_VISIBLE_DEVICES"))
    for step in range(1, 9999):
        print(f"step {step} loss 2"); time.sleep(0.1)
        if os.path.exists("end"): break
        if os.path.exists("die"): os.remove("die"); raise RuntimeError("CUDA error: unspecified launch failure")
"""


def put_to_work(machine, gpu, pid, **fields):
    working = {"memory": memory(20), "busy": [99, 60], "milliwatts": 400_000, "processes": [pid, 59 * GIB]}
    machine.set(gpu, **(working | fields))


def job_pid(work):
    return work.record()["attempts"][-1]["pid"]


def series(work):
    events = EventAccumulator(str(work.path / "runs/job_1")).Reload()
    return {tag: [point.value for point in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


@pytest.mark.parametrize("counter", [400_000, None])
def test_the_jobs_gpu_is_recorded_and_metered(work, counter):
    machine = work.with_gpus(2)
    put_to_work(machine, 0, 1)
    machine.set(1, energy_rate=counter, milliwatts=400_000)
    run = work.start("run", "--", *work.script(STEPS))
    put_to_work(machine, 1, job_pid(work))
    wait_for(lambda: len(series(work).get("system/energy_joules_per_step", [])) >= 2)
    work.write("end", "")
    assert run.wait() == 0
    recorded = series(work)
    assert not [tag for tag in recorded if "gpu0" in tag]
    names = ["utilization_percent", "memory_bytes", "power_watts", "temperature_celsius", "clock_mhz"]
    assert [recorded[f"system/gpu1/{name}"][-1] for name in names] == [99, 59.5 * GIB, 400, 35, 1980]
    verdict = work.check("runs")
    energy = verdict["energy"]
    assert [gpu["uuid"] for gpu in verdict["gpus"]] == [uuid(1)]
    assert energy["shared"] is False
    assert energy["from_power"] == (counter is None)
    assert 400 * 4 < energy["gpu_joules"] < 400 * verdict["run"]["duration_seconds"]
    assert "J a step" in work.read("err")


def test_watch_shows_a_shared_gpu_as_that(work):
    machine = work.with_gpus(2)
    job = work.spawn(["sleep", "999"])
    put_to_work(machine, 1, job.pid, processes=[job.pid, GIB, 1, GIB])
    work.start("watch", work.write("log", "step 1 loss 2\n"), "--pid", str(job.pid), "--interval", "1")
    work.wait_for_text("out", "gpu 1     99% busy, 59.5 GiB of 80.0 GiB used, 400 W, 35 °C, 1,980 MHz, shared")
    work.wait_for_text("out", "shared with others' work")


def test_after_a_hardware_fault_the_restart_takes_another_gpu(work):
    machine = work.with_gpus(3)
    run = work.start("run", "--gpus", "2", "--auto-restart", "--", *work.script(STEPS))
    wait_for(lambda: work.record()["gpus"])
    machine.set(0, xids=[79])
    work.write("die", "")
    work.wait_for_text("out", "gpus 1,2")
    assert work.json("pick")["gpus"][0]["index"] == 0
    work.write("end", "")
    assert run.wait() == 0
    failure = work.record()["attempts"][0]["failure"]
    assert failure["cause"] == "gpu_hardware"
    assert failure["evidence"] == "GPU 0: Xid 79: it has fallen off the bus"
    assert kinds(work.check("runs")) == ["gpu_health"]


def test_an_xid_on_another_slice_is_not_the_jobs(work):
    machine = work.with_gpus(1)
    machine.set(0, mig=[1, 1], most_slices=1)
    machine.set("0/0", handle="", uuid="MIG-0", memory=memory(10, 10), gpu_instance=7, compute_instance=0)
    work.start("run", "--gpus", "1", "--", *work.script(STEPS))
    wait_for(lambda: work.record()["gpus"])
    machine.set(0, xids=[94], xid_instance=8, temperature=77)
    wait_for(lambda: series(work).get("system/gpu0/0/temperature_celsius", []).count(77) >= 2)
    machine.set(0, xids=[94, 63], xid_instance=7)
    work.wait_for_text("err", "GPU 0/0 reported Xid 63")
    assert "Xid 94" not in work.read("err")


def test_a_restart_waits_for_the_memory_to_drain(work):
    machine = work.with_gpus(1)
    job = work.script("print('step 1 loss 2'); os.path.exists('die') or (wait_for('die'), os.kill(os.getpid(), 9))")
    run = work.start("run", "--auto-restart", "--", *job)
    put_to_work(machine, 0, job_pid(work))
    wait_for(lambda: work.record()["gpus"])
    work.write("die", "")
    work.wait_for_text("err", "waiting for the job's memory to be freed on GPU 0")
    assert len(work.record()["attempts"]) == 1
    machine.set(0, memory=memory(80), processes=[])
    assert run.wait() == 0
    assert len(work.record()["attempts"]) == 2
    assert "all the same" not in work.read("err")


@pytest.mark.parametrize("script", [{"init": "hang"}, {"init": "crash"}, {"0.busy": "hang"}])
def test_a_broken_driver_does_not_hold_up_the_job(work, script):
    work.with_gpus(1).set_driver(**script)
    done = work.call("run", "--", PYTHON, "-c", "import time; time.sleep(2); print('step 1 loss nan'); exit(7)")
    assert done.returncode == 7, done.stderr
    assert b"non_finite" in done.stderr
    assert not work.processes()


def test_power_confirms_a_hang_and_an_idle_gpu_is_reported(work):
    """Both take a minute, so they wait together. No stack can be had of the spinning ranks."""
    starved = work.inside("starved")
    starved.with_gpus(1).set(0, busy=[11, 2], memory=memory(20))
    starved.start("run", "--gpus", "1", "--min-free", "1G", "--", *starved.script(STEPS))

    machine = work.with_gpus(1)
    work.env["PATH"] = "/usr/bin:/bin"
    job = work.script(STEPS + "    while True: sum(range(99_999)); time.sleep(0.005)")
    ranks = 'export WORLD_SIZE=2; RANK=0 "$@" & echo $! >pids; RANK=1 "$@" >/dev/null & echo $! >>pids; wait'
    work.start("run", "--name", "job", "--", "sh", "-c", ranks, "sh", *job)
    first, second = wait_for(lambda: len(pids := work.read("pids").split()) == 2 and map(int, pids))
    put_to_work(machine, 0, first, processes=[first, GIB, second, GIB])
    wait_for(lambda: series(work).get("system/gpu0/power_watts", []).count(400) >= 7)
    work.write("end", "")
    machine.set(0, busy=[100, 0], milliwatts=110_000)
    work.wait_for_text("err", "all 2 ranks wait in collectives")
    assert "GPU 0 (Stand-in 80GB" in wait_for(lambda: work.read("runs/job_1/evidence-1.txt"))

    journal = wait_for(
        lambda: [line for line in starved.read("runs/job_1/events.jsonl").splitlines() if "gpu_idle" in line]
    )
    assert json.loads(journal[0])["evidence"].startswith("11% busy")


def test_a_signal_to_every_process_is_no_fault_of_the_driver(work):
    machine = work.with_gpus(1)
    run = work.start("run", "--", *work.script("    signal.signal(signal.SIGUSR1, signal.SIG_IGN)" + STEPS))
    put_to_work(machine, 0, job_pid(work))
    wait_for(lambda: work.check("runs")["gpus"])
    for process in work.processes():
        process.send_signal(signal.SIGUSR1)
    machine.set(0, temperature=51)
    wait_for(lambda: 51 in series(work).get("system/gpu0/temperature_celsius", []))
    work.write("end", "")
    assert run.wait() == 0
    assert "gpu_health" not in work.read("err")
