"""`fleet --since` and `--nccl-log`, and `explain` for the numbers in a job's log. The logs are model-written."""

import gzip
import json
import os
import re
import time
from pathlib import Path

import jsonschema
import pytest
from agents import Server, eventually
from harness import HOSTPROBE, ROOT, alarms, run, shaped

SCHEMA = json.loads((ROOT / "docs/fleet.schema.json").read_text())
NOW = int(time.time())
NIGHT = NOW - 6 * 3600


def stamp(seconds, form="%Y-%m-%dT%H:%M:%SZ"):
    return time.strftime(form, time.gmtime(seconds))


def period(first, last):
    return {"first": stamp(first), "last": stamp(last)}


def event(code, suspect, at, severity="fail", seconds=20):
    return {"code": code, "severity": severity, "suspects": [suspect], "headline": code, "message": code + ".",
            "episodes": [period(at, at + seconds)]}


def window(host, at, lossy_hop=None, last=None):
    """Host N is on leaf N, and probes the three others over three spines."""
    pairs, routers, flows = [], [], []
    for peer in sorted(set(range(4)) - {host}):
        lost = 0
        for spine in range(3):
            for back, (start, end) in enumerate([(host, peer), (peer, host)]):
                hops = [f"10.77.{start}.1", f"10.78.1{start}{spine}.2", f"10.78.1{end}{spine}.1"]
                routers += [hop for hop in hops if hop not in routers]
                for _ in range(4):
                    flows.append([len(pairs), back, 1, 80, 7 * (lossy_hop in hops), *map(routers.index, hops)])
                    lost += flows[-1][4]
        pairs.append({"from": "mlx5_0", "to": f"h{peer}:mlx5_0", "sent": 960, "lost": lost})
    return period(at, last or at + 5) | {"lost": sum(pair["lost"] for pair in pairs), "pairs": pairs,
                                         "routers": routers, "flows": flows}


def history(host, events=(), windows=(), watched=((NOW - 86400, NOW),)):
    return {"schema": 1, "host": f"h{host}", "time": stamp(NOW), "since": stamp(0), "until": stamp(2 ** 32 - 1),
            "events": events, "windows": windows, "watched": [period(*one) for one in watched],
            "ports": {f"10.77.{host}.2": "mlx5_0/1", f"10.76.{host}.2": "mlx5_1/1"}}


def fleet(histories, *options):
    done = run(HOSTPROBE, "fleet", "-", "--json", "-", *options, input="\n".join(map(json.dumps, histories)),
               env=os.environ | {"TZ": "UTC"})
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    jsonschema.Draft202012Validator(SCHEMA).validate(report)
    assert done.returncode == {"pass": 0, "warn": 0, "fail": 1, "unknown": 2}[report["verdict"]]
    return report


def suspects(report):
    return sorted(finding["suspects"] for finding in alarms(report))


def test_faults_of_different_times_are_located_apart_and_dated():
    later = NIGHT + 7200
    histories = [history(n, windows=[window(n, NIGHT, "10.78.101.1"), window(n, later, "10.78.122.2")])
                 for n in range(4)]
    # What h0 made of the first is the fabric's doing, and its flap is not.
    histories[0]["events"] = [event("wire.lossy", "wire:mlx5_0/1", NIGHT + 2),
                              event("wire.flapping", "wire:mlx5_1/1", NOW - 3600, "warn")]
    report = fleet(histories, "--since", "12h")
    assert suspects(report) == [["fabric:10.78.101.1"], ["fabric:10.78.122.2"], ["wire:h0:mlx5_1/1"]]
    assert {finding["suspects"][0]: finding["evidence"]["first"] for finding in alarms(report)} == \
        {"fabric:10.78.101.1": stamp(NIGHT), "fabric:10.78.122.2": stamp(later), "wire:h0:mlx5_1/1": stamp(NOW - 3600)}
    assert report["avoid"] == ""
    report = fleet(histories, "--since", "12h", "--until", stamp(NIGHT + 600))
    assert suspects(report) == [["fabric:10.78.101.1"]] and report["until"] == stamp(NIGHT + 600)
    assert fleet(histories, "--since", stamp(NOW - 1800))["verdict"] == "pass"


def test_what_a_host_had_waived_stays_waived(tmp_path):
    seen = event("pcie.link_degraded", "pcie:0000:19:00.0", NIGHT, "info")
    seen["waiver"] = {"reason": "A riser is on order", "until": "2099-01-01"}
    (tmp_path / "site.toml").write_text('[severity]\n"wire.errors" = "warn"\n')
    report = fleet([history(0, [seen]), history(1)], "--since", "12h", "--config", tmp_path / "site.toml")
    assert (report["verdict"], [one.get("waiver") for one in report["findings"]]) == ("pass", [seen["waiver"]])


