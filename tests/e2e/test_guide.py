"""Runs the commands of the guide and the recipes as they stand there, and looks for the output that they show."""

import importlib.util
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from harness import PROGRAM, PYTHON, ROOT
from test_slurm import SCRIPT as CLUSTER_SCRIPT
from test_slurm import cluster  # noqa: F401

from bench.stand_in import memory

PLAIN_RECIPES = ["Transformers", "Lightning", "A plain loop", "A sweep", "A rented machine"]
RECIPES_WITH_LIBRARIES = {"TRL": "trl", "Reinforcement learning": "stable_baselines3"}
# Times, sizes and fractions differ from run to run. Whole numbers, such as steps and exit statuses, must not.
MEASUREMENT = re.compile(r"[\d.]+ (?:µs|ms|s|min(?: \d+ s)?|KiB)\b|\d+\.\d+")


@dataclass
class Example:
    command: str
    shown: list[str] = field(default_factory=list)


def examples_in(text):
    """Only `console` blocks are run. The line that powers a machine off is in an `sh` block."""
    examples = []
    for block in re.findall(r"^```console\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        for line in block.splitlines():
            if line.startswith("$ "):
                examples.append(Example(line.removeprefix("$ ")))
            else:
                examples[-1].shown.append(line)
    return examples


def recipes():
    sections = (ROOT / "docs/recipes.md").read_text().split("\n## ")[1:]
    return {section.partition("\n")[0]: examples_in(section) for section in sections}


def levelled(line):
    return " ".join(MEASUREMENT.sub("#", line).split())


def is_shown_as(line, shown):
    return re.search(".*".join(map(re.escape, levelled(shown).split("…"))) + "$", levelled(line))


def as_on_a_quiet_machine(output):
    """Other processes can slow an example down, and that is then rightly reported."""
    is_only_slowed = set(re.findall(r"^(?:warning|critical) (\w+):", output, re.MULTILINE)) == {"slowdown"}
    return re.sub(r"^warning: ", "ok: ", output, flags=re.MULTILINE) if is_only_slowed else output


@pytest.fixture
def folder(work):
    """A copy of examples/guide, with the program and this Python first on the PATH."""
    shutil.copytree(ROOT / "examples", work.path / "examples", ignore=shutil.ignore_patterns("runs", "out", ".had-*"))
    (work.path / "bin").mkdir()
    (work.path / "bin/trainsitter").symlink_to(Path(PROGRAM).resolve())
    work.env["PATH"] = f"{work.path}/bin:{Path(PYTHON).parent}:{work.env['PATH']}"
    work.env |= {"HF_HUB_OFFLINE": "1", "HF_HOME": str(work.path / "hub"), "WANDB_MODE": "offline"}
    return work.path / "examples/guide"


def follow(work, folder, examples, prefix=()):
    assert examples, "the page has no commands there"
    for example in examples:
        assert "sudo" not in example.command, "a command for root belongs in a block that is not run"
        done = subprocess.run(
            [*prefix, "bash", "-c", example.command],
            cwd=folder,
            env=work.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        assert example.shown or done.returncode == 0, f"`{example.command}` failed:\n{done.stdout}"
        for shown in example.shown:
            is_printed = any(is_shown_as(line, shown) for line in as_on_a_quiet_machine(done.stdout).splitlines())
            assert is_printed, f"`{example.command}` did not print `{shown}`:\n{done.stdout}"


def test_the_first_ten_minutes(work, folder):
    follow(work, folder, examples_in((ROOT / "docs/guide.md").read_text()))


@pytest.mark.parametrize("title", PLAIN_RECIPES)
def test_a_recipe(work, folder, title):
    follow(work, folder, recipes()[title])


@pytest.mark.long
@pytest.mark.parametrize(("title", "library"), RECIPES_WITH_LIBRARIES.items())
def test_a_recipe_that_needs_another_library(work, folder, title, library):
    if not importlib.util.find_spec(library):
        pytest.skip(f"needs {library}")
    follow(work, folder, recipes()[title])


def test_the_recipe_for_a_shared_server(work, folder):
    machine = work.with_gpus(4)
    for busy in 0, 2:
        machine.set(busy, memory=memory(10))
    follow(work, folder, recipes()["A shared server"])


@pytest.mark.long
@pytest.mark.xdist_group("slurm")
def test_the_recipe_for_slurm(work, folder, cluster):  # noqa: F811
    work.env |= cluster.env | {"GLOO_SOCKET_IFNAME": "lo"}
    follow(work, folder, recipes()["Slurm"], prefix=[CLUSTER_SCRIPT, "exec"])


def test_every_recipe_has_a_test():
    tested = {*PLAIN_RECIPES, *RECIPES_WITH_LIBRARIES, "A shared server", "Slurm"}
    assert set(recipes()) == tested, "a recipe was added or renamed"
