"""Real, unedited training jobs."""

import re

import pytest
from harness import PYTHON, ROOT, TORCHRUN, kinds
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

EXAMPLE = str(ROOT / "examples" / "train.py")
JOBS = ROOT / "tests" / "e2e" / "jobs"


@pytest.mark.parametrize("launcher", [[PYTHON], TORCHRUN], ids=["alone", "two ranks"])
def test_tensorboard_reads_back_what_pytorch_printed(work, launcher):
    done = work.call("run", "--", *launcher, EXAMPLE, "--steps", "400")
    printed = re.findall(rb"step (\d+)/400 \| loss (\S+)", done.stdout)
    verdict = work.check("runs/train_1")
    assert done.returncode == 0, done.stderr
    assert len(printed) == 20
    assert verdict["failure"] is None
    assert set(kinds(verdict)) <= {"slowdown"}

    events = EventAccumulator(str(work.path / "runs/train_1")).Reload()
    stored = events.Scalars("loss")
    assert [point.step for point in stored] == [int(step) for step, _ in printed]
    assert [point.value for point in stored] == pytest.approx([float(loss) for _, loss in printed])
    assert {"lr", "gnorm", "system/cpu_cores", "system/io_read_bytes_per_second"} <= set(events.Tags()["scalars"])
    assert max(point.value for point in events.Scalars("system/memory_bytes")) > 50e6


def test_too_high_a_learning_rate_is_caught(work):
    done = work.call("run", "--", PYTHON, EXAMPLE, "--steps", "400", "--lr", "30", "--log-every", "2")
    assert re.search(rb"critical (divergence|non_finite)", done.stderr)


def test_the_demo_model_diverges_only_at_its_high_rate(work):
    model = str(ROOT / "build" / "diverging-model")
    runs = [work.start("run", "--name", rate, model, rate, log=rate) for rate in ("0.6", "0.1")]
    assert [run.wait() for run in runs] == [0, 0]
    assert "critical divergence" in work.read("0.6err")
    assert "critical" not in work.read("0.1err")


@pytest.mark.parametrize(("fault", "cause"), [("raise", "user_code"), ("segfault", "segfault"), ("kill", "killed")])
def test_the_failing_rank_of_torchrun_is_named(work, fault, cause):
    done = work.call("run", "--name", "job", "--", *TORCHRUN, str(JOBS / "failing_rank.py"), fault)
    failure = work.check("runs/job_1")["failure"]
    assert done.returncode == 1, done.stderr
    assert failure["cause"] == cause
    assert failure["rank"] == 1
    assert f"cause {cause} on rank 1".encode() in done.stderr
    assert not work.processes()


def test_hugging_face_trainer(work):
    assert work.call("run", "--name", "job", "--", PYTHON, str(JOBS / "trainer.py")).returncode == 0
    for source in ("runs/job_1", "out/checkpoint-40/trainer_state.json", "out"):
        progress = work.check(source)["progress"]
        assert progress["step"] == 40, source
        assert progress["total_steps"] == 40, source
        assert progress["loss_points"] == 8, source
        assert progress["grad_norm"] > 0


def test_keras(work):
    job = work.script("""
        os.environ["KERAS_BACKEND"] = "torch"
        import keras, numpy
        x = numpy.random.default_rng(0).normal(size=(640, 4))
        model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        history = model.fit(x, x.sum(1), epochs=3, validation_split=0.2, callbacks=[keras.callbacks.CSVLogger("h.csv")])
        model.evaluate(x, -x.sum(1))
    """)
    assert work.call("run", "--", *job).returncode == 0
    verdict, table = work.check("runs/job_1"), work.check("h.csv")
    assert kinds(verdict) == []
    assert verdict["progress"]["step"] == 48
    assert verdict["progress"]["total_steps"] == 48
    assert verdict["progress"]["loss"] == pytest.approx(table["progress"]["loss"], abs=1e-4)


def test_event_files_of_pytorch_live_and_across_a_restart(work):
    job = work.script("""
        from torch.utils.tensorboard import SummaryWriter
        for first, last, new_style in (1, 20, False), (15, 30, True):
            with SummaryWriter("tb", purge_step=first) as writer:
                for step in range(first, last + 1):
                    writer.add_scalar("Loss/train", 5 / step, step, new_style=new_style)
                    writer.add_scalar("Loss/val", 9, step)
    """)
    assert work.call("run", "--metrics", "tb", "--", *job).returncode == 0
    for source in ("tb", "runs/job_1"):
        progress = work.check(source)["progress"]
        assert progress["loss_field"] == "Loss/train", source
        assert progress["step"] == 30, source
        assert progress["loss_points"] == 36, source
