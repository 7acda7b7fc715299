"""One device's part of `doctor --burn`. usage: cuda|cpu ORDINAL. Orders and answers are lines of JSON on stdin."""

from __future__ import annotations

import datetime
import json
import os
import sys
import time
import zlib
from typing import Any

import torch

IS_GPU = sys.argv[1] == "cuda"
DEVICE = torch.device("cuda", int(sys.argv[2])) if IS_GPU else torch.device("cpu")
PRODUCTS_IN_A_ROUND = 8


def answer(**fields: object) -> None:
    os.write(0, json.dumps(fields).encode() + b"\n")


def now() -> float:
    if IS_GPU:
        torch.cuda.synchronize(DEVICE)
    return time.perf_counter()


def check_memory(order: dict[str, Any]) -> None:
    words = 1 << (26 if IS_GPU else 20)
    pattern = torch.arange(words, dtype=torch.int32, device=DEVICE) * 0x2545F491
    room = torch.cuda.mem_get_info(DEVICE)[0] * order["share"] if IS_GPU else 64 << 20
    # Two more are needed for comparing.
    blocks = [torch.empty_like(pattern) for _ in range(max(1, int(room) // (4 * words) - 2))]
    wrong = 0
    # Each bit is tried both ways, and no two blocks are alike, so that a wrong address shows too.
    for flip in 0, -1:
        for number, block in enumerate(blocks):
            torch.bitwise_xor(pattern, number ^ flip, out=block)
        wrong += sum(int(block.ne(pattern ^ (number ^ flip)).count_nonzero()) for number, block in enumerate(blocks))
    answer(bytes=4 * words * len(blocks), wrong_words=wrong)


def multiply(order: dict[str, Any]) -> None:
    size = (8192 if torch.cuda.mem_get_info(DEVICE)[0] > 4 << 30 else 4096) if IS_GPU else 256
    has_bf16 = IS_GPU and torch.cuda.get_device_capability(DEVICE)[0] >= 8
    precision, kind = (
        ("bf16", torch.bfloat16) if has_bf16 else ("fp16", torch.half) if IS_GPU else ("fp32", torch.float)
    )
    # Drawn on the host, so that all devices have the same numbers.
    left, right = torch.randn(2, size, size, generator=torch.Generator().manual_seed(0)).to(DEVICE, kind)
    first = torch.matmul(left, right)
    sums = first.view(torch.int16).sum(1, dtype=torch.int64).tolist()
    answer(precision=precision, checksum=zlib.crc32(repr(sums).encode()))
    # A device that is steadily wrong agrees with itself. Rounding to 16 bits stays well within this.
    rows = slice(None, None, size // 16)
    error = first[rows].cpu().float() - left[rows].cpu().float() @ right.cpu().float()
    answer(products=1, wrong_products=int(not error.abs().max() < 0.25 * size**0.5))
    products = [torch.empty_like(first) for _ in range(PRODUCTS_IN_A_ROUND)]
    until = now() + order["seconds"]
    while True:
        times: list[float] = []
        wrong, began = 0, now()
        while not times or now() < min(until, began + 1):
            start = now()
            for product in products:
                torch.matmul(left, right, out=product)
            times.append(now() - start)
            wrong += sum(not torch.equal(product, first) for product in products)
        # A CPU is shared with whatever else runs, and only its best round is its own.
        seconds = sum(times) / len(times) if IS_GPU else min(times)
        answer(flops=2 * size**3 * len(products) / seconds, products=len(times) * len(products), wrong_products=wrong)
        if now() >= until:
            return


def all_reduce(order: dict[str, Any]) -> None:
    rank, ranks, rounds = order["rank"], order["ranks"], 10
    distributed = torch.distributed
    backend, timeout = "nccl" if IS_GPU else "gloo", datetime.timedelta(seconds=60)
    distributed.init_process_group(backend, f"file://{order['store']}", timeout, ranks, rank)
    values = torch.full((1 << (26 if IS_GPU else 20),), rank + 1.0, device=DEVICE)
    distributed.all_reduce(values)
    is_right = bool((values == ranks * (ranks + 1) // 2).all())
    for _ in range(3):
        distributed.all_reduce(values.zero_())
    began = now()
    for _ in range(rounds):
        distributed.all_reduce(values)
    # What each link carries in a ring, as nccl-tests counts it.
    answer(bus_rate=4 * values.numel() * rounds / (now() - began) * 2 * (ranks - 1) / ranks, is_right=is_right)


def serve() -> None:
    if IS_GPU and not torch.cuda.is_available():
        raise RuntimeError(f"PyTorch {torch.__version__} in {sys.executable} cannot use a GPU")
    if IS_GPU:
        torch.cuda.set_device(DEVICE)
    else:
        torch.set_num_threads(1)
    # This fails if PyTorch has no kernels for the device.
    torch.ones(8, device=DEVICE).sum().item()
    answer(done=True, torch=str(torch.__version__))
    for line in sys.stdin:
        order = json.loads(line)
        {"memory": check_memory, "products": multiply, "all_reduce": all_reduce}[order["do"]](order)
        if IS_GPU:
            torch.cuda.empty_cache()
        answer(done=True)


try:
    serve()
except Exception as error:
    answer(error=f"{type(error).__name__}: {error}")
