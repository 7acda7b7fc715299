"""What a run records of itself, and how runs are compared."""

import csv
import subprocess

import pytest
from harness import kinds, steps_log
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator
from tensorboard.plugins.hparams import metadata

TRAIN = """
def train(lr):
    for step in range(1, 41):
        print(f"step {step} loss {2 / (1 + lr * step):.4f}")
        if step % 10 == 0: print(f"val_acc {lr * step / 100:.3f} val_error_bars {-lr}")
"""
PARSED = f"""{TRAIN}
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float); parser.add_argument("--note", default="")
parser.add_argument("--depth", default=3); parser.add_argument("--api-key", default="hunter2" * 2)
train(parser.parse_args().lr)
"""


@pytest.fixture
def sweep(work):
    for rate in "0.5", "2", "1":
        work.call("run", "--", *work.script(PARSED), "--lr", rate, f"--note==A{rate}")
    return work


def test_the_best_comes_first_with_what_differs(sweep):
    runs = sweep.json("compare")["runs"]
    assert [run["differs"] for run in runs] == [{"lr": rate, "note": f"=A{rate}"} for rate in ("2", "1", "0.5")]
    assert runs[0]["goal"]["best"] == 0.8


def test_another_goal_is_read_from_the_series(sweep):
    assert sweep.json("compare", "--goal", "val_acc:min")["runs"][0]["folder"] == "runs/job_1"
    assert b"no series fits" in sweep.call("compare", "--goal", "bleu").stderr


def test_a_value_stays_text_in_csv(sweep):
    rows = list(csv.DictReader(sweep.call("compare", "--format", "csv").stdout.decode().splitlines()))
    assert rows[0]["note"] == "'=A2"


def test_logs_are_ranked_by_their_loss(work):
    logs = work.write("a.log", steps_log([3, 2])), work.write("b.log", steps_log([3, 1]))
    assert [run["folder"] for run in work.json("compare", *logs)["runs"]] == ["b.log", "a.log"]


def test_ls_sorts_filters_and_looks_below(sweep):
    sweep.call("run", "--dir", "runs/old", "--", "false")
    names = lambda *options: [run["folder"][5:] for run in sweep.json("ls", *options)["runs"]]  # noqa: E731
    assert names("--sort", "goal") == ["job_2", "job_3", "job_1", "old/false_1"]
    assert names("--filter", "failed") == ["old/false_1"]
    assert names("--filter", "lr=5e-1", "--filter", "finished") == ["job_1"]


def test_a_default_that_is_a_secret_reaches_no_file(sweep):
    assert sweep.record()["hyperparameters"]["api_key"] == "***"
    assert subprocess.run(["grep", "-r", "hunter2", sweep.path / "runs"]).returncode == 1


def test_the_commit_is_recorded_with_its_changes(work):
    job = work.script("pass")
    git = lambda *words: subprocess.check_output(["git", *words], cwd=work.path, text=True).strip()  # noqa: E731
    git("init", "-q")
    git("add", ".")
    git("-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-qm", "Begin")
    work.call("run", "--", *job)
    work.append("job.py", "\n")
    work.call("run", "--", *job)
    assert work.record()["git"]["commit"] == git("rev-parse", "HEAD")
    assert [work.record(f"runs/job_{number}")["git"]["dirty"] for number in (1, 2)] == [False, True]


HYDRA = f"""{TRAIN}
import hydra
hydra.main(version_base=None)(lambda config: train(config.lr))()
"""


@pytest.mark.parametrize("path", ["runs/job_1", "runs/job_1/output.log"])
def test_hydras_trials_are_shown_apart(work, path):
    work.call("run", "--", *work.script(HYDRA), "-m", "+lr=0.5,2,1")
    runs = work.json("compare", path)["runs"]
    assert [(run["trial"], run["differs"]["lr"], run["goal"]["best"]) for run in runs] == [
        (1, "2", 0.8),
        (2, "1", 0.4),
        (0, "0.5", 0.2),
    ]
    assert kinds(work.check(path)) == []
    assert b"launched again" not in work.call("check", path).stdout


def test_tensorboard_has_the_hyperparameters(sweep):
    events = plugin_event_accumulator.EventAccumulator(str(sweep.path / "runs/job_1")).Reload()
    content = events.PluginTagToContent("hparams")[metadata.SESSION_START_INFO_TAG]
    assert metadata.parse_session_start_info_plugin_data(content).hparams["lr"].number_value == 0.5


def test_a_restart_replaces_its_steps_in_tensorboard_and_leaves_the_machines_series(work):
    source = """
    for step in range(1, 41): print(f"step {step} loss 2"); time.sleep(0.1 * (not os.path.exists("again")))
    sys.exit(not os.path.exists("again"))
    """
    work.call("run", "--", *work.script(source))
    load = lambda: event_accumulator.EventAccumulator(str(work.path / "runs/job_1")).Reload()  # noqa: E731
    before = load().Scalars("system/cpu_cores")
    work.write("again", "")
    work.call("resume")
    assert load().Scalars("system/cpu_cores")[: len(before)] == before
    assert [point.step for point in load().Scalars("loss")] == list(range(1, 41))
    newer_loader = plugin_event_accumulator.EventAccumulator(str(work.path / "runs/job_1"), {"tensors": 0}).Reload()
    assert [point.step for point in newer_loader.Tensors("loss")] == list(range(1, 41))


def test_secrets_are_told_from_long_names(work):
    hidden = {"dbpass": "hunter2a", "db_pw": "hunter2b", "sas": "se=1&sig=hunter2", "store": "hunter2/K7MDENG/bPx"}
    shown = {"scheduler": "CosineAnnealingWarmRestarts", "model": "Qwen2ForSequenceClassification"}
    work.env["AWS_SECRET_ACCESS_KEY"] = hidden["store"]
    source = f"import argparse; p = argparse.ArgumentParser(); p.set_defaults(**{hidden | shown}); p.parse_args()"
    work.call("run", "--", *work.script(source))
    assert work.record()["hyperparameters"] == dict.fromkeys(hidden, "***") | shown
    assert subprocess.run(["grep", "-r", "hunter2", work.path / "runs"]).returncode == 1


def test_an_error_goes_to_the_trial_of_hydras_that_raised_it(work):
    source = """
    import hydra
    @hydra.main(version_base=None)
    def train(config):
        for step in range(1, 41):
            assert step != config.fails_at
            print(f"step {step}/40 loss {2 / step}", flush=True)
    train()
    """
    work.call("run", "--", *work.script(source), "-m", "+fails_at=98,25,1,99")
    states = {run["differs"]["fails_at"]: run["state"] for run in work.json("compare")["runs"]}
    assert states == {"98": "finished", "25": "failed", "99": "finished"}
    assert b"#3" in work.call("compare").stdout


def test_trainings_that_print_at_once_make_no_trials(work):
    steps = [1, 2, 3, 1, 4, 2, 5, 3, 6, 4]
    work.call(
        "run", "--", *work.script(f"for step in {steps}: print(f'step {{step}}/6 loss {{2 / step}}', flush=True)")
    )
    assert work.record()["trials"] == []
