"""What a job inherits."""

DOCUMENTED = {"PYTHONUNBUFFERED", "TRAINSITTER_RUN_DIR", "PYTHONPATH", "TRAINSITTER_ATTEMPT"}
ONLY_WITH_YAMA = {"TRAINSITTER_TRACER"}


def assert_job_inherits_nothing_of_ours(visit, program):
    """Also with a library path in which every library that we carry is broken, as good as a wrong version."""
    (visit.home / "other").mkdir(exist_ok=True)
    for library in visit.home.rglob("libexec/trainsitter/*"):
        (visit.home / "other" / library.name).write_text("not a library")
    assert (visit.home / "other/libstdc++.so.6").exists()

    for variables in ({}, {"LD_LIBRARY_PATH": "/home/user/other"}):
        alone = set(visit.output("env", **variables).splitlines())
        watched = set(visit.output(program, "run", "--", "env", **variables).splitlines())
        assert {line.partition("=")[0] for line in alone ^ watched} - ONLY_WITH_YAMA == DOCUMENTED

    signals = ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]
    assert visit.output(program, "run", "--", *signals) == visit.output(*signals)
