"""`bandwidth`, on stand-in drivers whose copies take the time that their script says."""

import pytest
from harness import wait_for

from bench.stand_in import GIB, memory

SMALL = ["--size", "16MiB", "--rounds", "2"]


def means(report, mode):
    results = [result for result in report["results"] if result["mode"] == mode]
    return [round(result["mean_gb_per_second"], 2) for result in results if result["verified"]]


@pytest.mark.parametrize("generation", [470, 580])
def test_every_kind_of_copy(work, generation):
    machine = work.with_gpus(3, generation)
    machine.set(0, nvlink="a")
    machine.set(1, nvlink="a")
    report = work.json("bandwidth", *SMALL, "--pageable", "--bidirectional", "--all-at-once", "--peers")
    assert report["status"] == "ok"
    assert report["findings"] == []
    assert means(report, "pinned") == means(report, "both_ways") == [25, 26] * 3
    assert means(report, "all_at_once") == [25] * 3 + [26] * 3
    assert means(report, "pageable") == [12.5, 13] * 3
    assert means(report, "peer") == [250, 13, 250, 13, 13, 13]


def test_rounds_are_printed_with_their_units(work):
    work.with_gpus(1).set(0, memory=memory(1, 1))
    lines = work.call("bandwidth", "-v", "--size", "2%").stdout.decode().splitlines()
    assert len([line for line in lines if ", round " in line]) == 10
    assert lines[0] == "GPU 0 host to device, pinned, round 1: 20.5 MiB in 0.859 ms, 25.00 GB/s"


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        ({"width": 4, "upload": 6000, "download": 6000}, 1, "GPU 1 runs at x4 in an x16 slot."),
        ({"generation": 3, "upload": 12000, "download": 12000}, 1, "GPU 1 runs at PCIe 3 where 4 is possible."),
        ({"download": 9000}, 1, "GPU 1 reaches 29% of what its link carries."),
        ({"upload": 17000}, 1, "GPU 1 copies at 68% of the rate of the others of its kind."),
        ({"upload_fault": "flips"}, 2, "Data copied between the host and GPU 1 arrived changed."),
        ({"download_fault": "drops"}, 2, "Data copied between the host and GPU 1 arrived changed."),
        ({"upload": "error 719"}, 2, "GPU 1 could not be measured."),
        ({"upload": "crash"}, 2, "GPU 1 could not be measured."),
        ({"upload": "hang"}, 2, "GPU 1 could not be measured."),
    ],
)
def test_the_odd_gpu_is_named(work, fault, status, message):
    work.with_gpus(3).set(1, **fault)
    report = work.json("bandwidth", *SMALL)
    assert [finding["message"] for finding in report["findings"]] == [message]
    assert report["status"] == ["ok", "warning", "critical"][status]
    assert {result["gpu"] for result in report["results"]} >= {"0", "2"}


@pytest.mark.parametrize(
    ("size", "script", "words"),
    [
        ("96%", {}, "at most 95%"),
        ("90GiB", {}, "does not fit on GPU 0"),
        ("95%", {"memory": memory(1 << 20, 1 << 20)}, "does not fit in the host's memory"),
        ("1MiB", {"allocation": "error 2"}, "cannot take 1.0 MiB on GPU 0"),
    ],
)
def test_a_size_that_does_not_fit_is_refused(work, size, script, words):
    work.with_gpus(1).set(0, **script)
    done = work.call("bandwidth", "--size", size)
    assert done.returncode == 3, done.stderr
    assert done.stdout == b""
    assert words in done.stderr.decode()


def test_it_reserves_what_it_measures_and_looks_again_before_each(work):
    machine = work.with_gpus(2)
    machine.set(0, upload="hang")
    measuring = work.start("bandwidth", *SMALL)
    copier = wait_for(lambda: [process for process in work.processes() if process.cmdline()[-1:] == ["copy"]])[0]
    assert work.call("pick").stdout == b"false\n"
    machine.set(1, processes=[1, GIB])
    copier.kill()
    measuring.wait()
    assert "GPU 1 has come into use and was left alone" in work.read("out")


def test_busy_and_reserved_gpus_are_left_alone_unless_told(work):
    work.with_gpus(3).set(2, memory=memory(50), processes=[1, GIB])
    work.call("pick")
    assert {result["gpu"] for result in work.json("bandwidth", *SMALL)["results"]} == {"1"}
    assert len(means(work.json("bandwidth", *SMALL, "--include-busy"), "pinned")) == 6