@pytest.mark.parametrize("at", [NIGHT + 2, NIGHT + 7200], ids=["while probes were lost", "later"])
def test_the_fleets_waiver_does_not_cover_a_hosts_own_alarm(tmp_path, at):
    histories = [history(n, windows=[window(n, NIGHT, "10.78.101.1")]) for n in range(4)]
    histories[2]["events"] = [event("pcie.link_degraded", "pcie:0000:19:00.0", at)]
    site = tmp_path / "site.toml"
    site.write_text('[[waivers]]\ncode = "pcie.link_degraded"\nreason = "Known"\nuntil = 2099-01-01\n')
    report = fleet(histories, "--since", "12h", "--config", site)
    assert suspects(report) == [["fabric:10.78.101.1"], ["pcie:h2:0000:19:00.0"]]


def test_a_host_that_nobody_watched_is_unknown():
    report = fleet([history(0), history(1, watched=[]), history(2, watched=[(NOW - 600, NOW)]),
                    history(3, watched=[(NOW - 86400, NIGHT), (NIGHT + 20, NOW)]),
                    {"schema": 1, "changes": []}], "--since", "12h")
    assert [host["verdict"] for host in report["hosts"]] == ["pass", "unknown", "unknown", "pass"]
    assert re.search(r"h2: 1\d hours of that time.*a minute of that time on h3", str(report["not_checked"]))
    assert "keeps no findings" in report["absent"][0]["why"]


def test_saved_histories_are_judged_up_to_when_they_were_saved():
    saved = [history(n, watched=[(NOW - 86400, NIGHT)]) | {"time": stamp(NIGHT)} for n in range(2)]
    report = fleet(saved, "--since", "12h")
    assert (report["verdict"], report["until"]) == ("pass", stamp(NIGHT))
    assert fleet(saved, "--since", "12h", "--until", "1h")["verdict"] == "unknown"
    assert fleet(saved, "--since", "1h")["verdict"] == "unknown"


@pytest.mark.parametrize("flow", [[9, 0, 1, 5, 0], [0, 0, 1, 5, 0, 99], [0, 0, 1, 5, 6], [0]])
def test_a_damaged_history_is_listed_and_the_rest_are_judged(flow):
    report = fleet([history(0), history(1, windows=[window(1, NIGHT) | {"flows": [flow]}])], "--since", "12h")
    assert report["verdict"] == "unknown" and [one["host"] for one in report["absent"]] == ["h1"]


def nccl_log(folder, at=NIGHT + 40):
    log = folder / "job.log"
    log.write_text(f"step 7\n[{stamp(at, '%F %T')}] h0:41:52 [3] transport/net_ib.cc:2451 NCCL WARN NET/IB: Got "
                   "completion from peer 192.0.2.7<40312> with status=12 opcode=129 len=0 vendor err 129 (Recv) "
                   "localGid ::ffff:10.77.0.2 remoteGids::ffff:10.77.1.2 hca mlx5_0\n")
    return log


RETRIES = event("wire.retries_exhausted", "wire:mlx5_0/1", NIGHT + 40, "warn")


@pytest.mark.parametrize(("host", "seen", "at_fault"), [
    (1, event("wire.flapping", "wire:mlx5_0/1", NIGHT, "warn"), "cable"),
    (1, event("device.gone", "gpu:0000:19:00.0", NIGHT), "host"),
    (1, event("port.down", "wire:mlx5_1/1", NIGHT), "none"),
    (1, event("port.down", "wire:mlx5_0/1", NIGHT - 3600), "none"),
    (1, event("memory.slow", "memory:0", NIGHT), "none"),
    (2, event("port.down", "wire:mlx5_0/1", NIGHT), "none")])
def test_an_nccl_log_is_put_down_only_to_what_its_connection_met(tmp_path, host, seen, at_fault):
    histories = [history(n, [RETRIES] * (n == 0) + [seen] * (n == host)) for n in range(4)]
    report = fleet(histories, "--nccl-log", nccl_log(tmp_path))
    [answer] = [finding for finding in report["findings"] if finding["code"] == "fleet.nccl_errors"]
    assert answer["evidence"]["at_fault"] == at_fault and answer["headline"] == report["summary"]
    assert answer["evidence"]["ends"] == ["h0:mlx5_0/1", "h1:mlx5_0/1"]


