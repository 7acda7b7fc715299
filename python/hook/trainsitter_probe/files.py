"""The small files that pass between the probe and its supervisor."""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any

HOOK = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
ATTEMPT = os.environ.get("TRAINSITTER_ATTEMPT", "1")


def read_json(path: str) -> dict[str, Any]:
    try:
        with open(path, encoding="utf-8") as file:
            return dict(json.load(file))
    except (OSError, ValueError, TypeError):
        return {}


def write_json(path: str, content: dict[str, Any]) -> None:
    draft = os.path.join(os.path.dirname(path), f".{os.path.basename(path)}.{os.uname().nodename}.{os.getpid()}")
    with contextlib.suppress(OSError):
        with open(draft, "w") as file:
            json.dump(content, file)
        os.replace(draft, path)


def is_within(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder.rstrip("/") + "/")


SETTINGS = read_json(os.path.join(HOOK, "probe.json"))
