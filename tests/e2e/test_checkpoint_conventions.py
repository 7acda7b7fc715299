"""`ckpt verify`, `latest` and `prune` on folders as real libraries name and fill them."""

import os
import shutil
import subprocess

import pytest
from harness import PYTHON, ROOT

# They share one slow fixture.
pytestmark = pytest.mark.xdist_group("conventions")

HOUR_IN_NANOSECONDS = 3600 * 10**9


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conventions")
    env = {name: value for name, value in os.environ.items() if not name.startswith("SLURM")}
    job = [PYTHON, ROOT / "tests/e2e/jobs/save_conventions.py"]
    done = subprocess.run(job, cwd=folder, env=env | {"OMP_NUM_THREADS": "1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def take(work, saved):
    """Copy one of the saved folders to `out`, as if it were written an hour earlier and in the same order."""

    def copy(name):
        out = shutil.copytree(saved / name, work.path / "out", symlinks=True)
        for path in [out, *out.rglob("*")]:
            os.utime(path, ns=(path.lstat().st_mtime_ns - HOUR_IN_NANOSECONDS,) * 2, follow_symlinks=False)
        return out

    return copy


def verify(work):
    return {os.path.basename(found["path"]): found for found in work.json("ckpt", "verify", "out")["checkpoints"]}


def states(work):
    return {name: found["state"] for name, found in verify(work).items()}


def latest(work):
    return work.call("ckpt", "latest", "out").stdout.decode().strip()


def prune(work, keep):
    done = work.call("ckpt", "prune", "out", "--keep", str(keep), "--keep-every", "0", "--yes")
    assert done.returncode == 0, done.stderr


def remove(path):
    """Delete a file, and leave its folder looking settled."""
    before = path.parent.stat()
    path.unlink()
    os.utime(path.parent, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_accelerate_counts_its_saves_from_zero(work, take):
    out = take("accelerate")
    assert states(work) == {f"checkpoint_{number}": "intact" for number in range(12)}
    assert latest(work) == "out/checkpoints/checkpoint_11", "11 comes after 9"
    prune(work, 2)
    assert sorted(os.listdir(out / "checkpoints")) == ["checkpoint_10", "checkpoint_11"], "it raises on other entries"


def test_accelerate_without_its_last_file_is_passed_over(work, take):
    remove(take("accelerate") / "checkpoints/checkpoint_11/random_states_0.pkl")
    assert not verify(work)["checkpoint_11"]["good"], "the save did not finish"
    assert latest(work) == "out/checkpoints/checkpoint_10"


def test_lightning_resumes_from_its_last_and_not_from_the_best_weights(work, take):
    take("lightning")
    assert set(states(work).values()) == {"intact"}
    assert latest(work) in ("out/last.ckpt", "out/epoch=2-step=30.ckpt"), "these two hold the same"


def test_lightning_keeps_its_last_and_its_best(work, take):
    out = take("lightning")
    prune(work, 1)
    assert sorted(os.listdir(out)) == ["best.ckpt", "epoch=2-step=30.ckpt", "last.ckpt"]


def test_the_number_of_a_lightning_requeue_is_no_step(work, take):
    out = take("requeued")
    assert verify(work)["hpc_ckpt_1.ckpt"]["step"] != 1
    assert latest(work) == "out/hpc_ckpt_1.ckpt", "it holds step 30"
    prune(work, 1)
    assert sorted(os.listdir(out)) == ["epoch=1-step=20.ckpt", "hpc_ckpt_1.ckpt"]


def test_the_shards_of_a_keras_model_are_never_pruned(work, take):
    out = take("keras-final")
    before = sorted(os.listdir(out))
    assert len(before) > 3, "there is an index and several shards"
    assert list(states(work).values()) == ["unverifiable"], "they make one checkpoint"
    work.call("ckpt", "prune", "out", "--keep", "1", "--yes")
    assert sorted(os.listdir(out)) == before


def test_a_missing_keras_shard(work, take):
    shard = take("keras-final") / "model_00001.weights.h5"
    remove(shard)
    [found] = verify(work).values()
    assert found["state"] == "incomplete", found
    assert shard.name in found["reason"], found


def test_sharded_keras_epochs_are_a_series(work, take):
    out = take("keras-epochs")
    newest_two = sorted(name for name in os.listdir(out) if not name.startswith("epoch_1"))
    assert list(states(work).values()) == ["unverifiable"] * 3, "each epoch is one checkpoint"
    assert latest(work) == "out/epoch_3.weights.json", "Keras loads the index"
    prune(work, 2)
    assert sorted(os.listdir(out)) == newest_two


@pytest.mark.parametrize("kind", ["e4m3fnuz", "e5m2fnuz"])
def test_float8_without_a_negative_zero_has_its_own_nan(work, take, kind):
    take(kind)
    assert states(work) == {"model_10.pt": "intact", "model_20.pt": "corrupt"}
    assert latest(work) == "out/model_10.pt"


@pytest.mark.parametrize("folder", ["val_auc", "dice", "psnr", "whatever", "safetensors-score"])
def test_a_nan_in_a_score_or_in_the_unknown_is_a_remark(work, take, folder):
    take(folder)
    [found] = verify(work).values()
    assert found["good"], found
    assert "NaN" in " ".join(found["remarks"]), found


def test_a_nan_in_the_score_that_lightning_monitors_is_no_damage(work, take):
    take("lightning-score")
    [found] = verify(work).values()
    assert found["good"], found


def test_a_nan_in_a_moment_is_damage(work, take):
    take("moment")
    [found] = verify(work).values()
    assert found["state"] == "corrupt", found
    assert "exp_avg_sq" in found["reason"], found
