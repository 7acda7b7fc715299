"""`cmake --install`, and what an installed program looks up on its machine. `make dist-check` checks the release."""

import re
import shutil
import subprocess

import pytest
from harness import PYTHON, ROOT
from https_server import serve_https

CA_VARIABLES = ("CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")


@pytest.fixture
def installed(work):
    cmake = re.search(r"CMAKE_COMMAND:INTERNAL=(.+)", (ROOT / "build/CMakeCache.txt").read_text())[1]
    subprocess.run([cmake, "--install", ROOT / "build", "--prefix", work.path / "first"], check=True)
    return (work.path / "first").rename(work.path / "moved")


@pytest.fixture
def https(work):
    work.env = {name: text for name, text in work.env.items() if name not in CA_VARIABLES} | {"no_proxy": "127.0.0.1"}
    with serve_https(work.path) as server:
        yield server


def printed(work, *command):
    return subprocess.check_output(command, cwd=work.path, env=work.env, stdin=subprocess.DEVNULL, text=True)


def test_an_install_has_the_manual_and_completions(work, installed):
    program, share = installed / "bin/trainsitter", installed / "share"
    assert (share / "man/man1/trainsitter.1").read_text() == printed(work, program, "man")
    for shell, name in [
        ("bash", "bash-completion/completions/trainsitter"),
        ("zsh", "zsh/site-functions/_trainsitter"),
        ("fish", "fish/vendor_completions.d/trainsitter.fish"),
    ]:
        assert (share / name).read_text() == printed(work, program, "completions", shell)


def test_an_installed_program_gives_the_job_only_the_documented_variables(work, installed):
    work.env["LD_LIBRARY_PATH"] = str(work.path)
    alone = set(printed(work, "env", "-0").split("\0"))
    watched = set(printed(work, installed / "bin/trainsitter", "run", "--", "env", "-0").split("\0"))
    assert {entry.partition("=")[0] for entry in alone ^ watched} == {
        "PYTHONUNBUFFERED",
        "PYTHONPATH",
        "TRAINSITTER_ATTEMPT",
        "TRAINSITTER_RUN_DIR",
    }


def test_the_package_prefers_the_program_that_was_installed_with_it(work, installed):
    site = installed / "lib/python3/site-packages"
    shutil.copytree(ROOT / "python/trainsitter", site / "trainsitter")
    work.write(site / "trainsitter-0.dist-info/RECORD", "../../../bin/trainsitter,,\n")
    work.env |= {"PYTHONPATH": str(site), "PATH": str(ROOT / "build")}
    found = printed(work, PYTHON, "-c", "import trainsitter.program as p; print(p.find_program())")
    assert found == f"{installed.resolve()}/bin/trainsitter\n"


@pytest.mark.parametrize(
    ("variables", "is_trusted"),
    [
        ({}, False),
        ({"SSL_CERT_FILE": "authority.pem"}, True),
        ({"SSL_CERT_FILE": "stranger.pem"}, False),
        ({"SSL_CERT_FILE": "missing.pem"}, False),
        ({"SSL_CERT_DIR": "hashed"}, True),
        ({"CURL_CA_BUNDLE": "authority.pem", "SSL_CERT_FILE": "stranger.pem"}, True),
        ({"CURL_CA_BUNDLE": "", "SSL_CERT_FILE": "authority.pem"}, True),
    ],
)
def test_variables_name_the_authorities_to_trust(work, https, variables, is_trusted):
    done = work.call("alert-test", "--webhook", https.url, env=work.env | variables)
    assert done.returncode == (0 if is_trusted else 2), done.stdout
    assert len(https.got) == (1 if is_trusted else 0)
    assert (b"CA bundle" in done.stdout) != is_trusted
