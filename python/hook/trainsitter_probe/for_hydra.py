"""Hydra: the configuration of each job, also within a sweep."""

from __future__ import annotations

import sys
from typing import Any

from .patching import Adapter
from .setup_notes import note_values


def attach(module: Any, adapter: Adapter) -> None:
    def before(_callbacks: Any, config: Any = None, **_options: Any) -> None:
        # Unresolved, since a resolver may draw a random number or read a credential.
        values = sys.modules["omegaconf"].OmegaConf.to_container(config, resolve=False)
        note_values({name: value for name, value in values.items() if name != "hydra"})

    adapter.wrap(module.Callbacks, "on_job_start", before)