def test_the_signs_of_one_fault_are_one_finding_and_faults_of_other_times_are_not(tmp_path):
    wire = "wire:mlx5_0/1"
    signs = [event("wire.dead", wire, NIGHT), event("port.down", wire, NIGHT + 2, seconds=60),
             event("wire.flapping", wire, NIGHT + 21, "warn")]
    others = [event("wire.errors", wire, NIGHT + 7200), event("wire.dead", "wire:mlx5_1/1", NIGHT)]
    histories = [history(0), history(1, signs + others)]
    report = fleet(histories, "--since", "12h")
    assert sorted((one["code"], *one["suspects"]) for one in alarms(report)) == [
        ("port.down", "wire:h1:mlx5_0/1"), ("wire.dead", "wire:h1:mlx5_1/1"), ("wire.errors", "wire:h1:mlx5_0/1")]
    [down] = [one for one in alarms(report) if one["code"] == "port.down"]
    assert (down["evidence"]["first"], down["evidence"]["last"]) == (stamp(NIGHT), stamp(NIGHT + 62))
    assert down["message"].count("It was seen") == 1 and "also had wire.dead, wire.flapping" in down["message"]
    report = fleet([history(0), history(1, signs)], "--nccl-log", nccl_log(tmp_path))
    assert [(one["code"], one["evidence"].get("cause")) for one in report["findings"]] == \
        [("port.down", None), ("fleet.nccl_errors", "port.down")]


def test_a_link_that_is_only_narrow_does_not_hide_the_errors_that_ended_a_job(tmp_path):
    link = "pcie:0000:19:00.0"
    seen = [event("pcie.link_degraded", link, NIGHT), event("pcie.error_storm", link, NIGHT)]
    report = fleet([history(0), history(1, seen)], "--nccl-log", nccl_log(tmp_path))
    assert len(alarms(report)) == 1 and report["summary"].startswith("A host was at fault")


def test_losses_within_a_host_do_not_bring_the_advice_to_probe_the_past():
    local = period(NIGHT, NIGHT + 5) | {"lost": 50, "routers": [], "flows": [],
                                        "pairs": [{"from": "mlx5_0", "to": "mlx5_1", "sent": 99, "lost": 50}]}
    gaps = fleet([history(0, windows=[local])], "--since", "12h")["not_checked"]
    assert ["agents run without --peers" in gap["why"] for gap in gaps if gap["what"] == "the fabric"] == [True]


def test_a_history_that_is_given_as_a_report_asks_for_a_period():
    done = run(HOSTPROBE, "fleet", "-", input=json.dumps(history(0)))
    assert done.returncode == 64 and "--since" in done.stderr


def test_an_nccl_log_is_put_down_to_the_fabric_or_left_open(tmp_path):
    log = tmp_path / "job.log.gz"
    log.write_bytes(gzip.compress(nccl_log(tmp_path).read_bytes().replace(b"\n", b"\r\n")))
    report = fleet([history(n, windows=[window(n, NIGHT, "10.78.101.1")]) for n in range(4)], "--nccl-log", log)
    assert report["summary"] == "The fabric was at fault: fabric:10.78.101.1"
    for watched in [(NIGHT + 90, NOW)], [(NIGHT - 600, NIGHT - 60)], [(NIGHT - 600, NIGHT - 60), (NIGHT + 35, NOW)]:
        report = fleet([history(0), history(1, watched=watched)], "--nccl-log", log)
        assert report["verdict"] == "unknown" and "not all of the job's hosts were monitored" in report["summary"]


def test_an_nccl_log_that_was_pasted_from_a_web_page_reads_the_same(tmp_path):
    log, pasted = nccl_log(tmp_path), tmp_path / "pasted.log"
    pasted.write_bytes(log.read_bytes().replace(b" ", "\u00a0".encode()))
    clean, other = (fleet([history(0), history(1)], "--nccl-log", file)["findings"] for file in (log, pasted))
    assert clean and other == clean


def test_what_an_nccl_log_lacks_is_asked_for(tmp_path):
    log = nccl_log(tmp_path)
    assert "at least 'http://h0'" in run(HOSTPROBE, "fleet", "--nccl-log", log).stderr
    for text, advice in (re.sub(r"\[20.*?\] ", "", log.read_text()), "--since"), ("step 7\n", "NCCL_DEBUG"):
        log.write_text(text)
        done = run(HOSTPROBE, "fleet", "--nccl-log", log, tmp_path)
        assert done.returncode == 64 and advice in done.stderr


