"""Saves at each step, and goes on from $TRAINSITTER_CHECKPOINT after checking each byte of that."""

import json
import os
import struct
import sys
import time
from pathlib import Path

WAY = os.environ.get("WAY", "keeps")
SIZE = int(float(os.environ.get("MEGABYTES", "0.1")) * 1e6)
FAILS_AT, LAST = (int(os.environ.get(name, "9999")) for name in ("FAILS_AT", "LAST"))


def content(step):
    tensors = {"__metadata__": {"at": str(step)}, "w": {"dtype": "U8", "shape": [SIZE], "data_offsets": [0, SIZE]}}
    header = json.dumps(tensors).encode()
    return struct.pack("<Q", len(header)) + header + bytes([step % 256]) * SIZE


def load(path):
    files = [path / "model.safetensors", path / "optimizer.safetensors"] if WAY == "folders" else [path]
    data = files[0].read_bytes()
    step = int(json.loads(data[8 : 8 + struct.unpack("<Q", data[:8])[0]])["__metadata__"]["at"])
    assert all(file.read_bytes() == content(step) for file in files), "torn"
    print("resumed from", path, flush=True)
    return step


def save(step):
    names = {
        "overwrites": ["last.safetensors"],
        "folders": [f"checkpoint-{step}/{name}.safetensors" for name in ("model", "optimizer")],
    }
    for name in names.get(WAY, [f"step-{step}.safetensors"]):
        Path("out", name).parent.mkdir(parents=True, exist_ok=True)
        Path("out", name).write_bytes(content(step))
    if WAY == "deletes":
        Path(f"out/step-{step - 1}.safetensors").unlink(missing_ok=True)
    if "BEST" in os.environ:
        Path("out/trainer_state.json").write_text('{"best_model_checkpoint": "out/step-1.safetensors"}')


step = load(Path(os.environ["TRAINSITTER_CHECKPOINT"])) if os.environ.get("TRAINSITTER_CHECKPOINT") else 0
while step < min(FAILS_AT, LAST):
    step += 1
    print(f"step {step} loss {1 / step}", flush=True)
    save(step)
    while not Path(os.environ.get("GATE", ".")).exists():
        time.sleep(0.02)
    time.sleep(float(os.environ.get("PAUSE", "0.1")))
sys.exit(step >= FAILS_AT)
