"""Checks trainsitter on a real NVIDIA GPU, against nvidia-smi and PyTorch. It needs no network.

It runs from the folder that `make gpu-kit` fills, and uses the first visible GPU, which should be idle.
With --probe-on cpu or --probe-on cuda it checks only the probe, on that device.
"""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

PROGRAM = str(Path(__file__).with_name("trainsitter"))
TOLERANCE = 0.03
COPY_BYTES = 512 << 20
MIB = 1 << 20

# Our field, nvidia-smi's, our units in one of theirs, and the step in which theirs moves.
READINGS = [
    ("memory_total_bytes", "memory.total", MIB, 1),
    ("memory_free_bytes", "memory.free", MIB, 1),
    ("memory_used_bytes", "memory.used", MIB, 2),
    ("utilization_percent", "utilization.gpu", 1, 1),
    ("power_watts", "power.draw", 1, 1),
    ("power_limit_watts", "enforced.power.limit", 1, 1),
    ("temperature_celsius", "temperature.gpu", 1, 1),
    ("clock_mhz", "clocks.sm", 1, 15),
    ("memory_clock_mhz", "clocks.mem", 1, 1),
]

JOB = """
import time, torch
matrix = torch.randn(8192, 8192, device="cuda")
began, step = time.monotonic(), 0
while time.monotonic() < began + 45:
    for _ in range(10): product = matrix @ matrix
    step += 1
    print(f"step {step} | loss {2 + 1 / step + 0 * product[0, 0].item():.4f}")
"""

# usage: job.py DEVICE LOOP [FAULT]. It knows nothing of resuming, prints no loss, and notes each step in "steps".
TRAINING = """
import hashlib, os, signal, sys, time
from pathlib import Path
os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
import torch
torch.use_deterministic_algorithms(True)
torch.manual_seed(0)
device, loop, fault = (*sys.argv[1:], "")[:3]
STEPS, is_graph = 200, loop == "graph"
rows = torch.randn(160, 64)
net = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.Dropout(0.1), torch.nn.Linear(256, 1))

def loss_of(model, batch):
    return (model(batch)[:, 0] - batch.sum(1)).square().mean()

def begin_step(step):
    time.sleep(0.1 if is_graph else 0.03)  # The probe samples by the clock.
    with open("steps", "a") as file: print(step, file=file)
    if fault == "kill" and step == 130 and not Path("killed").exists():
        Path("killed").touch()
        os.kill(os.getpid(), signal.SIGKILL)

if loop == "transformers":
    import transformers
    class Model(torch.nn.Module):
        def forward(self, x): return {"loss": loss_of(self.net, x)}
    class Noting(transformers.TrainerCallback):
        def on_step_begin(self, args, state, control, **_): begin_step(state.global_step + 1)
    model = Model(); model.net = net
    settings = transformers.TrainingArguments(
        "out", max_steps=STEPS, save_steps=100, learning_rate=1e-3, report_to=[], use_cpu=device == "cpu"
    )
    transformers.Trainer(model, settings, train_dataset=[{"x": row} for row in rows], callbacks=[Noting()]).train()
elif loop == "lightning":
    import lightning
    class Model(lightning.LightningModule):
        def configure_optimizers(self): return torch.optim.Adam(self.parameters())
        def training_step(self, batch, _):
            begin_step(self.global_step + 1)
            return loss_of(self.net, batch)
    model = Model(); model.net = net
    lightning.Trainer(max_steps=STEPS, accelerator=device, devices=1).fit(model, torch.utils.data.DataLoader(rows, 8))
else:
    net.to(device)
    batch = rows[:8].to(device, copy=True)
    optimizer = torch.optim.Adam(net.parameters(), capturable=is_graph)
    scaler = torch.amp.GradScaler(device, enabled=loop == "scaled")
    # Inductor needs a compiler, which the machine may lack.
    model = torch.compile(net, backend="aot_eager") if loop == "compiled" else net
    def take_step():
        optimizer.zero_grad()
        scaler.scale(loss_of(model, batch)).backward()
        scaler.step(optimizer)
        scaler.update()
    if is_graph:
        side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3): take_step()
        torch.cuda.current_stream().wait_stream(side)
        time.sleep(1.5)  # So that a sample is due during the capture.
        with torch.cuda.graph(graph):
            for _ in range(3): take_step()
        take_step = graph.replay
    for step in range(1, STEPS + 1):
        begin_step(step)
        batch.copy_(rows.chunk(20)[step % 20] * (float("nan") if fault == "nan" and step > 80 else 1))
        take_step()
weights = b"".join(bytes(one.detach().cpu().flatten().view(torch.uint8).tolist()) for one in net.parameters())
Path("weights").write_text(hashlib.sha256(weights).hexdigest())
"""
TRAINING_STEPS = 200
PATIENCE_SECONDS = 300

