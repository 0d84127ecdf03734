"""`hostprobe history`: what checks, audits and the agent record, and what the record adds to their reports."""

import json
import subprocess
import time
import urllib.error

import pytest
from agents import Server, eventually
from harness import HOSTPROBE, SIMULATOR, alarms, check, devices, only_alarm, run, shaped, simulate, valid

HOUR = 3600
PORT = "/sys/class/infiniband/mlx5_1/ports/1"


def small(**fields):
    scenario = shaped(["S5(G5 N5)", "S5(G5 N5)"], boot_id="one")
    for number, rnic in enumerate(devices(scenario, "rnic")):
        rnic.update(link_layer="ethernet", name=f"mlx5_{number}")
    return scenario | fields


GPU, RNIC = (devices(small(), kind)[0]["bdf"] for kind in ("gpu", "rnic"))
NARROW = {"kind": "retrain", "at": f"pcie:{RNIC}", "gen": 5, "width": 8, "gbps": 210}


def history(state, *options):
    done = run(HOSTPROBE, "history", "--state-dir", state, "--json", "-", *options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def events(state, *options):
    return {event["code"]: event for event in history(state, *options)["events"]}


def audit(scenario, state):
    return valid(json.loads(simulate(scenario, HOSTPROBE, "audit", "--json", "-", "--state-dir", state).stdout))


def flapped(hours, count, ports=("mlx5_1",)):
    return small(uptime_seconds=1000 + hours * HOUR,
                 counters=[{"device": port, "name": "counters/link_downed", "start": count} for port in ports])


def test_checks_and_audits_count_one_fault_across_reboots(tmp_path):
    assert history(tmp_path)["events"] == []
    check(small(), "--state-dir", tmp_path)
    assert not (tmp_path / "history.json").exists()
    report = check(small(), "--state-dir", tmp_path, faults=[NARROW])
    audit(small(boot_id="two", faults=[NARROW]), tmp_path)
    [event] = history(tmp_path)["events"]
    assert (event["code"], event["severity"], event["suspects"]) == ("pcie.link_degraded", "fail", [f"pcie:{RNIC}"])
    assert (event["count"], event["times"], event["standing"]) == (2, 1, True)
    assert event["sources"] == ["audit", "check"] and report["time"] <= event["first"] <= event["last"]

    check(small(), "--state-dir", tmp_path)
    assert not events(tmp_path)["pcie.link_degraded"]["standing"]
    audit(small(faults=[NARROW]), tmp_path)
    assert events(tmp_path, "--since", "12h")["pcie.link_degraded"]["times"] == 2
    assert events(tmp_path, "--until", "1h") == {}
    text = run(HOSTPROBE, "history", "--state-dir", tmp_path).stdout
    assert f"\npcie:{RNIC}\nFAIL  pcie.link_degraded" in text and "Seen 3 times in 2 episodes" in text


def test_a_saved_host_leaves_no_trace(tmp_path):
    simulate(small(faults=[NARROW]), HOSTPROBE, "capture", tmp_path / "host.json")
    for command in "check", "audit":
        assert run(HOSTPROBE, command, "--from", tmp_path / "host.json", "--state-dir", tmp_path).returncode == 1
    assert history(tmp_path)["events"] == []


def test_writers_side_by_side_lose_nothing(tmp_path):
    (tmp_path / "host.json").write_text(json.dumps(small(faults=[NARROW])))
    command = [SIMULATOR, tmp_path / "host.json", "--", HOSTPROBE, "audit", "--state-dir", tmp_path]
    audits = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(4)]
    # One that waited too long for the lock says so.
    recorded = sum("locked" not in one.communicate()[0] for one in audits)
    assert 1 <= recorded <= events(tmp_path)["pcie.link_degraded"]["count"] <= 4


def test_a_history_that_cannot_be_read_is_never_shown_as_empty(tmp_path):
    file = tmp_path / "history.json"
    later = json.dumps({"format": "hostprobe-state-history", "version": 2, "content": {}})
    for text, cause in (later, "a later release"), ('{"format": "hostprobe-state-hi', "cut short"):
        file.write_text(text)
        done = run(HOSTPROBE, "history", "--state-dir", tmp_path)
        assert done.returncode == 64 and str(file) in done.stderr and cause in done.stderr
        report = audit(small(faults=[NARROW]), tmp_path)
        assert report["verdict"] == "fail" and cause in str(report["not_checked"])
        assert (file.read_text() == later) == (text == later)
    assert list(events(tmp_path)) == ["pcie.link_degraded"]


def save(state, topic, content):
    stored = {"format": f"hostprobe-state-{topic}", "version": 1, "content": content}
    (state / f"{topic}.json").write_text(json.dumps(stored))


