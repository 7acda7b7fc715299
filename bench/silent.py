"""Whether `run --probe` catches silent errors, spares healthy jobs, and what it costs."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.measure import PROGRAM, ROOT, Figure

# For each job of silent_errors.py: the finding that catches it, words that it must have, and the report that the job
# is rebuilt from. They were chosen before any was run, and a miss stays in the table.
REPORTED = {
    "wrapper_bypassed": ("ranks_differ", "weights", "https://github.com/k2-fsa/icefall/issues/226"),
    "moved_after_wrapping": ("ranks_differ", "weights", "https://github.com/pytorch/pytorch/issues/104336"),
    "same_seed": ("ranks_differ", "same batches", "https://github.com/pixeli99/SVD_Xtend/issues/75"),
    "no_zero_grad": ("not_learning", "not cleared", "https://github.com/wenet-e2e/wekws/pull/73"),
    "cleared_before_step": ("not_learning", "no weight", "https://github.com/Tony-Y/pytorch_warmup/issues/12"),
    "cleared_while_accumulating": ("not_learning", "", "https://github.com/bytetriper/RAE/issues/67"),
    "stale_optimizer": ("not_learning", "no weight", "https://github.com/microsoft/nni/issues/4521"),
    "norms_in_bf16": ("untrained_parameters", "norm.weight", "https://github.com/vllm-project/speculators/pull/765"),
    "layer_left_out": ("untrained_parameters", "middle.weight", "https://github.com/ohhhyeahhh/SiamCAR/issues/18"),
    "lora_checkpointed": ("untrained_parameters", "lora_B", "https://github.com/locuslab/open-unlearning/issues/178"),
}
INVENTED = {
    "rate_of_zero": ("not_learning", "no weight"),
    "all_in_bf16": ("not_learning", "no weight"),
    "clipped_on_one_rank": ("ranks_differ", "weights"),
    "wrapper_forgotten": ("ranks_differ", "weights"),
    "nan_output": ("non_finite", "after Sequential.middle, and before Sequential.head"),
    "nan_gradient": ("non_finite", "as far as Sequential.middle"),
}
JOBS = ROOT / "tests/e2e/jobs"
ORDINARY = "plain ddp workers forks compiled_model compiled_optimizer compiled_step trainer lightning keras"
HEALTHY: dict[str, list[Any]] = {
    "the errors, mended, and so LoRA": ["-m", "bench.silent_errors", "--mended", *REPORTED, *INVENTED],
    "a GAN, accumulation and other unusual jobs": ["-m", "bench.unusual_training"],
    "ordinary_training.py": [JOBS / "ordinary_training.py", *ORDINARY.split()],
    "Trainer": [JOBS / "framework_job.py", "trainer"],
    "Lightning": [JOBS / "framework_job.py", "lightning"],
    "slow_job.py": [ROOT / "bench/slow_job.py", "--seconds", "3"],
    "slow_job.py on two ranks": [ROOT / "bench/slow_job.py", "--seconds", "3", "--spawn", "2"],
}

# It times all that the checks do in a step, the looks included.
TIMED_STEPS = """
import json, time, torch
from torch.optim.optimizer import _global_optimizer_post_hooks as hooks
torch.set_num_threads(1)
ours = 0.0
def timed(function):
    def call(*arguments):
        global ours
        began = time.thread_time()
        function(*arguments)
        ours += time.thread_time() - began
    return call
((key, hook),) = [entry for entry in hooks.items() if type(entry[1].__self__).__name__ == "TensorChecks"]
hooks[key], hook.__self__.before_backward = timed(hook), timed(hook.__self__.before_backward)
model = torch.nn.Sequential(*[torch.nn.TransformerEncoderLayer(64, 4, 256, 0, batch_first=True) for _ in range(2)])
optimizer, rows, marks = torch.optim.AdamW(model.parameters()), torch.randn(8, 16, 64), []
began = time.thread_time()
for step in range(1, 3001):
    optimizer.zero_grad(); (model(rows) - rows).square().mean().backward(); optimizer.step()
    if step % 1000 == 0: marks.append((ours, time.thread_time() - began))
json.dump(marks, open("marks.json", "w"))
"""


def findings_of(folder: Path, name: str, words: list[Any]) -> list[dict[str, Any]]:
    """As the stored run shows them."""
    (place := folder / name.replace(" ", "-")).mkdir()
    variables = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    variables |= {"TRAINSITTER_DISK_WARNING": "100", "TRAINSITTER_DISK_CRITICAL": "100"}
    command = [PROGRAM, "run", "--probe", "--", sys.executable, *words]
    done = subprocess.run(command, cwd=place, env=variables, capture_output=True, text=True)
    has_looked = any('"fact":"optimizer"' in file.read_text() for file in place.glob("runs/*/hook/facts/*"))
    if done.returncode or not has_looked or "leaves it alone" in done.stderr:
        raise RuntimeError(f"{name} was not checked:\n{done.stderr}")
    verdict = subprocess.run([PROGRAM, "check", "--json", "runs"], cwd=place, capture_output=True).stdout
    return list(json.loads(verdict)["findings"])


def count_caught(folder: Path, cases: dict[str, Any], title: str, least: int) -> Iterator[Figure]:
    caught = 0
    for name, (kind, words, *_) in cases.items():
        findings = findings_of(folder, name, ["-m", "bench.silent_errors", name])
        hits = [one for one in findings if one.get("from_tensors") and one["kind"] == kind and words in one["message"]]
        caught += bool(hits)
        yield Figure(f"  {name}", len(hits), "found", f"{hits[0]['severity']}: {hits[0]['message']}" if hits else "")
    yield Figure(title, caught, f"of {len(cases)}", at_least=least)


def cost(folder: Path) -> Iterator[Figure]:
    findings_of(folder, "cost", ["-c", TIMED_STEPS])
    (early, early_total), _, (ours, total) = json.loads((folder / "cost/marks.json").read_text())
    detail = f"of steps of {(total - ours) / 3:.1f} ms"
    yield Figure("the checks' share of the first 1,000 steps", 100 * early / early_total, "%", detail, at_most=1)
    yield Figure("  and of later ones", 100 * (ours - early) / (total - early_total), "%", at_most=1)


def errors(folder: Path) -> Iterator[Figure]:
    yield from count_caught(folder, REPORTED, "silent errors from bug reports caught", 8)
    yield from count_caught(folder, INVENTED, "invented ones caught", len(INVENTED))
    for name, words in HEALTHY.items():
        findings = findings_of(folder, name, words)
        warnings = [one["message"] for one in findings if one["severity"] != "info"]
        notes = [one["message"] for one in findings if one["severity"] == "info" and one.get("from_tensors")]
        yield Figure(name, len(warnings), "warnings", " ".join([*warnings, f"{len(notes)} as information"]), at_most=0)
    yield from cost(folder)
