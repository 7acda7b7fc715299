"""Input past each stated limit is refused, or cut, in little memory and time."""

import gzip
import json
import resource
import struct
import zipfile

import pytest
from harness import steps_log
from tensorboard.summary.writer.record_writer import masked_crc32c

MIB = 1 << 20
STEPS = steps_log([3, 2, 1.5]).encode()


def capped(work, *arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (400 * MIB,) * 2)
        # Processor time, which a busy machine does not change.
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    done = work.call(*arguments, preexec_fn=cap)
    text = (done.stdout + done.stderr).decode()
    assert done.returncode in range(4), text
    assert "internal error" not in text, text
    assert "bad_alloc" not in text, text
    return text


def packed(head, piece, count, tail):
    """Gzip members follow one another, so a huge content takes little room and time to make."""
    return gzip.compress(head) + gzip.compress(piece, 1) * count + gzip.compress(tail)


def event_header(length):
    return struct.pack("<QI", length, masked_crc32c(struct.pack("<Q", length)))


LOGS = {
    "line": ("a.log.gz", lambda: packed(STEPS, b"x" * MIB, 600, b"\n"), "1 MiB"),
    "object": ("a.json.gz", lambda: packed(b'[\n{"step": 1,\n"a": "', b"x" * MIB, 600, b'"}]'), "1 MiB"),
    "series": (
        "a.jsonl",
        lambda: b"".join(b'{"step": %d, "loss": 2, "%s": 1}\n' % (n, name_for(n)) for n in range(100_000)),
        "4096",
    ),
    "depth": ("a.json", lambda: b'{\n"a":' + b"[\n" * MIB, "64"),
    "values": ("a.log", lambda: STEPS + b"step 4 loss 1 " + b"a 1 " * 200_000 + b"\n", "loss"),
    "record": ("events.out.tfevents.1.gz", lambda: packed(event_header(1 << 40), bytes(MIB), 600, b""), "unknown"),
}


def name_for(number):
    return bytes(ord("a") + int(digit) for digit in str(number))


@pytest.mark.parametrize("limit", LOGS)
def test_of_logs(work, limit):
    name, content, word = LOGS[limit]
    (work.path / name).write_bytes(content())
    assert word in capped(work, "check", name).replace(",", "")


def test_of_a_folder(work):
    for number in range(100):
        work.write(f"logs/{number}.log", STEPS.decode())
    assert "64" in capped(work, "check", "logs")
    assert "8" in capped(work, "report", *[f"logs/{number}.log" for number in range(9)], "-o", "page.html")
    assert not (work.path / "page.html").exists()


def test_of_settings(work):
    with (work.path / "huge.toml").open("wb") as file:
        file.truncate(1 << 33)
    assert "larger than" in capped(work, "check", "--config", "huge.toml", "log")
    assert "128" in capped(work, "pick", "129")


@pytest.mark.parametrize("head", [b'{"traceEvents": [{"name": "', b'{"other": "'])
def test_of_traces(work, head):
    (work.path / "a.json.gz").write_bytes(packed(head, b"x" * MIB, 600, b'"}]}'))
    assert "16" in capped(work, "trace", "a.json.gz")


def test_of_a_traces_names(work):
    with gzip.open(work.path / "a.json.gz", "wb", 1) as file:
        file.write(b'{"traceEvents": [')
        for number in range(300):
            event = {"ph": "X", "cat": "cpu_op", "name": "op", "ts": number, "dur": 1, "pid": 1, "tid": 1}
            file.write(json.dumps(event | {"args": {"Input Dims": [["x" * MIB, number]]}}).encode() + b",")
    assert capped(work, "trace", "a.json.gz")


def test_of_checkpoints(work):
    with (work.path / "model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", 1 << 32) + b"{")
        file.truncate(1 << 33)
    assert "corrupt" in capped(work, "ckpt", "verify", "model.safetensors")

    with zipfile.ZipFile(work.path / "pickle.pt", "w") as archive:
        archive.writestr("model/data.pkl", b"(" * (33 * MIB))
    assert "not scanned" in capped(work, "ckpt", "verify", "pickle.pt")

    with (work.path / "directory.pt").open("wb") as file:
        file.write(b"PK\x03\x04")
        file.seek(1 << 31)
        file.write(struct.pack("<4s4H2IH", b"PK\x05\x06", 0, 0, 9, 9, (1 << 31) - 100, 100, 0))
    assert "directory" in capped(work, "ckpt", "verify", "directory.pt").replace("directory.pt", "")


def test_of_a_run_folder(work):
    work.call("run", "--name", "job", "--", "printf", STEPS)
    with (work.path / "runs/job_1/run.json").open("r+b") as file:
        file.truncate(1 << 33)
    assert "larger than" in capped(work, "check", "runs/job_1")