def test_an_agent_is_asked_for_a_fault_that_has_cleared(tmp_path):
    server = Server(shaped(["S5(G5 N5)", "S5(G5 N5)"]), tmp_path)
    try:
        agent = server.agent("--host-name", "h0")
        agent.await_verdict("pass")
        eventually(lambda: (page := json.loads(agent.get("/v1/history")))["watched"]
                   and any(one["pairs"] for one in page["windows"]))
        done = run(HOSTPROBE, "fleet", f"http://{agent.address}", "--since", "1h")
        assert done.returncode == 2 and "minutes of that time" in done.stdout, done.stdout + done.stderr
        rate = "/sys/class/infiniband/mlx5_1/ports/1/rate"
        good = (server.root / rate[1:]).read_text()
        server.write(rate, "100 Gb/sec (1X NDR)\n")
        agent.await_verdict("fail")
        server.write(rate, good)
        eventually(lambda: not alarms(agent.report()))
        done = run(HOSTPROBE, "fleet", f"http://{agent.address}", "--since", "1h")
        assert done.returncode == 1 and "port.slow  wire:h0:mlx5_1/1" in done.stdout, done.stdout + done.stderr
        assert "has cleared" in " ".join(done.stdout.split())
    finally:
        server.close()


def test_the_probes_that_agents_lost_outlast_them(tmp_path):
    lossy = {"kind": "wire_loss", "at": "wire:mlx5_0/1", "share": 0.3}
    server = Server(shaped(["S5(G5 N5)", "S5(G5 N5)"], faults=[lossy]), tmp_path)

    def start(number, *options):
        return server.agent("--devices", f"mlx5_{2 * number},mlx5_{2 * number + 1}", "--host-name", f"h{number}",
                            "--state-dir", tmp_path / f"h{number}", *options)
    try:
        first = start(0)
        second = start(1, "--peers", first.address)
        eventually(lambda: sum(pair["lost"] for pair in second.report()["probes"] if pair["lost"] < pair["sent"]) > 15)
        urls = [f"http://{agent.address}" for agent in (first, second)]
        asked = run(HOSTPROBE, "fleet", "--since", "1h", "--json", "-", *urls)
        second.stop()
        first.stop()
    finally:
        server.close()
    kept = [json.loads(run(HOSTPROBE, "history", "--state-dir", tmp_path / name, "--host-name", name,
                           "--json", "-").stdout) for name in ("h0", "h1")]
    assert sum(one["lost"] for one in kept[1]["windows"]) > 15
    # The probes alone must name the wire.
    for report in json.loads(asked.stdout), fleet([one | {"events": []} for one in kept], "--since", "1h"):
        assert suspects(report) == [["wire:h0:mlx5_0/1"]]


@pytest.mark.parametrize(("query", "shown"), [
    ("status 12", "IBV_WC_RETRY_EXC_ERR"), ("status=IBV_WC_LOC_PROT_ERR(4)", "Verbs status 4:"),
    ("rnr_retry_exc_err", "Verbs status 13:"), ("Got completion with error 5, opcode 0", "IBV_WC_WR_FLUSH_ERR"),
    ("Xid79", "fallen off the bus"), ("NVRM: Xid (PCI:0000:91:00): 48, pid=7", "Xid 48:"), ("xid 31", "no finding"),
    ("13", "Verbs status 13:"), ("13", "Xid 13:"), ("xid", "119"), ("status", "IBV_WC_FATAL_ERR")])
def test_explain_knows_verbs_statuses_and_xids(query, shown):
    for words in [query], query.split():
        assert shown in run(HOSTPROBE, "explain", *words).stdout


@pytest.mark.parametrize("query", ["status 129", "xid 9999", "9999", "SXid 20034"])
def test_explain_refuses_a_number_that_it_does_not_know(query):
    done = run(HOSTPROBE, "explain", query)
    assert (done.returncode, done.stdout) == (64, "")


def test_the_statuses_are_numbered_as_in_libibverbs():
    enum = re.search(r"enum ibv_wc_status \{(.*?)\}", Path("/usr/include/infiniband/verbs.h").read_text(), re.DOTALL)
    listed = [line.split() for line in run(HOSTPROBE, "explain", "status").stdout.splitlines()]
    assert len(listed) == 24
    assert listed == [[str(n), name] for n, name in enumerate(re.findall(r"IBV_WC_\w+", enum[1]))][:24]
