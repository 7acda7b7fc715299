"""`ckpt verify` on what real libraries write."""

import json
import os
import pickle
import shutil
import subprocess
import zipfile

import pytest
from harness import PYTHON, ROOT, backdate

# They share one slow fixture.
pytestmark = pytest.mark.xdist_group("saved")

WITH_CRC = ["torch", "half", "bfloat16", "float8", "lightning", "distributed", "keras"]
INTACT = [*WITH_CRC, "safetensors", "transformers"]
UNVERIFIABLE = ["legacy", "no-crc", "hdf5", "keras-2", "hdf5-bfloat16", "hdf5-data"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    subprocess.run([PYTHON, ROOT / "tests/e2e/jobs/save_checkpoints.py"], cwd=folder, check=True, capture_output=True)
    return folder


def verify(work, *options, path="out"):
    backdate(work.path / "out")
    done = work.call("ckpt", "verify", "--json", path, *options)
    return done.returncode, json.loads(done.stdout)["checkpoints"]


def largest_file(work, source):
    shutil.copytree(source, work.path / "out")
    return max((path for path in (work.path / "out").rglob("*") if path.is_file()), key=os.path.getsize)


@pytest.mark.parametrize("layout", INTACT + UNVERIFIABLE)
def test_whole_and_then_cut_short(work, saved, layout):
    weights = largest_file(work, saved / "healthy" / layout)
    status, [found] = verify(work)
    assert status == 0, found
    assert found["step"] == 10, found
    assert found["good"] is True, found
    assert found["state"] == ("intact" if layout in INTACT else "unverifiable")
    for size in weights.stat().st_size - 1, weights.stat().st_size // 2, 0:
        os.truncate(weights, size)
        status, [found] = verify(work, "--quick")
        assert status == 2, size
        assert found["state"] == "corrupt", size


@pytest.mark.parametrize("layout", sorted(set(INTACT + UNVERIFIABLE) - {"hdf5-data"}))
def test_a_nan(work, saved, layout):
    shutil.copytree(saved / "nan" / layout, work.path / "out")
    status, [found] = verify(work)
    assert status == 2
    assert "NaN in" in found["reason"]
    assert verify(work, "--quick")[0] == 0


@pytest.mark.parametrize("layout", WITH_CRC)
def test_one_flipped_bit(work, saved, layout):
    weights = largest_file(work, saved / "healthy" / layout)
    data = bytearray(weights.read_bytes())
    data[len(data) // 2] ^= 1
    weights.write_bytes(data)
    status, [found] = verify(work)
    assert status == 2
    assert "CRC" in found["reason"]


@pytest.mark.parametrize(
    ("layout", "pattern"),
    [
        ("transformers", "model-00002-*"),
        ("transformers", "*.index.json"),
        ("distributed", "*.distcp"),
        ("distributed", ".metadata"),
    ],
)
def test_a_missing_part(work, saved, layout, pattern):
    shutil.copytree(saved / "healthy" / layout, work.path / "out")
    missing = next((work.path / "out").rglob(pattern))
    missing.unlink()
    status, [found] = verify(work)
    assert status == 1
    assert found["state"] == "incomplete"
    assert missing.name in found["reason"]


def test_an_infinity_is_a_remark(work, saved):
    shutil.copytree(saved / "healthy/safetensors", work.path / "out")
    assert "infinity in mask" in verify(work, path="out/checkpoint-10/model.safetensors")[1][0]["remarks"][0]


def test_deflated_and_zip64(work, saved):
    (work.path / "out").mkdir()
    for health, step in ("healthy", 1), ("nan", 2):
        with (
            zipfile.ZipFile(saved / health / "half/model_10.pth") as source,
            zipfile.ZipFile(work.path / f"out/model_{step}.pt", "w", zipfile.ZIP_DEFLATED) as copy,
        ):
            for name in source.namelist():
                with copy.open(name, "w", force_zip64=True) as entry:
                    entry.write(source.read(name))
    assert [found["state"] for found in verify(work)[1]] == ["intact", "corrupt"]


def test_stable_baselines_archives(work, saved):
    (work.path / "out").mkdir()
    for health, step in ("healthy", 1), ("healthy", 2), ("nan", 3):
        (work.path / f"out/rl_model_replay_buffer_{step}_steps.pkl").write_bytes(pickle.dumps([step]))
        with zipfile.ZipFile(work.path / f"out/rl_model_{step}_steps.zip", "w") as archive:
            archive.write(saved / health / "half/model_10.pth", "policy.pth")
    shutil.copy(work.path / "out/rl_model_1_steps.zip", work.path / "out/backup_4.zip")
    assert [found["state"] for found in verify(work)[1]] == ["intact", "intact", "corrupt"]
    assert work.call("ckpt", "latest", "out").stdout == b"out/rl_model_2_steps.zip\n"

    for step in 5, 6, 7:
        with zipfile.ZipFile(work.path / f"out/videos_{step}_steps.zip", "w") as archive:
            archive.writestr("episode.mp4", "frames")
    backdate(work.path / "out")
    before = set(os.listdir(work.path / "out"))
    work.call("ckpt", "prune", "out", "--keep", "1", "--yes")
    assert before - set(os.listdir(work.path / "out")) == {"rl_model_1_steps.zip", "rl_model_replay_buffer_1_steps.pkl"}


def lay_out(work, saved, files):
    for name in files:
        work.write(f"out/{name}", "{}")
        if name.endswith((".pt", ".bin")):
            shutil.copy(saved / "healthy/half/model_10.pth", work.path / "out" / name)


def states(work):
    return [(found["state"], found["good"]) for found in verify(work)[1]]


def test_deepspeed_ranks_and_megatron_tracker(work, saved):
    ranks = ["mp_rank_00_model_states.pt", *(f"zero_pp_rank_{rank}_mp_rank_00_optim_states.pt" for rank in range(3))]
    lay_out(work, saved, [f"global_step{step}/{name}" for step in (1, 2, 3) for name in ranks][:-1])
    lay_out(work, saved, [f"iter_000000{step}/mp_rank_00/model_optim_rng.pt" for step in (1, 2)])
    work.write("out/latest_checkpointed_iteration.txt", "1")
    good, bad = ("intact", True), ("incomplete", False)
    # These files do not say how many ranks there were, so the last one is missed only by its siblings.
    assert states(work) == [good, good, ("intact", False), good, bad]


def test_orbax_and_its_temporary_name(work, saved):
    lay_out(
        work,
        saved,
        [
            f"{name}/{file}"
            for name in ("5", "9.orbax-checkpoint-tmp-1")
            for file in ("_CHECKPOINT_METADATA", "state/d/0a")
        ],
    )
    assert states(work) == [("unverifiable", True), ("incomplete", False)]


def test_weights_alone_are_intact_but_not_good(work, saved):
    lay_out(work, saved, ["checkpoint-1/model.pt", "checkpoint-1/optimizer.pt", "checkpoint-2/model.pt"])
    assert states(work) == [("intact", True), ("intact", False)]
    assert work.call("ckpt", "latest", "out").stdout == b"out/checkpoint-1\n"


def test_sizes(work, saved):
    lay_out(work, saved, ["model_3.pt"])
    for step in 1, 2:
        shutil.copy(saved / "healthy/torch/checkpoint-10/model.pt", work.path / f"out/model_{step}.pt")
    assert "far under" in verify(work)[1][2]["reason"]
    assert "--min-size" in verify(work, "--min-size", "1GB")[1][0]["reason"]