outcomes: list[bool] = []


def report(name: str, passed: bool, detail: str) -> None:
    outcomes.append(passed)
    print(f"{'ok    ' if passed else 'FAILED'} {name:<44} {detail}", flush=True)


def compare(name: str, ours: float | None, theirs: float, peer: str, slack: float = 0) -> None:
    close = ours is not None and abs(ours - theirs) <= max(TOLERANCE * theirs, slack)
    report(name, close, f"{ours if ours is None else f'{ours:.5g}'}, {peer} {theirs:.5g}")


def ask(*arguments: str) -> Any:
    return json.loads(subprocess.run([PROGRAM, *arguments, "--json"], stdout=subprocess.PIPE, check=False).stdout)


def nvidia_smi(uuid: str, fields: list[str]) -> list[str]:
    command = ["nvidia-smi", "-i", uuid, f"--query-gpu={','.join(fields)}", "--format=csv,noheader,nounits"]
    return [word.strip() for word in subprocess.check_output(command, text=True).split(",")]


def our_gpu(uuid: str) -> Any:
    return next(gpu for gpu in ask("gpus")["gpus"] if gpu["uuid"] == uuid)


def check_readings(uuid: str, condition: str) -> None:
    """Medians of readings taken in turn, since no two are of the same moment."""
    rounds = [(our_gpu(uuid), nvidia_smi(uuid, [reading[1] for reading in READINGS])) for _ in range(5)]
    for column, (field, _, scale, step) in enumerate(READINGS):
        if any(theirs[column].startswith("[") for _, theirs in rounds):
            print(f"skipped {condition}: {field}, which nvidia-smi does not have")
            continue
        values = [ours[field] for ours, _ in rounds]
        median = None if None in values else statistics.median(values) / scale
        peer = statistics.median(float(theirs[column]) for _, theirs in rounds)
        compare(f"{condition}: {field}", median, peer, "nvidia-smi", step)
    ours = [our_gpu(uuid)[field] for field in ("name", "pstate")]
    theirs = nvidia_smi(uuid, ["name", "pstate"])
    report(f"{condition}: name and state", ours == theirs, f"{ours}, nvidia-smi {theirs}")


def check_run(uuid: str, folder: Path) -> None:
    command = [PROGRAM, "run", "--dir", str(folder), "--name", "job", "--", sys.executable, "-c", JOB]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
        output = folder / "job_1" / "output.log"
        while run.poll() is None and not (output.exists() and output.stat().st_size > 0):
            time.sleep(0.2)
        time.sleep(15)
        check_readings(uuid, "under load")
        watts = [float(nvidia_smi(uuid, ["power.draw"])[0]) for _ in range(10)]
    verdict = ask("check", str(folder / "job_1"))
    found = [gpu["uuid"] for gpu in verdict["gpus"]]
    report("run: the job's GPU is found", run.returncode == 0 and found == [uuid], f"{found}")
    energy = verdict["energy"] or {}
    ours = energy.get("joules_per_step")
    if ours is not None:
        ours *= (energy["gpu_joules"] or 0) / energy["joules"]
    theirs = statistics.mean(watts) * (verdict["progress"]["seconds_per_step"] or 0)
    # The board warms as it works, and only a part of the run is sampled.
    compare("run: joules a step, within 10%", ours, theirs, "nvidia-smi's power", slack=0.1 * theirs)


