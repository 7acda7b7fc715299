"""Reads the numbers among a job's values, without holding up its GPU."""

from __future__ import annotations

import _thread
import sys
import time
from collections.abc import Mapping
from typing import Any

from .progress import progress

MOST_VALUES = 64
last_touch = -1.0


def is_readable(tensor: Any, torch: Any) -> bool:
    """A subclass may be fake or spread over the ranks, and a lazy device would compile."""
    return bool(
        type(tensor) is torch.Tensor
        and tensor.numel() == 1
        and tensor.device.type in ("cpu", "cuda", "xpu", "mps")
        and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
        and is_eager(torch)
    )


def is_eager(torch: Any) -> bool:
    """Nothing is tracing or capturing the operations that we would add."""
    return bool(
        torch._C._get_tracing_state() is None
        and not torch._C._len_torch_dispatch_stack()
        and not (torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())
    )


def may_touch_device() -> bool:
    return time.monotonic() - last_touch >= 1 and progress.thread in (None, _thread.get_ident())


def numbers_in(values: Mapping[Any, Any], prefix: str = "") -> dict[str, float]:
    """Nothing at all if one is on a device that has been touched in the last second."""
    global last_touch
    torch = sys.modules.get("torch")
    found: dict[str, Any] = {}
    for name, value in list(values.items())[:MOST_VALUES]:
        if torch is not None and isinstance(value, torch.Tensor):
            if is_readable(value, torch):
                found[f"{prefix}{name}"] = value.detach()
        elif isinstance(value, dict) and prefix.count("/") < 2:
            found.update(numbers_in(value, f"{prefix}{name}/"))
        elif isinstance(value, (int, float)) or is_numpy_number(value):
            found[f"{prefix}{name}"] = value
    if any(not getattr(value, "is_cpu", True) for value in found.values()):
        if not may_touch_device():
            return {}
        last_touch = time.monotonic()
    return {name: float(value) for name, value in found.items()}


def is_numpy_number(value: Any) -> bool:
    return type(value).__module__ == "numpy" and getattr(value, "shape", None) == () and value.dtype.kind in "fiu"
