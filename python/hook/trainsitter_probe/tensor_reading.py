"""Boils tensors down to a few numbers, without changing, copying or keeping them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

SAMPLE_SIZE = 32


class TensorReader:
    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self.halves = torch.float16, torch.bfloat16
        self.floats = (*self.halves, torch.float32, torch.float64)
        self.integers = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}

    def is_plain(self, tensor: Any) -> bool:
        """A subclass may be fake or spread over the ranks, and FSDP and ZeRO free the storage under a parameter."""
        torch = self.torch
        return bool(
            type(tensor) in (torch.Tensor, torch.nn.Parameter)
            and tensor.layout == torch.strided
            and tensor.device.type in ("cpu", "cuda", "xpu", "mps")
            and not (tensor.is_nested or tensor.is_quantized or tensor.is_complex() or tensor.is_neg())
            and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
            and tensor.numel() > 0
            and tensor.untyped_storage().nbytes() > 0
            and not any(hasattr(tensor, mark) for mark in ("_fsdp_flattened", "_is_flat_param", "ds_id"))
        )

    def is_float(self, tensor: Any) -> bool:
        return self.is_plain(tensor) and tensor.dtype in self.floats

    def fetch(self, results: Sequence[Any]) -> list[list[Any]]:
        """The values of each small tensor, with one wait for each device and type."""
        places: dict[Any, list[int]] = {}
        for at, result in enumerate(results):
            places.setdefault((result.device, result.dtype), []).append(at)
        values: list[list[Any]] = [[] for _ in results]
        for together in places.values():
            # Autocast would refuse to join 16-bit floats that are not of its own type.
            parts = [results[at].float() if results[at].dtype in self.halves else results[at] for at in together]
            joined = iter(self.torch.cat([part.reshape(-1) for part in parts]).tolist())
            for at in together:
                values[at] = [next(joined) for _ in range(results[at].numel())]
        return values

    def checksums(self, tensors: Sequence[Any]) -> list[int]:
        """Sums of the bits, in the width of an element, since a wider sum would first make a wider copy."""
        bits = [tensor.detach().view(self.integers[tensor.element_size()]) for tensor in tensors]
        return [values[0] for values in self.fetch([one.sum(dtype=one.dtype) for one in bits])]

    def extremes(self, tensors: Sequence[Any]) -> list[tuple[float, float]]:
        """The least and the greatest value of each, which are NaN if any is."""
        ends = self.fetch([end for tensor in tensors for end in (tensor.detach().amin(), tensor.detach().amax())])
        return [(ends[at][0], ends[at + 1][0]) for at in range(0, len(ends), 2)]

    def largest(self, tensors: Sequence[Any]) -> list[float]:
        return [high if math.isnan(high) else max(-low, high) for low, high in self.extremes(tensors)]

    def samples(self, tensors: Sequence[Any]) -> list[list[float]]:
        """A few evenly spread values of each, from the same places on every rank."""
        picked = []
        for tensor in tensors:
            along = math.ceil(SAMPLE_SIZE ** (1 / max(1, sum(size > 1 for size in tensor.shape))))
            picked.append(tensor.detach()[tuple(slice(None, None, math.ceil(size / along)) for size in tensor.shape)])
        return self.fetch(picked)
