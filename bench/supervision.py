"""What it costs a job to be looked after."""

import json
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from bench.measure import PROGRAM, Figure, race
from bench.overhead import resident_megabytes

STORM = """
import os, time
began = time.monotonic()
for child in range(10_000):
    if not (pid := os.fork()): os._exit(0)
    os.waitpid(pid, 0)
    if child % 100 == 0: print(f"step {child} loss 2")
    time.sleep(max(0, began + child / 1000 - time.monotonic()))
"""

CRASHES = """
import os, signal, sys
steps, restarts = map(int, sys.argv[1:])
with open("attempts", "a") as attempts: attempt = attempts.tell(); attempts.write("x")
taken = range(attempt * steps, (attempt + 1) * steps)
print("".join(f"step {n} | loss {2 + n % 7 / 100:.2f} | gnorm 0.9\\n" for n in taken))
os.write(2, b"%d\\n" % os.getpid()); os.read(0, 1)
if attempt < restarts: os.kill(os.getpid(), signal.SIGKILL)
"""

FLOOD = """
import os, sys, time
block = b"".join(b"step %d | loss 2.3456 | lr 2.00e-04 | gnorm 0.912 | tok/s 36,000\\n" % n for n in range(1000))
def work(rounds):
    for _ in range(rounds): pass
if len(sys.argv) == 1:
    began = time.perf_counter(); work(10_000_000)
    print(int(len(block) / 50e6 / (time.perf_counter() - began) * 10_000_000))
else:
    for _ in range(200_000_000 // len(block)):
        work(int(sys.argv[1])); os.write(1, block)
"""

# The probe's hooks go on and off from step to step within one process, so that noise meets both alike.
PROBED_STEPS = """
import glob, json, statistics, sys, time, torch
from torch.optim.optimizer import _global_optimizer_post_hooks as hooks
torch.set_num_threads(1)
WARM_UP, STEPS = 200, 4200
places, our_hooks = [(torch.autograd, "_make_grads")], dict(hooks)
net, rows, matrix = torch.nn.Linear(256, 10), torch.randn(1600, 256), torch.randn(192, 192)
marks, products, wrappers, thread_marks = [], 0, [], []

def note_thread():
    (name,) = [name for name in glob.glob("/proc/self/task/*/comm") if open(name).read() == "trainsitter\\n"]
    thread_marks.append((int(open(name[:-4] + "schedstat").read().split()[0]) / 1e9, time.perf_counter()))

def is_probed(step):
    return step % 4 in (0, 3)

def loss_of(batch):
    global products
    marks.append(time.thread_time())
    step = len(marks) - 1
    if 1 < step < WARM_UP:  # Fill the step up to 5 ms.
        products = max(0, products + (1 if marks[-1] - marks[-2] < 0.005 else -1))
    if step == WARM_UP:
        wrappers.extend((owner, name, getattr(owner, name)) for owner, name in places)
    if step in (WARM_UP, STEPS): note_thread()
    for owner, name, wrapper in wrappers: setattr(owner, name, wrapper if is_probed(step) else wrapper.__wrapped__)
    hooks.update(our_hooks) if is_probed(step) or step < WARM_UP else hooks.clear()
    for _ in range(products): matrix @ matrix
    return net(batch).square().mean()

if sys.argv[1] == "Trainer":
    import transformers
    places.append((transformers.trainer.CallbackHandler, "call_event"))
    class Model(torch.nn.Module):
        def forward(self, x): return {"loss": loss_of(x)}
    model = Model(); model.net = net
    settings = transformers.TrainingArguments("out", max_steps=STEPS + 1, use_cpu=True, disable_tqdm=True)
    transformers.Trainer(model, settings, train_dataset=[{"x": row} for row in rows]).train()
elif sys.argv[1] == "Lightning":
    import lightning
    places.append((lightning.pytorch.trainer.call, "_call_callback_hooks"))
    class Model(lightning.LightningModule):
        def configure_optimizers(self): return torch.optim.Adam(net.parameters())
        def training_step(self, batch, _):
            self.log("loss", loss := loss_of(batch))
            return loss
    trainer = lightning.Trainer(max_steps=STEPS + 1, accelerator="cpu", logger=False, enable_progress_bar=False)
    trainer.fit(Model(), torch.utils.data.DataLoader(rows, 8))
else:
    optimizer = torch.optim.Adam(net.parameters())
    for _ in range(STEPS + 1):
        optimizer.zero_grad(); loss_of(rows[:8]).backward(); optimizer.step()

took = {step: marks[step + 1] - marks[step] for step in range(WARM_UP, STEPS)}
added = [(took[n] - took[n + 1]) * (1 if is_probed(n) else -1) for n in range(WARM_UP, STEPS, 2)]
(used_before, began), (used, ended) = thread_marks
plain = statistics.median(seconds for step, seconds in took.items() if not is_probed(step))
json.dump([plain, added, (used - used_before) / (ended - began)], open("steps.json", "w"))
"""

