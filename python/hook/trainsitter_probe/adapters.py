"""Starts the adapter for a module that the job has just imported."""

from __future__ import annotations

import importlib
from typing import Any

from . import saves, sigterm, sources
from .journal import journal
from .patching import Adapter
from .setup_notes import note_version

journal.chores.append(sources.record)


def take_from_hook(install_signal: Any, installed_signal: Any, options: dict[str, bool]) -> None:
    sigterm.install, sigterm.installed = install_signal, installed_signal
    saves.options = options


def attach(module: Any, library: str, place: str) -> None:
    adapter = Adapter(library)
    note_version(module.__name__)
    file, function = place.split(".")
    adapter.attempt(lambda: getattr(importlib.import_module(f"{__package__}.{file}"), function)(module, adapter))
