"""The tarball, moved to another path in roots that have nothing of ours."""

import json
import os
import pty
import select
import shutil
import subprocess
import termios

import pytest
from roots import HOME, USER
from transparency import assert_job_inherits_nothing_of_ours

DIVERGING = "for n in 1 2 3 4 5; do echo step $n loss 2.$n; done; echo step 6 loss nan"


def test_a_job_is_run_as_an_ordinary_user_and_judged(bare):
    assert bare.output(bare.program, "run", "--name", "job", "--", "sh", "-c", f"id -u; {DIVERGING}").startswith(
        f"{USER}\n"
    )
    assert "non_finite" in (bare.home / "runs/job_1/events.jsonl").read_text()
    checked = bare.call(bare.program, "check", "runs/job_1", "--json")
    assert checked.returncode == 2, checked.stderr
    assert json.loads(checked.stdout)["progress"]["step"] == 6


def test_the_job_inherits_nothing_of_ours(bare):
    assert_job_inherits_nothing_of_ours(bare, bare.program)


def test_libcurl_is_ours_whatever_the_library_path(bare, https):
    (bare.home / "other").mkdir()
    for library in bare.home.rglob("libexec/trainsitter/*"):
        (bare.home / "other" / library.name).write_text("not a library")
    shutil.copy(https.authority, bare.home)
    bare.output(
        bare.program, "alert-test", "--webhook", https.url, LD_LIBRARY_PATH="other", SSL_CERT_FILE="authority.pem"
    )
    assert len(https.got) == 1


# Of these, only an xterm has a second screen to switch to.
@pytest.mark.parametrize(
    ("terminal", "is_xterm"), [("xterm-256color", True), ("vt100", False), ("not-described", True)]
)
def test_top_draws_with_the_systems_terminfo(bare, terminal, is_xterm):
    bare.output(bare.program, "run", "--name", "job", "--", "sh", "-c", DIVERGING)
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (24, 80))
    command = bare.command(bare.program, "top", "runs/job_1", TERM=terminal)
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as top:
        try:
            screen = b""
            while b"non_finite" not in screen:
                assert select.select([ours], [], [], 20)[0], screen
                screen += os.read(ours, 65536)
            os.write(ours, b"q")
            assert top.wait(30) == 0
            assert (b"\x1b[?1049h" in screen) == is_xterm
        finally:
            top.kill()
            os.close(ours)
            os.close(theirs)


@pytest.mark.parametrize(
    "bundle",
    [
        "/etc/ssl/certs/ca-certificates.crt",
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        "/etc/ssl/ca-bundle.pem",
        "/etc/ssl/cert.pem",
    ],
)
def test_the_systems_authorities_are_trusted_and_no_others(bare, https, bundle):
    with bare.having(bundle, https.stranger):
        assert bare.call(bare.program, "alert-test", "--webhook", https.url).returncode == 2
        assert https.got == []
    with bare.having(bundle, https.authority):
        bare.output(bare.program, "alert-test", "--webhook", https.url)
    assert len(https.got) == 1


def test_a_system_without_authorities_is_told_so(bare, https):
    done = bare.call(bare.program, "alert-test", "--webhook", https.url)
    assert done.returncode == 2, done.stderr
    assert "install ca-certificates" in done.stdout
    assert https.got == []


def test_it_needs_only_glibc_2_28(old, https):
    shutil.copy(https.authority, old.home)
    job = ["--webhook", https.url, "--", "/bin/getconf", "GNU_LIBC_VERSION"]
    assert old.output(old.program, "run", *job, SSL_CERT_FILE=f"{HOME}/authority.pem") == "glibc 2.28\n"
    assert json.loads(https.got[-1])["alerts"][-1]["kind"] == "end"
    (old.home / "log").write_text("step 1 loss 2\nstep 2 loss nan\n")
    assert old.call(old.program, "check", "log").returncode == 2


def test_it_has_the_manual_and_the_licences(unpacked):
    for name in ("man/man1/trainsitter.1", "zsh/site-functions/_trainsitter", "doc/trainsitter/docs/install.md"):
        assert (unpacked / "share" / name).stat().st_size > 0
    licences = unpacked / "share/licenses/trainsitter"
    assert "MIT" in (licences / "LICENSE").read_text()
    headers = ["cli11", "cpp-httplib", "fast_float", "nlohmann_json", "tomlplusplus"]
    for name in [*headers, "libstdcxx", "libcurl", "openssl", "keyutils", "libabseil"]:
        assert any(path.stat().st_size > 500 for path in (licences / "third-party" / name).iterdir())