# The import takes a hundred times as long as our part, and varies by more than that, so our part is done apart.
PROBED_IMPORT = """
import sys, time
(watcher,) = [finder for finder in sys.meta_path if type(finder).__name__ == "_ImportWatcher"]
sys.meta_path.remove(watcher)
began = time.thread_time()
import torch
imported = time.thread_time()
for name in list(sys.modules): watcher.find_spec(name + "_")
watcher.find_spec.__globals__["_adapt"]("torch", torch)
print(time.thread_time() - imported, imported - began)
assert torch.save.__wrapped__
"""


def start(folder: Path) -> Iterator[Figure]:
    ours, alone = race([[PROGRAM, "run", "--", "true"], ["true"]], folder, rounds=41)
    yield Figure("`run -- true` adds", 1000 * (ours - alone), "ms", f"alone {1000 * alone:.1f} ms", at_most=30)


def flood(folder: Path) -> Iterator[Figure]:
    job = [sys.executable, "-c", FLOOD]
    job.append(subprocess.check_output(job, text=True).strip())
    into_a_file = ["sh", "-c", '"$@" >"job-$$.out"', "sh"]
    ours, alone = race([[*into_a_file, PROGRAM, "run", "--", *job], [*into_a_file, *job]], folder, rounds=5)
    whole = all(log.stat().st_size > 199e6 for log in folder.glob("runs/*/output.log"))
    detail = f"alone {200 / alone:.0f} MB/s into a file; output.log {'whole' if whole else 'INCOMPLETE'}"
    yield Figure("a busy job printing 50 MB/s is slowed by", 100 * (ours / alone - 1), "%", detail, at_most=5)


def latency(folder: Path) -> Iterator[Figure]:
    line = "time.sleep(1); print(time.time(), file=sys.stderr); print('step 2 loss nan', flush=True, file=log)"
    for name, options, log in (
        ("printed", [], "sys.stdout"),
        ("in a file", ["--metrics", "m.log"], "open('m.log', 'w')"),
    ):
        job = f"import sys, time; log = {log}; print('step 1 loss 2.5', flush=True, file=log); {line}; time.sleep(9)"
        command = [PROGRAM, "run", *options, "--", sys.executable, "-c", job]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
            lines = iter(run.stderr or [])
            printed = float(next(lines))
            next(told for told in lines if "non_finite" in told)
            delay = time.time() - printed
            run.send_signal(signal.SIGTERM)
            list(lines)
        yield Figure(f"a NaN {name} is reported after", 1000 * delay, "ms", at_most=1000)


def storm(folder: Path) -> Iterator[Figure]:
    job = [sys.executable, "-S", "-c", STORM]
    ours, alone = race([[PROGRAM, "run", "--auto-restart", "--", *job], job], folder, rounds=3)
    yield Figure(
        "a job that starts 1,000 children a second takes",
        ours / alone,
        "x as long",
        f"alone {alone:.1f} s for 10,000",
        at_most=1.05,
    )


