"""The wheel, installed in each usual way in a root that has only Python."""

import re
import subprocess
import zipfile

import pytest
from roots import HOME
from transparency import assert_job_inherits_nothing_of_ours

SCRIPT = """
import trainsitter, trainsitter.program
print(trainsitter.program.find_program())
with trainsitter.Monitor("script") as monitor:
    monitor.log(1, loss=2.5)
"""


def pip_install(visit, python, *options):
    (pip,) = visit.root.glob("usr/share/python-wheels/pip-*.whl")
    visit.output(
        python, f"/{pip.relative_to(visit.root)}/pip", "install", "--no-index", "--no-deps", *options, visit.wheel
    )


@pytest.mark.parametrize(
    ("python", "options", "variables", "prefix"),
    [
        ("venv/bin/python", [], {}, "venv"),
        ("python3", ["--user", "--break-system-packages"], {}, ".local"),
        ("python3", ["--target", "there"], {"PYTHONPATH": "there"}, "there"),
    ],
)
def test_the_package_finds_its_program_off_the_path(with_python, python, options, variables, prefix):
    with_python.output("python3", "-m", "venv", "--without-pip", "venv")
    pip_install(with_python, python, *options)
    found = with_python.output(python, "-c", SCRIPT, **variables).strip()
    assert found == f"{HOME}/{prefix}/bin/trainsitter"
    assert "2.5" in with_python.output(found, "check", "runs/script_1")


def test_a_link_to_the_command_leaves_the_job_as_it_was(with_python):
    with_python.output("python3", "-m", "venv", "--without-pip", "venv")
    pip_install(with_python, "venv/bin/python")
    (with_python.home / "link").symlink_to(f"{HOME}/venv/bin/trainsitter")
    assert_job_inherits_nothing_of_ours(with_python, "./link")


def test_it_brings_the_stack_sampler(wheel):
    with zipfile.ZipFile(wheel) as archive:
        (metadata,) = [name for name in archive.namelist() if name.endswith("/METADATA")]
        assert b"Requires-Dist: py-spy" in archive.read(metadata)


def test_no_symbol_needs_a_newer_glibc_than_the_tag_says(wheel, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        binaries = [
            archive.extract(name, tmp_path) for name in archive.namelist() if archive.read(name)[:4] == b"\x7fELF"
        ]
    symbols = subprocess.check_output(["objdump", "--dynamic-syms", *binaries], text=True)
    newest = max(map(int, re.findall(r"\*UND\*.*\bGLIBC_2\.(\d+)", symbols)))
    assert newest <= int(re.search(r"-manylinux_2_(\d+)_", wheel.name)[1]) <= 28