def torch_rates() -> dict[str, float]:
    import torch

    host = torch.ones(COPY_BYTES, dtype=torch.uint8).pin_memory()
    device = torch.empty_like(host, device="cuda")

    def rate(copy: Callable[[], object]) -> float:
        began, ended = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        began.record()
        copy()
        ended.record()
        ended.synchronize()
        return COPY_BYTES / float(began.elapsed_time(ended)) / 1e6

    return {
        "host_to_device": max(rate(lambda: device.copy_(host, non_blocking=True)) for _ in range(13)),
        "device_to_host": max(rate(lambda: host.copy_(device, non_blocking=True)) for _ in range(13)),
    }


def check_bandwidth(pci_address: str) -> None:
    measured = ask("bandwidth", "--size", str(COPY_BYTES), "--rounds", "10", "--include-busy")
    results = {result["direction"]: result for result in measured.get("results", [])}
    # PyTorch gets the same NUMA node as we take.
    near = Path("/sys/bus/pci/devices", pci_address, "local_cpulist")
    spans = [span.split("-") for span in near.read_text().strip().split(",") if span] if near.exists() else []
    cpus = {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)} & os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus or os.sched_getaffinity(0))
    for direction, theirs in torch_rates().items():
        result = results.get(direction, {})
        compare(f"bandwidth: {direction}, best GB/s", result.get("max_gb_per_second"), theirs, "PyTorch")
        report(f"bandwidth: {direction} arrives whole", result.get("verified", False), f"link {result.get('pcie')}")
    for finding in measured["findings"]:
        print(f"note: {finding['message']} {finding['evidence']}")


