"""Notes the versions that a job runs with and the hyperparameters that it is given, without its credentials."""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
import time
from typing import Any

from .files import ATTEMPT, HOOK

FOLDER = os.path.join(HOOK, "setup")
MOST_FILES = MOST_VALUES = MOST_NOTES = 300
# The first may end a word, as in "hftoken". The others are whole words.
PRIVATE_WORDS = (
    "[a-z]*(token|secre?ts?|pass(word|wd|phrase)?|pwd?)|"
    "(api|access)?keys?|sk|sas|sig(nature)?|credentials?|auth\\w*|cookies?|webhook|dsn"
)
# A URL's user or query, or such a word within the value.
PRIVATE_VALUE = f"://.*[@?]|hooks?[./]|(?<![a-z])({PRIVATE_WORDS}|bearer)\\W*[=: ]"
notes = 0


def is_private_name(name: str) -> bool:
    words = re.sub("([a-z])([A-Z])", r"\1_\2", name).lower()
    return name not in ("PWD", "OLDPWD") and bool(re.search(f"(?<![a-z])({PRIVATE_WORDS})(?![a-z])", words))


def looks_generated(text: str) -> bool:
    """A long run of letters and digits, in pieces too short to be the words of a name."""
    runs = re.findall("[A-Za-z0-9]{20,}", text)
    return any(3.5 * len(re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", run)) > len(run) for run in runs)


def is_private(name: str, text: str) -> bool:
    if is_private_name(name) or re.search(PRIVATE_VALUE, text, re.I) or looks_generated(text):
        return True
    return any(len(value) >= 8 and value in text and is_private_name(key) for key, value in os.environ.items())


def text_of(name: str, value: Any) -> str | None:
    """Any other object may run code or hold anything."""
    if isinstance(value, (list, tuple)) and len(value) <= 32:
        parts = [text_of(name, one) for one in value]
        return None if None in parts else " ".join(map(str, parts))
    if hasattr(type(value), "_member_names_"):
        value = value.value
    if not isinstance(value, (str, int, float, os.PathLike, type(None))):
        return None
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, (int, float)):
        return "***" if re.search("passw|secre?t", name, re.I) else str(value)
    text = str(os.fspath(value))[:1000]
    return "***" if is_private(name, text) else text[:200]


def flattened(values: Any, prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in list(values.items())[:MOST_VALUES]:
        name = f"{prefix}{key}".replace("-", "_")
        if (str(key).startswith("_") and key != "_target_") or len(flat) >= MOST_VALUES:
            continue
        if type(value).__name__ == "Namespace":
            value = vars(value)
        if type(value).__name__ == "DictConfig":
            value = sys.modules["omegaconf"].OmegaConf.to_container(value)
        if isinstance(value, list) and any(isinstance(one, dict) for one in value):
            value = dict(enumerate(value))
        if isinstance(value, dict) and name.count(".") < 4:
            flat.update(flattened(value, name + "."))
        elif (text := text_of(name, value)) is not None:
            flat[name] = text
    return flat


def write(**fields: object) -> None:
    global notes
    notes += 1
    is_first_rank = all(os.environ.get(name, "0") == "0" for name in ("RANK", "LOCAL_RANK"))
    if is_first_rank and notes <= MOST_NOTES and len(os.listdir(FOLDER)) < MOST_FILES:
        with open(os.path.join(FOLDER, f"{ATTEMPT}-{os.uname().nodename}-{os.getpid()}.jsonl"), "a") as file:
            file.write(json.dumps({"time": time.time(), "attempt": int(ATTEMPT), **fields}) + "\n")


def note_values(values: Any) -> None:
    with contextlib.suppress(Exception):
        if flat := flattened(values):
            write(values=flat)


def note_version(module: str) -> None:
    package = module.partition(".")[0]
    # The package is still being imported, and most have set this by now.
    version = vars(sys.modules[package]).get("__version__") if package in sys.modules else None
    with contextlib.suppress(Exception):
        if version:
            write(versions={package: str(version), "python": sys.version.split()[0]})


def note_arguments(namespace: Any) -> None:
    """A launcher has arguments too, and no code of the user's in its stack."""
    frame: Any = sys._getframe(1)
    while frame is not None:
        file = frame.f_code.co_filename
        if not re.search(r"-packages/|/lib(64)?/python3|^<frozen|/bin/[^/.]+$", file) and not file.startswith(HOOK):
            return note_values(vars(namespace))
        frame = frame.f_back
