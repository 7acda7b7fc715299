"""The files that W&B and MLflow write, from the real libraries and offline."""

import csv
import io
import sqlite3
from textwrap import dedent

import pytest
from harness import kinds, wait_for

WANDB = """
import wandb
def start(**options):
    return wandb.init(settings=wandb.Settings(x_transaction_log_flush_interval=0.1, x_disable_stats=True), **options)
"""
# Creating the database would wait for the disk hundreds of times.
MLFLOW = """
import contextlib, mlflow, sqlalchemy
sqlalchemy.event.listen(sqlalchemy.Engine, "connect", lambda database, _: database.execute("PRAGMA synchronous=OFF"))
"""
STORES = {"folder": "mlruns", "database": "mlflow.db"}


@pytest.fixture(autouse=True)
def offline(work):
    work.env = {name: value for name, value in work.env.items() if not name.startswith(("WANDB_", "MLFLOW_"))}
    work.env |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "WANDB_SILENT": "true"}
    work.env |= {f"WANDB_{kind}_DIR": str(work.path / ".wandb-home") for kind in ("CACHE", "CONFIG", "DATA")}
    work.env |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_ALLOW_FILE_STORE": "true"}


@pytest.fixture(params=STORES)
def store(request, work):
    path = STORES[request.param]
    work.env["MLFLOW_TRACKING_URI"] = f"sqlite:///{path}" if request.param == "database" else path
    return path


def run(work, source):
    return work.spawn(work.script(source)).wait()


def exported(work, path):
    return list(csv.DictReader(io.StringIO(work.call("export", path).stdout.decode())))


def test_wandb_history_is_read_at_the_jobs_own_step(work):
    source = """
with start(config={"max_steps": 500}) as run:
    for step in range(10, 501, 10):
        row = {"train": {"loss": 1000 / step}, "trainer/global_step": step, "weights": wandb.Histogram([1, 2])}
        run.log(row | {"sample": "x" * (100_000 if step == 20 else 1)})
        print("step", step, "loss 9")
        if step % 250 == 0:
            run.log({"val/loss": 3.5})
"""
    assert run(work, WANDB + source) == 0
    work.append("wandb/debug.log", 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\nKeyError\n')
    (file,) = work.path.glob("wandb/offline-run-*/*.wandb")
    for path in ".", "wandb", "wandb/latest-run", file:
        verdict = work.check(path)
        progress = verdict["progress"]
        assert verdict["status"] == "ok"
        assert progress["step"] == 500
        assert progress["total_steps"] == 500
        assert progress["loss"] == 2
        assert len(verdict["sources"]) == 1
    rows = exported(work, "wandb")
    assert list(rows[0]) == ["step", "time", "train/loss", "val/loss"]
    assert [float(row["train/loss"]) for row in rows] == [1000 / step for step in range(10, 501, 10)]
    assert [row["step"] for row in rows if row["val/loss"]] == ["250", "500"]
    assert b"100% of 500" in work.call("report", "wandb", "-o", "-").stdout
    assert b"not the job's" in work.call("check", "wandb/debug.log").stderr


def test_a_wandb_run_that_crashed_and_was_resumed(work):
    source = """
run = start(id="same", resume="allow")
for step in range(20):
    run.log({"loss": 2.0}, step=step)
if not os.path.exists("crashed"):
    open("crashed", "w").close()
    time.sleep(1)  # The folder is named by the second.
    raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
"""
    assert run(work, WANDB + source) == 1
    assert work.check("wandb")["failure"]["cause"] == "gpu_oom"
    assert run(work, WANDB + source) == 0
    verdict = work.check("wandb")
    assert verdict["failure"] is None
    assert verdict["progress"]["step"] == 39


def test_watch_follows_the_latest_wandb_run_to_its_exit(work):
    source = """
with start() as run:
    run.log({"loss": 2.0, "step": 7})
    wait_for("seen")
with start() as run:
    run.log({"loss": float("nan"), "step": 1})
    run.log({"loss": 1.0, "step": 2})
    wait_for("seen again")
    run.finish(exit_code=3)
"""
    work.start("watch", "wandb/latest-run", "--interval", "0.2")
    work.spawn(work.script(WANDB + source))
    work.wait_for_text("out", "step 7")
    work.write("seen", "")
    wait_for(lambda: "NaN" in work.read("out") + work.read("err"))
    work.write("seen again", "")
    wait_for(lambda: "W&B recorded exit status 3" in work.read("out") + work.read("err"))


def test_mlflow_runs_are_told_apart(work, store):
    source = """
    def train(name, losses, fails=False):
        with contextlib.suppress(KeyError), mlflow.start_run(run_name=name) as run:
            mlflow.log_param("max_steps", 30)
            for step, loss in enumerate(losses, 1):
                mlflow.log_metrics({"train/loss": loss, "opt/adam/lr": 0.5}, step=step)
            mlflow.log_text("step 1000 loss 7\\\\n" * 50, "train.log")
            if fails:
                raise KeyError
        open(name, "w").write(run.info.run_id)
        time.sleep(0.01)
        return run.info.run_id
    train("whole", [0.1] * 30)
    train("failed", [2.0, float("inf"), float("nan"), 1.0], fails=True)
    mlflow.delete_run(train("deleted", [5.0] * 5))
    gone = mlflow.set_experiment("gone")
    train("in a deleted experiment", [6.0] * 6)
    mlflow.delete_experiment(gone.experiment_id)
    """
    assert run(work, MLFLOW + dedent(source)) == 0
    for path in {".", "mlruns", store}:
        verdict = work.check(path)
        assert verdict["progress"]["step"] == 4
        assert verdict["progress"]["total_steps"] == 30
        assert "FAILED" in verdict["failure"]["evidence"]
        assert len(verdict["sources"]) == 1
    rows = [(row["train/loss"], row["opt/adam/lr"]) for row in exported(work, store)]
    assert rows == [(loss, "0.5") for loss in ("2", "inf", "nan", "1")]
    whole = work.check(f"mlruns/0/{work.read('whole')}" if store == "mlruns" else "mlflow.db/whole")
    assert whole["status"] == "ok"
    assert whole["progress"]["loss"] == 0.1
    assert whole["progress"]["finished"] is True


def test_run_takes_its_metrics_from_mlflow(work, store):
    source = """
    with mlflow.start_run():
        for step in range(1, 200):
            mlflow.log_metric("loss", 2.0 if step < 20 else float("nan"), step=step)
            time.sleep(0.002 if step < 20 else 0.2)
    """
    job = work.script(MLFLOW + dedent(source))
    done = work.call("run", "--name", "job", "--metrics", store, "--stop-on", "non_finite", "--", *job)
    verdict = work.check("runs/job_1")
    assert done.returncode != 0
    assert "non_finite" in kinds(verdict)
    assert 20 <= verdict["progress"]["step"] < 199
    assert [row["loss"] for row in exported(work, "runs/job_1")][:20] == ["2"] * 19 + ["nan"]


def test_another_database_is_refused(work):
    with sqlite3.connect(work.path / "study.db") as database:
        database.execute("CREATE TABLE trials (value)")
    done = work.call("check", "study.db")
    assert done.returncode == 3
    assert b"cannot read study.db as MLflow's SQLite database: no such table: runs" in done.stderr