def said(*words):
    done = run(HOSTPROBE, *words)
    assert done.returncode == 0, done.stderr
    return " ".join(done.stdout.split())


def test_a_damaged_history_withholds_no_drain_and_a_healthy_run_starts_it_afresh(tmp_path):
    save(tmp_path, "removals",
         [{"time": "2020-01-01T00:00:00Z", "scheduler": "slurm", "node": "n1", "reasons": ["x8"]}])
    (tmp_path / "history.json").write_text("")
    why = said("why", "--state-dir", tmp_path)
    assert why.startswith("n1 was drained") and "history.json cannot be used" in why
    assert "delete a damaged file" in run(HOSTPROBE, "history", "--state-dir", tmp_path).stderr
    assert ["history.json" in str(audit(small(), tmp_path)["not_checked"]) for _ in range(2)] == [True, False]
    assert len(history(tmp_path)["removals"]) == 1


@pytest.mark.parametrize("topic", ["neighbours", "parts", "rates", "devices", "counters"])
def test_a_healthy_run_starts_any_damaged_file_afresh(tmp_path, topic):
    (tmp_path / f"{topic}.json").write_text('{"format": "hostprobe-st')
    assert [f"{topic}.json" in str(audit(small(), tmp_path)["not_checked"]) for _ in range(2)] == [True, False]


def test_an_empty_list_does_not_pass_for_a_healthy_host(tmp_path):
    assert "typo does not exist" in said("history", "--state-dir", tmp_path / "typo")
    for standing in True, False:
        save(tmp_path, "history", {"events": [
            {"code": "port.down", "severity": "fail", "suspects": ["wire:mlx5_0/1"], "headline": "mlx5_0 is down",
             "message": "", "standing": standing, "sources": ["health"],
             "episodes": [{"first": "2020-01-01T00:00:00Z", "last": "2020-01-01T00:00:00Z"}]}]})
        text = said("history", "--state-dir", tmp_path, "--since", "12h")
        assert ("not seen to clear since: mlx5_0 is down" in text) == standing
    assert "Seen once by Slurm's health check, at 20" in said("history", "--state-dir", tmp_path)


@pytest.mark.parametrize("options", [["--since", "12"], ["--since", "02/01/2027"], ["--since", "1h", "--until", "2h"],
                                     ["--repaired", "wire:mlx5_9/1"]])
def test_a_wrong_option_is_named(tmp_path, options):
    done = run(HOSTPROBE, "history", "--state-dir", tmp_path, *options)
    assert done.returncode == 64 and options[0] in done.stderr


def test_a_port_that_flaps_twice_every_two_hours_fails_until_it_is_repaired(tmp_path):
    state = tmp_path / "state"
    verdicts = [audit(flapped(2 * turn, 2 * turn), state)["verdict"] for turn in range(8)]
    assert verdicts == ["pass"] + ["warn"] * 3 + ["fail"] * 4
    assert events(state)["wire.flapping"]["times"] == 7

    simulate(flapped(15, 14), HOSTPROBE, "capture", tmp_path / "host.json", "--state-dir", state)
    report = json.loads(run(HOSTPROBE, "check", "--from", tmp_path / "host.json", "--json", "-").stdout)
    finding = only_alarm(report, "fail", "part.recurring")
    assert finding["suspects"] == ["wire:mlx5_1/1"] and "7 times in 12 hours" in finding["message"]
    assert {item["component"]: item["state"] for item in report["proof"]}["wire:mlx5_1/1"] == "faulty"
    assert alarms(check(flapped(15, 14), "--state-dir", state, "--devices", "mlx5_0")) == []

    drain = {"time": report["time"], "scheduler": "slurm", "node": "gpu17", "reasons": ["hostprobe: mlx5_1/1 is down"]}
    save(state, "removals", [drain])
    why = " ".join(run(HOSTPROBE, "why", "--state-dir", state).stdout.split())
    assert "hostprobe history --repaired wire:mlx5_1/1" in why.partition("Return to service:")[2]

    assert audit(flapped(21, 14), state)["verdict"] == "warn"
    assert run(HOSTPROBE, "history", "--state-dir", state, "--repaired", "wire:mlx5_1/1").returncode == 0
    assert audit(flapped(21, 14), state)["verdict"] == "pass"


def test_a_switch_that_keeps_restarting_fails_no_port(tmp_path):
    every_port = [rnic["name"] for rnic in devices(small(), "rnic")]
    reports = [audit(flapped(2 * turn, turn, every_port), tmp_path) for turn in range(6)]
    assert {finding["code"] for report in reports for finding in alarms(report)} == {"wire.flapping"}


