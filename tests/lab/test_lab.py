"""hostprobe on real verbs: Soft-RoCE in an emulated server. The guest boots once, and runs guest.sh."""

import json
from collections import Counter
from statistics import median

import pytest
from harness import BIN, ROOT, blocking, only_alarm, run, valid


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    (folder / "bin").write_text(str(BIN))
    done = run(ROOT / "tests/lab/vm", "tests/lab/guest.sh", folder, cwd=ROOT, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return folder


@pytest.fixture
def report(results):
    return lambda name: valid(json.loads((results / f"{name}.json").read_text()))


@pytest.mark.parametrize("name", [*(f"healthy_{n}" for n in range(1, 11)), "together_1", "together_2", "unprivileged"])
def test_the_healthy_guest_passes_with_all_eight_paths_measured(report, name):
    paths = report(name)["paths"]
    assert report(name)["verdict"] == "pass"
    every_path = {(f"rxe{rnic}", f"memory:{node}") for rnic in range(4) for node in range(2)}
    assert {(p["rnic"], p["endpoint"]) for p in paths} == every_path
    assert all(p["read_gbps"] > 0 and p["write_gbps"] > 0 and p["latency_us"] > 0 for p in paths)


def test_rates_are_within_a_factor_of_two_of_perftest(report, results):
    peer = median(map(float, (results / "perftest").read_text().split()))
    own = median(p[key] for n in range(1, 11) for p in report(f"healthy_{n}")["paths"]
                 for key in ("read_gbps", "write_gbps"))
    assert peer / 2 < own < peer * 2


@pytest.mark.parametrize(("name", "why"), [("no_rnic", "no RNIC was found"), ("no_permission", "no permission"),
                                           ("gpu_without_driver", "no usable GPU driver")])
def test_what_cannot_be_tested_is_unknown_with_its_own_message(report, name, why):
    assert report(name)["verdict"] == "unknown" and why in blocking(report(name))


def test_a_low_memlock_limit_has_its_own_finding(report):
    only_alarm(report("memlock"), "fail", "host.memlock_too_low")


def test_a_port_that_is_down_fails_and_the_others_are_still_tested(report):
    assert only_alarm(report("port_down"), "fail", "port.down")["suspects"] == ["wire:rxe1/1"]
    assert len(report("port_down")["paths"]) == 6


def test_gpu_memory_carries_verified_rdma_and_is_all_given_back(report, results):
    paths = [p for p in report("gpu")["paths"] if p["endpoint"].startswith("gpu:")]
    assert (report("gpu")["verdict"], list(report("gpu")["gpu_registration"].values())) == ("pass", ["peer-memory"])
    assert [p["rnic"] for p in paths if p["job"]] == ["rxe2"]
    assert len(paths) == 3 and all(p["read_gbps"] > 0 and p["write_gbps"] > 0 for p in paths)
    calls = [line.split() for line in (results / "cuda_calls").read_text().splitlines()]
    taken, given = (Counter(thing for verb, thing in calls if verb == wanted) for wanted in ("take", "give"))
    assert taken == given and taken["memory"] == 1
    assert (results / "processes_left").read_text().strip() == "0"