class Training:
    """The training job, in a folder of its own."""

    def __init__(self, parent: Path, arguments: Sequence[str], *flags: str) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        (self.folder / "job.py").write_text(TRAINING)
        self.command = [PROGRAM, "run", "--name", "job", *flags, "--", sys.executable, "job.py", *arguments]

    def read(self, name: str) -> str:
        return (self.folder / name).read_text(errors="replace") if (self.folder / name).exists() else ""

    def steps(self) -> list[int]:
        return [int(word) for word in self.read("steps").split()]

    def findings(self) -> list[str]:
        verdict = ask("check", str(self.folder / "runs" / "job_1"))
        return [finding["kind"] for finding in verdict["findings"] if finding["severity"] != "info"]

    def run(self, sigterm_at: float = float("inf")) -> "Training":
        deadline = time.monotonic() + PATIENCE_SECONDS
        with (
            (self.folder / "log").open("ab") as log,
            subprocess.Popen(self.command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as run,
        ):
            while run.poll() is None and len(self.steps()) < sigterm_at and time.monotonic() < deadline:
                time.sleep(0.02)
            run.terminate()
        return self

    def report(self, name: str, passed: bool, detail: str) -> None:
        report(f"probe: {name}", passed, detail)
        if not passed:
            print(self.read("log")[-3000:], flush=True)

    def report_weights(self, name: str, wanted: str) -> None:
        weights = self.read("weights")
        self.report(f"{name}, same weights", weights == wanted != "", f"{weights[:12]}, alone {wanted[:12]}")


def check_harmless(folder: Path, device: str, loop: str, *flags: str) -> tuple[Training, str]:
    """Return the probed job, and the weights without the probe."""
    wanted = Training(folder, [device, loop], "--no-probe").run().read("weights")
    probed = Training(folder, [device, loop], *flags).run()
    probed.report_weights(loop, wanted)
    return probed, wanted


def check_recovery(folder: Path, device: str, loop: str) -> None:
    _, wanted = check_harmless(folder, device, loop)
    killed = Training(folder, [device, loop, "kill"], "--auto-restart").run()
    resumed_at = killed.steps()[130:131]
    # Trainer saves every 100 steps, and Lightning every 20.
    killed.report(f"{loop}, resumes after a kill", resumed_at in ([101], [121]), f"killed at 130, then {resumed_at}")

    stopped = Training(folder, [device, loop], "--auto-restart").run(sigterm_at=45)
    before = len(stopped.steps())
    lost = len(stopped.run().steps()) - TRAINING_STEPS
    is_kept = before < 100 and lost in (0, 1) and bool(stopped.read("weights"))
    stopped.report(f"{loop}, saves at a SIGTERM", is_kept, f"stopped at step {before}, {lost} lost")
    # Lightning does not go on at the same batch, even when it is resumed by hand.
    if loop == "transformers":
        killed.report_weights(f"{loop}, killed", wanted)
        stopped.report_weights(f"{loop}, stopped", wanted)


def check_probe(folder: Path, device: str) -> None:
    for loop in "plain", "compiled":
        check_harmless(folder, device, loop)
    if device == "cuda":
        graph, _ = check_harmless(folder, device, "graph", "--stall-timeout", "10s")
        # A stall that has passed is told at the time, and may be gone from the verdict.
        is_calm = not graph.findings() and " stall: " not in graph.read("log")
        graph.report("graph, replays are no stall", is_calm and bool(graph.read("weights")), f"{graph.findings()}")
    else:
        print("skipped probe: CUDA graphs, which need a GPU")
    for loop in "plain", "scaled":
        broken = Training(folder, [device, loop, "nan"]).run()
        broken.report(f"{loop}, a NaN from backward", "non_finite" in broken.findings(), f"{broken.findings()}")
    for loop, *others in ("transformers", "accelerate"), ("lightning",):
        if missing := [name for name in (loop, *others) if importlib.util.find_spec(name) is None]:
            print(f"skipped probe: {loop}, since {missing[0]} is not installed")
        else:
            check_recovery(folder, device, loop)


def check_burn_in() -> None:
    answer = ask("doctor", "--burn", "20s")
    burn = answer.get("burn", {})
    devices = burn.get("devices", [])
    report("burn-in: on the GPU", bool(devices) and not burn["on_cpu"], str(answer.get("error", "")))
    for device in devices:
        share, checked = device["share_of_peak"], device["checked_bytes"]
        is_near_peak = bool(device["tflops"]) and (share is None or 0.3 < share < 1.1)
        report("burn-in: speed", is_near_peak, f"{device['tflops']} TFLOP/s, {share} of the peak")
        report("burn-in: memory", checked > 2**30, f"{checked / 2**30:.1f} GiB checked")
    report("burn-in: no fault", burn.get("odd") == [], str(burn.get("findings")))


def check_gpu() -> None:
    picked = ask("pick", "--no-reserve")
    if picked["error"]:
        sys.exit("The check needs an NVIDIA GPU.")
    gpu = picked["gpus"][0]
    os.environ["CUDA_VISIBLE_DEVICES"] = gpu["uuid"]
    print(f"{gpu['name']}, driver {ask('gpus')['driver_version']}")
    subprocess.run([PROGRAM, "doctor"], check=False)
    check_readings(gpu["uuid"], "idle")
    with tempfile.TemporaryDirectory() as folder:
        check_run(gpu["uuid"], Path(folder))
    check_bandwidth(gpu["pci_address"])
    check_burn_in()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--probe-on", choices=["cpu", "cuda"])
    device = parser.parse_args().probe_on
    if device is None:
        check_gpu()
    with tempfile.TemporaryDirectory() as folder:
        check_probe(Path(folder), device or "cuda")
    sys.exit(0 if all(outcomes) else f"{outcomes.count(False)} of {len(outcomes)} checks failed")


if __name__ == "__main__":
    main()