def test_a_rate_that_has_sunk_over_weeks_warns_and_is_listed(tmp_path):
    check(small(), "--state-dir", tmp_path)
    stored = json.loads((tmp_path / "rates.json").read_text())
    assert len(stored["content"]) == 8
    for series in stored["content"]:
        [[today, rate]] = series["samples"]
        fall = 0.004 * (series["endpoint"] == f"gpu:{GPU}")
        series["samples"] = [[today - age, rate * (1 + fall * age)] for age in range(42, 0, -1)]
    (tmp_path / "rates.json").write_text(json.dumps(stored))
    finding = only_alarm(check(small(), "--state-dir", tmp_path), "warn", "rate.sinking")
    assert finding["suspects"] == [f"gpu:{GPU}", f"pcie:{GPU}"]
    assert [(rate["endpoint"], rate["days"]) for rate in history(tmp_path)["sinking"]] == [(f"gpu:{GPU}", 42)]
    run(HOSTPROBE, "history", "--state-dir", tmp_path, "--repaired", f"pcie:{GPU}")
    assert alarms(check(small(), "--state-dir", tmp_path)) == []


@pytest.fixture
def host(tmp_path):
    server = Server(small(), tmp_path)
    yield server
    server.close()


def codes(agent):
    return {finding["code"] for finding in alarms(agent.report())}


def test_what_the_agent_saw_beside_a_job_outlasts_its_clearing_and_a_restart(host, tmp_path):
    state = tmp_path / "state"
    options = {"sections": "[counters]\nhold_seconds = 1\n[expect]\nmisspelt = 1\n"}
    agent = host.agent("--state-dir", state, **options)
    agent.await_verdict("warn")
    eventually(lambda: history(state)["watched"])
    host.write("/sys/fs/cgroup/system.slice/slurmstepd.scope/job_7/step_0/user/task_0/cgroup.procs", "77\n")
    rate = (host.root / PORT[1:] / "rate").read_text()
    host.write(f"{PORT}/rate", "100 Gb/sec (1X NDR)\n")
    eventually(lambda: "port.slow" in codes(agent))
    # The report joins this to the port's failure.
    host.write(f"{PORT}/counters/link_downed", "1\n")
    eventually(lambda: "wire.flapping" in events(state))
    host.write(f"{PORT}/rate", rate)
    eventually(lambda: codes(agent) == {"config.unusable"})
    agent.process.kill()
    agent.process.wait()

    agent = host.agent("--state-dir", state, **options)
    eventually(lambda: events(state)["config.unusable"]["count"] == 2)
    eventually(lambda: len(history(state)["watched"]) >= 2)
    for page in history(state), json.loads(agent.get("/v1/history?since=1%20hour")):
        assert {(event["code"], event["times"], event["standing"]) for event in page["events"]} == \
            {("config.unusable", 1, True), ("port.slow", 1, False), ("wire.flapping", 1, False)}
        assert len(page["watched"]) >= 2  # more, if a busy machine has held an agent up
    with pytest.raises(urllib.error.HTTPError, match="400"):
        agent.get("/v1/history?since=soon")


def test_a_link_that_retrained_for_a_while_is_still_listed_after_a_restart(tmp_path):
    state = tmp_path / "state"
    server = Server(small(faults=[NARROW | {"start_ms": 0, "end_ms": 8000}]), tmp_path)
    try:
        agent = server.agent("--state-dir", state)
        agent.await_verdict("fail")
        eventually(lambda: agent.report()["verdict"] != "fail")
        agent.stop()
        server.agent("--state-dir", state).await_verdict("pass")
    finally:
        server.close()
    event = events(state)["pcie.link_degraded"]
    assert (event["suspects"], event["sources"], event["standing"]) == ([f"pcie:{RNIC}"], ["serve"], False)
    assert event["first"] < event["last"]


def test_the_agent_fails_a_part_that_keeps_failing_until_a_person_clears_it(tmp_path):
    state = tmp_path / "state"
    for turn in range(5):
        audit(flapped(2 * turn, turn), state)
    server = Server(flapped(9, 4), tmp_path)
    try:
        agent = server.agent("--state-dir", state)
        assert only_alarm(agent.await_verdict("fail"), "fail", "part.recurring")["suspects"] == ["wire:mlx5_1/1"]
        assert server.hostprobe("resume", "--clear", "--state-dir", state).returncode == 0
        agent.await_verdict("pass")
    finally:
        server.close()


def test_a_quiet_agent_does_not_write_the_history(host, tmp_path):
    agent = host.agent("--state-dir", tmp_path / "state", mesh_seconds=0.1)
    eventually(lambda: agent.verdicts()[-1:] == ["pass"])
    written = (tmp_path / "state/history.json").stat().st_mtime_ns
    agent.await_metric("meshes_total", agent.series()["meshes_total"] + 2)
    time.sleep(0.2)
    assert (tmp_path / "state/history.json").stat().st_mtime_ns == written
