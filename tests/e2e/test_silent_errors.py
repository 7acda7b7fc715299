"""`run --probe` on jobs whose errors raise nothing, and on healthy ones that come near to those."""

from harness import PYTHON, ROOT

RUN = ["run", "--name", "job"]


def of_tensors(work):
    return [finding for finding in work.check("runs/job_1")["findings"] if finding.get("from_tensors")]


def test_silent_errors_are_named_and_stop_nothing(work, subtests):
    wanted = {
        "wrapper_bypassed": ("ranks_differ", "warning", "not its .module"),
        "clipped_on_one_rank": ("ranks_differ", "warning", "such as clipping"),
        "same_seed": ("ranks_differ", "warning", "same batches"),
        "no_zero_grad": ("not_learning", "warning", "not cleared"),
        "stale_optimizer": ("not_learning", "warning", "in no optimizer: Sequential.stem.weight"),
        "rate_of_zero": ("not_learning", "warning", "rate is 0"),
        "layer_left_out": ("untrained_parameters", "info", ": Sequential.middle.weight, Sequential.middle.bias."),
        "lora_checkpointed": ("untrained_parameters", "info", ": Adapted.lora_A.weight, Adapted.lora_B.weight."),
        "norms_in_bf16": ("untrained_parameters", "info", "rounding: Sequential.norm.weight."),
    }
    work.env["PYTHONPATH"] = str(ROOT)
    done = work.call(*RUN, "--probe", "--auto-restart", "--", PYTHON, "-m", "bench.silent_errors", *wanted)
    assert done.returncode == 0, done.stderr
    assert len(work.record()["attempts"]) == 1, done.stderr
    found = [
        (one["kind"], one["severity"], one["message"] + one["evidence"] + one["advice"]) for one in of_tensors(work)
    ]
    assert len(found) == len(wanted), found
    for name, (kind, severity, words) in wanted.items():
        with subtests.test(name):
            assert [one[:2] for one in found if words in one[2]] == [(kind, severity)]
    work.call("report", "runs/job_1", "--output", "report.html")
    assert "not cleared" in work.read("report.html")


def test_the_first_nan_is_placed(work):
    work.env["PYTHONPATH"] = str(ROOT)
    work.call(*RUN, "--probe", "--", PYTHON, "-m", "bench.silent_errors", "nan_output")
    assert [(one["step"], one["message"]) for one in of_tensors(work)] == [
        (37, "The values go bad in or after Sequential.middle, and before Sequential.head.")
    ]


def test_healthy_jobs_get_no_warning_and_the_same_results(work):
    """The results are each rank's weights, random state and count of collectives."""
    work.env["PYTHONPATH"] = str(ROOT)
    checked, unchecked = work.inside("checked"), work.inside("unchecked")
    job = ["--", PYTHON, "-m", "bench.unusual_training"]
    runs = [checked.start(*RUN, "--probe", *job), unchecked.start(*RUN, *job)]
    assert [run.wait() for run in runs] == [0, 0], checked.read("err")
    ours, theirs = ({file.name: file.read_text() for file in one.path.glob("result-*")} for one in (checked, unchecked))
    assert ours == theirs != {}
    assert [one for one in of_tensors(checked) if one["severity"] != "info"] == []
    ours, theirs = (
        "".join(file.read_text() for file in one.path.glob("runs/job_1/hook/facts/*")) for one in (checked, unchecked)
    )
    assert ['"replica"' in ours, '"aside"' in ours, '"optimizer"' in theirs] == [True, False, False]
