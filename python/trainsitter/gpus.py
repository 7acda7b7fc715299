"""Picks GPUs for this process."""

import contextlib
import ctypes
import os
from pathlib import Path

from trainsitter.program import TrainsitterError, ask


def _has_driver_started() -> bool:
    """Even `torch.cuda.is_available()` starts it, and it reads the variables only then."""
    with contextlib.suppress(OSError, AttributeError):
        # Before cuInit this fails, and starts nothing.
        if ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD).cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0:
            return True
    return any(os.path.realpath(file) == "/dev/kfd" for file in Path("/proc/self/fd").iterdir())


def pick(
    n: int = 1, *, min_free: int | str | None = None, wait: bool | float = False, allow_cpu: bool = False
) -> list[int]:
    """Choose and reserve `n` GPUs as `trainsitter pick` does, set this process's variables, and return their indices.

    `min_free` is in bytes, or like "20GiB". `wait` may be a number of seconds.
    """
    if _has_driver_started():
        raise TrainsitterError(
            "pick() must be called before CUDA starts, after which the variables have no effect; "
            "even torch.cuda.is_available() starts it"
        )
    arguments = ["pick", str(n)]
    arguments += [] if min_free is None else [f"--min-free={min_free}"]
    arguments += [] if not wait else ["--wait" if wait is True else f"--wait={wait}s"]
    arguments += ["--allow-cpu"] if allow_cpu else []
    picked = ask(*arguments)
    if picked["error"]:
        raise TrainsitterError(picked["error"])
    for name, value in picked["environment"].items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    return [gpu["index"] for gpu in picked["gpus"]]