def soak(folder: Path) -> Iterator[Figure]:
    restarts, steps = 200, 50_000
    command = [
        PROGRAM,
        "run",
        "-q",
        "--auto-restart",
        "--",
        sys.executable,
        "-S",
        "-c",
        CRASHES,
        str(steps),
        str(restarts),
    ]
    sizes, descriptors = {}, {}
    with subprocess.Popen(
        command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, bufsize=0
    ) as run:
        assert run.stdin
        assert run.stderr
        for attempt, line in enumerate(run.stderr):
            if attempt in (restarts // 10, restarts):
                time.sleep(2)
                ours = [psutil.Process(run.pid), *psutil.Process(run.pid).children()]
                ours = [process for process in ours if process.pid != int(line)]
                sizes[attempt], descriptors[attempt] = (
                    resident_megabytes(ours),
                    sum(process.num_fds() for process in ours),
                )
            run.stdin.write(b"\n")
    verdict = json.loads(
        subprocess.run([PROGRAM, "check", "--json", "runs"], cwd=folder, stdout=subprocess.PIPE).stdout
    )
    stored = f"{verdict['progress']['loss_points']:,} steps and {verdict['attempts']} attempts stored"
    for name, measured, unit in ("memory", sizes, "MB"), ("descriptors", descriptors, "open"):
        early, late = measured.values()
        yield Figure(
            f"{name} after 200 restarts, against 20",
            late / early,
            "x",
            f"{early:.3g} to {late:.3g} {unit}; {stored}",
            at_most=1.1,
        )


def probe_in_steps(folder: Path, loop: str) -> Figure:
    command = [PROGRAM, "run", "--auto-restart", "--fresh", "--", sys.executable, "-c", PROBED_STEPS, loop]
    subprocess.run(command, cwd=folder, capture_output=True, check=True)
    step, added, thread_share = json.loads((folder / "steps.json").read_text())
    # A median would miss the steps in which the probe samples, and a plain mean would follow the saves.
    tail = len(added) // 20
    usual = sorted(added)[tail:-tail]
    hooks, error = statistics.mean(usual), 2 * statistics.stdev(usual) / len(usual) ** 0.5
    detail = f"hooks {1e6 * hooks:.0f} ± {1e6 * error:.0f} µs of {1000 * step:.1f} ms; its thread {thread_share:.2%}"
    return Figure(f"the probe slows {loop} by", 100 * (hooks / step + thread_share), "%", detail, at_most=1)


def probe_at_start(folder: Path) -> Iterator[Figure]:
    """Without cached bytecode of the probe, as for the first process of each run."""
    bare = ["env", "PYTHONDONTWRITEBYTECODE=1"]
    show_path = [*bare, PROGRAM, "run", "-q", "--", sys.executable, "-c", "import os; print(os.environ['PYTHONPATH'])"]
    probed = [*bare, f"PYTHONPATH={subprocess.check_output(show_path, cwd=folder, text=True).strip()}"]
    for source in "pass", "import argparse":
        ours, alone = race([[*words, sys.executable, "-c", source] for words in (probed, bare)], folder, rounds=61)
        detail = f"{ours / alone:.2f} x {1000 * alone:.1f} ms"
        yield Figure(f"the probe adds to `python -c '{source}'`", 1000 * (ours - alone), "ms", detail, at_most=20)
    rounds = [subprocess.check_output([*probed, sys.executable, "-c", PROBED_IMPORT]).split() for _ in range(7)]
    added, alone = (statistics.median(map(float, column)) for column in zip(*rounds, strict=True))
    detail = f"{1 + added / alone:.3f} x {1000 * alone:.0f} ms of CPU"
    yield Figure("  and then to `import torch`", 1000 * added, "ms", detail, at_most=20)


def probe(folder: Path) -> Iterator[Figure]:
    for loop in "a plain loop", "Trainer", "Lightning":
        yield probe_in_steps(folder, loop)
    yield from probe_at_start(folder)
