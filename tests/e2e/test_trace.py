"""`trace`, on what a real profiler writes."""

import gzip
import json
import re
import subprocess

import pytest
from harness import PYTHON, ROOT

pytestmark = pytest.mark.xdist_group("traces")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traces")
    subprocess.run([PYTHON, ROOT / "tests/e2e/jobs/profiled_models.py", folder], check=True)
    return folder


def both(work, made, name):
    return work.json("trace", str(made / f"{name}.json"))["traces"][0], json.loads(
        (made / f"{name}.theirs").read_text()
    )


@pytest.mark.parametrize("name", ["mlp", "resnet", "convolutions", "transformer"])
def test_flops_are_those_of_pytorchs_counter(work, made, name):
    ours, theirs = both(work, made, name)
    assert ours["steps"] == 2
    assert ours["flops"] == 2 * theirs["flops"]
    assert ours["uncounted"] == []
    assert ours["forward_flops"] < ours["backward_flops"] <= 2 * ours["forward_flops"]


def test_fused_attention_is_counted_with_its_recomputed_scores(work, made):
    fused, plain = both(work, made, "flash")[0], both(work, made, "transformer")[0]
    steps, layers, batch, length, width = 2, 2, 4, 32, 64
    assert fused["forward_flops"] == plain["forward_flops"]
    assert fused["backward_flops"] - plain["backward_flops"] == steps * layers * 2 * batch * length * length * width


def test_what_cannot_be_counted_is_listed(work, made):
    assert any("rnn" in entry["name"] for entry in both(work, made, "lstm")[0]["uncounted"])


@pytest.mark.parametrize("name", ["mlp", "resnet", "flash", "convolutions"])
def test_times_and_memory_are_those_of_key_averages(work, made, name):
    ours, theirs = both(work, made, name)
    fields = ["calls", "self_us", "total_us", "cpu_self_bytes", "cpu_total_bytes"]
    rows = {row["name"]: [row[field] for field in fields] for row in ours["operators"]}
    # With stacks, PyTorch lists Python's functions among the operators.
    theirs["averages"] = {
        key: row for key, row in theirs["averages"].items() if not re.search(r"\): |^<|^nn.Module", key)
    }
    theirs["averages"].pop("[memory]", None)
    assert rows == {key: pytest.approx(values, rel=0.01, abs=0.01) for key, values in theirs["averages"].items()}
    assert bool(ours["python_functions"]) == (name == "convolutions")


def test_rows_can_be_split_by_shape(work, made):
    rows = work.json("trace", "--by-shape", str(made / "mlp.json"))["traces"][0]["operators"]
    assert {row["shapes"]: row["flops"] for row in rows if row["name"] == "aten::addmm"} == {
        "[[64],[16,32],[32,64],[],[]]": 2 * 2 * 16 * 32 * 64,
        "[[10],[16,64],[64,10],[],[]]": 2 * 2 * 16 * 64 * 10,
    }


def test_a_trace_is_read_however_it_was_saved(work, made):
    text = (made / "resnet.json").read_bytes()
    forms = {
        "plain.json": text,
        "packed.json.gz": gzip.compress(text),
        "windows.json": b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        "sorted.json": json.dumps(json.loads(text), sort_keys=True, separators=(",", ":")).encode(),
    }
    for name, content in forms.items():
        (work.path / name).write_bytes(content)
    work.write("notes.json", "{}")
    traces = work.json("trace", ".")["traces"]
    assert [(trace["events"], trace["flops"]) for trace in traces] == [
        (len(json.loads(text)["traceEvents"]), 2 * 1_744_158_720)
    ] * 4


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_torn_trace_yields_what_it_holds(work, made, pack):
    whole = pack((made / "resnet.json").read_bytes())
    (work.path / "torn").write_bytes(whole[: len(whole) // 2])
    trace = work.json("trace", "torn")["traces"][0]
    assert trace["torn"] is True
    assert trace["flops"] > 0
    done = work.call("trace", "torn")
    assert done.returncode == 1, done.stderr
    assert b"cut off" in done.stdout


@pytest.mark.parametrize(
    ("content", "words"), [("", "empty"), ("step 1", "not JSON"), ('{"a": 1}', "traceEvents"), ("[]", "no operator")]
)
def test_other_files_are_refused(work, content, words):
    done = work.call("trace", work.write("file", content))
    assert done.returncode == 3, done.stderr
    assert words in done.stderr.decode()


def test_a_profile_shows_the_job_alone_and_no_call_outlasts_it(work):
    source = """
        import torch
        model = torch.nn.Linear(8, 1)
        optimizer = torch.optim.Adam(model.parameters())
        for _ in range(12):
            model(torch.ones(8)).backward()
            optimizer.step()
    """
    work.call("run", "--profile-every", "4", "--stacks", "--", *work.script(source))
    trace = work.json("trace", str(min(work.path.glob("runs/job_1/traces/*"))))["traces"][0]
    total = {row["name"]: row["total_us"] for row in trace["operators"]}
    assert total["Optimizer.step#Adam.step"] < total["ProfilerStep*"]
    assert not [row for row in trace["python_functions"] if "journal.py" in row["name"]]


def test_pythons_own_export_keeps_the_peak_memory(work):
    source = """
        import torch
        with torch.profiler.profile(profile_memory=True) as profiler:
            torch.ones(1 << 20)
        profiler.export_chrome_trace("trace.json", use_python_export=True)
    """
    assert work.spawn(work.script(source)).wait() == 0
    assert work.json("trace", "trace.json")["traces"][0]["peak_cpu_bytes"] == 4 << 20
