#!/usr/bin/python3
"""Times each command through each of its outputs, from a small input to one beyond any real server's.

The part `server` has the commands that test one host. The part `records` has those that read what a host or a fleet
has recorded, or its configuration, on a usual input and on ten times that. The part `cables` has `bandwidth`, where
processes with one RNIC each act as hosts. All inputs are simulated or made up.
"""

import importlib
import json
import re
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from random import Random
from statistics import median

from common import ROOT, Json, Simulator, options
from fleet import checks
from history import DAY, fill, period, save

from machine import healthy

OUTPUTS: list[list[str]] = [[], ["--json", "-"], ["--html", "-"]]
# A PCI domain has room for no more than the last.
SERVERS = {"1 GPU, 1 RNIC": (1, 1, "G5 N5"), "8 and 8": (2, 4, "G5 N5"), "16 and 32": (2, 8, "G5 N5 N5"),
           "32 and 64": (2, 16, "G5 N5 N5")}
Words = list[str | Path]
EVENTS, HOSTS, DROP_INS, LOG_LINES = 25, 100, 25, 40_000  # of the usual input
CABLED_HOSTS = 4
LOSSY_MINUTES, PEERS, SPINES = 12, 4, 4


def timed(words: Words) -> float:
    start = time.perf_counter()
    if subprocess.run(words, stdout=subprocess.DEVNULL, check=False).returncode > 2:
        raise SystemExit(f"{words} was refused")
    return time.perf_counter() - start


def simulated(simulator: Simulator, scenario: Json, words: Words) -> float:
    seconds, output = simulator.run(scenario, simulator.binaries / "hostprobe", *words)
    if not output:
        raise SystemExit(f"{words} printed nothing")
    return seconds


def cell(run: Callable[[Words], float], words: Words, runs: int, outputs: int = 3) -> str:
    return " / ".join(f"{median(run([*words, *output]) for _ in range(runs)):.2f}" for output in OUTPUTS[:outputs])


def on_server(simulator: Simulator, scenario: Json, folder: Path, runs: int) -> dict[str, str]:
    program = simulator.binaries / "hostprobe"
    live = partial(simulated, simulator, scenario)
    commands = "topology", "audit", "check", "check --brief", "check --deep", "r2r --duration 0.5"
    cells = {command: cell(live, [*command.split()], runs) for command in commands}
    cells |= {command: cell(live, [command, folder / command], runs, 1) for command in ("baseline", "capture")}
    cells["check --from"] = cell(timed, [program, "check", "--from", folder / "capture"], runs)
    return cells


def on_files(simulator: Simulator, scenario: Json, folder: Path, runs: int) -> None:
    program, file = simulator.binaries / "hostprobe", folder / "input"
    dump = simulator.run(scenario, "lspci", "-D", "-xxxx")[1]
    for times in 1, 10:
        file.write_text("".join(re.sub("(?m)^0000:(?=..:)", f"{domain:04x}:", dump) for domain in range(times)))
        for command in "topology", "audit":
            print(f"| `{command} --from` a dump of {16 * times} GPUs and {32 * times} RNICs | "
                  f"{cell(timed, [program, command, '--from', file], runs)} |", flush=True)
    sys.path.insert(0, str(ROOT / "tests/e2e"))
    mirrors = importlib.import_module("mirrored_copies")
    for probes in 100, 10_000, 100_000:
        file.write_bytes(mirrors.pcap(mirrors.copies(count=probes)))
        print(f"| `track --from` {probes:,} probes' copies, {file.stat().st_size / 1e6:.1f} MB | "
              f"{cell(timed, [program, 'track', '--from', file], runs, 2)} |", flush=True)
    print(f"| `explain` | {cell(timed, [program, 'explain'], runs, 1)} |")


def shaped(name: str, sockets: int, switches: int, devices: str) -> Json:
    return healthy(name, {"sockets": sockets, "port_gbps": 400, "numa": [f"S5({devices}) " * switches]}, Random(7))


def time_server(simulator: Simulator, folder: Path, runs: int) -> None:
    scenarios = {name: shaped(name, *shape) for name, shape in SERVERS.items()}
    columns = [on_server(simulator, scenario, folder, runs) for scenario in scenarios.values()]
    print(f"| Seconds: text / JSON / HTML | {' | '.join(SERVERS)} |")
    for command in columns[0]:
        print(f"| `{command}` | {' | '.join(column[command] for column in columns)} |", flush=True)
    on_files(simulator, scenarios["16 and 32"], folder, runs)


def write_state(simulator: Simulator, state: Path, findings: list[Json], times: int) -> None:
    """Ten times the usual is about as much as the history keeps."""
    simulator.run(simulator.named("hgx-h100"), simulator.binaries / "hostprobe", "check", "--state-dir", state)
    fill(state, EVENTS * times, 4 * EVENTS * times, 4 * EVENTS * times)
    save(state / "removals.json", [
        {"time": period(time.time() - age * DAY, 0)["first"], "scheduler": "slurm", "node": "gpu00000",
         "reasons": [findings[0]["headline"]], "findings": findings * 3 * times}
        for age in range(min(2 * times, 16), 0, -1)])


def write_configuration(file: Path, times: int) -> None:
    file.write_text("[expect]\ngpus = 8\n")
    file.with_suffix(".d").mkdir()
    for number in range(DROP_INS * times):
        hosts = f'hosts = "gpu[{100 * number:05}-{100 * number + 99:05}]"'
        (file.with_suffix(".d") / f"{number:03}.toml").write_text(
            f'[[overrides]]\n{hosts}\nexpect.port_gbps = 400\n'
            f'[[waivers]]\n{hosts}\ncode = "iommu.translating"\nreason = "Planned"\nuntil = 2099-01-01\n')


def write_reports(file: Path, sound: Json, faulty: list[Json], hosts: int) -> None:
    """One host in ten is faulty."""
    random = Random(7)
    with file.open("w") as output:
        for number, report in enumerate(checks(sound, hosts, random)):
            own = random.choice(faulty) | {"host": report["host"]} if number % 10 == 0 else report
            print(json.dumps(own), file=output)


def address(host: int) -> str:
    return f"10.1.{host // 250}.{host % 250 + 2}"


def loss_window(host: int, hosts: int, at: float, lossy_leaf: int) -> Json:
    """Ten hosts share a leaf. The link from the first spine down to one leaf drops a tenth."""
    pairs: list[Json] = []
    routers: dict[str, int] = {}
    flows = []
    for turn in range(PEERS):
        peer = (host + 11 * (turn + 1)) % hosts
        lost = 0
        for spine in range(SPINES):
            for back, (start, end) in enumerate([(host // 10, peer // 10), (peer // 10, host // 10)]):
                hops = f"10.2.{start}.1", f"10.3.{start}.{spine + 1}", f"10.4.{end}.{spine + 1}"
                dropped = 8 * (end == lossy_leaf and spine == 0)
                flows.append([turn, back, 1, 80, dropped, *(routers.setdefault(hop, len(routers)) for hop in hops)])
                lost += dropped
        pairs.append({"from": "mlx5_0", "to": f"gpu{peer:05}:mlx5_0", "sent": 320, "lost": lost})
    return period(at, at + 5) | {"lost": sum(pair["lost"] for pair in pairs), "pairs": pairs, "routers": [*routers],
                                 "flows": flows}


def write_histories(file: Path, hosts: int, now: float) -> None:
    """A night in which links of the fabric lost probes in turn, and each port of each host flapped once."""
    random = Random(7)
    times = period(now - DAY, now)
    with file.open("w") as output:
        for host in range(hosts):
            windows = [loss_window(host, hosts, now - 1800 * (turn + 1), turn % 10) for turn in range(LOSSY_MINUTES)]
            quiet = loss_window(host, hosts, now - DAY, -1) | times
            events = [{"code": "wire.flapping", "severity": "warn", "suspects": [f"wire:mlx5_{port}/1"],
                       "headline": f"mlx5_{port}/1: link went down 2 times", "message": "The link went down.",
                       "episodes": [period(at, at + 20)]}
                      for port in range(8) for at in [now - random.uniform(60, DAY / 2)]]
            print(json.dumps({
                "schema": 1, "host": f"gpu{host:05}", "time": times["last"], "since": times["first"],
                "until": times["last"], "events": events, "watched": [times], "ports": {address(host): "mlx5_0/1"},
                "windows": [window for window in windows if window["lost"]] + [quiet]}), file=output)


def write_job_log(file: Path, hosts: int, lines: int, at: float) -> None:
    """Every rank ends with an error, in the form of NCCL 2.26."""
    stamp = time.strftime("[%Y-%m-%d %H:%M:%S]", time.localtime(at))
    with file.open("w") as output:
        output.writelines(f"{stamp} gpu{line % hosts:05}:41:52 [3] NCCL INFO AllReduce: opCount {line:x} count 4096\n"
                          for line in range(lines))
        output.writelines(
            f"{stamp} gpu{host:05}:41:52 [{rank}] transport/net_ib.cc:2451 NCCL WARN NET/IB: Got completion from peer "
            f"192.0.2.7<40312> with status=12 opcode=129 len=0 vendor err 129 (Recv) localGid ::ffff:{address(host)} "
            f"remoteGids::ffff:{address((host + rank + 1) % hosts)} hca mlx5_0\n"
            for host in range(hosts) for rank in range(8))


def on_records(simulator: Simulator, folder: Path, times: int, runs: int) -> dict[str, str]:
    program, now, hosts = simulator.binaries / "hostprobe", time.time(), HOSTS * times
    state, configuration, reports, histories, log = (
        folder / name for name in ("state", "site.toml", "reports", "histories", "job.log"))
    sound, *faulty = (simulator.check(simulator.named(f"hgx-h100{fault}"))[1] for fault in ("", "-x8", "-port-down"))
    folder.mkdir()
    write_state(simulator, state, faulty[0]["findings"], times)
    write_configuration(configuration, times)
    write_reports(reports, sound, faulty, hosts)
    write_histories(histories, hosts, now)
    write_job_log(log, hosts, LOG_LINES * times, now - 1800)
    server = shaped("selftest", 1, 3 * times, "G5 N5 N5")

    def of_fleet(*words: str | Path) -> str:
        return cell(timed, [program, "fleet", *words], runs) + " / " + \
            cell(timed, [program, "fleet", *words, "--csv", "-"], runs, 1)

    return {
        f"`history`, {EVENTS} events": cell(timed, [program, "history", "--state-dir", state], runs, 2),
        "`why`, of that history": cell(timed, [program, "why", "--state-dir", state], runs, 2),
        f"`validate`, {DROP_INS} drop-in files": cell(timed, [program, "validate", configuration], runs, 1),
        "`selftest`, 3 GPUs and 6 RNICs": cell(partial(simulated, simulator, server), ["selftest"], runs, 2),
        f"`fleet`, {HOSTS} hosts": of_fleet(reports),
        f"`fleet --since`, {HOSTS} hosts": of_fleet(histories, "--since", "12h"),
        f"`fleet --nccl-log`, {HOSTS} hosts and {LOG_LINES:,} lines": of_fleet(histories, "--nccl-log", log)}


def time_records(simulator: Simulator, folder: Path, runs: int) -> None:
    usual, large = (on_records(simulator, folder / f"records-{times}", times, runs) for times in (1, 10))
    print("| Seconds: text / JSON / HTML / CSV | That input | Ten times that |")
    for command, seconds in usual.items():
        print(f"| {command} | {seconds} | {large[command]} |")


def loaded_cables(simulator: Simulator, folder: Path, hosts: int) -> float:
    """The time until the last host has its report. `fleet` must then pass them all."""
    program = simulator.binaries / "hostprobe"
    reports = Path(tempfile.mkdtemp(dir=folder))
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(hosts)]
        peers = [f"127.0.0.1:{one.getsockname()[1]}" for one in sockets]
    lines = [shlex.join([str(program), "bandwidth", "--devices", f"mlx5_{host}", "--host-name", f"h{host}", "--listen",
                         own, "--peers", ",".join(peers), "--json", f"{reports}/{host}.json"])
             for host, own in enumerate(peers)]
    seconds, _ = simulator.run(shaped("cables", 2, hosts // 2, "G5 N5"), "sh", "-c", " & ".join([*lines, "wait"]))
    joined = json.loads(subprocess.run([program, "fleet", reports, "--json", "-"], stdout=subprocess.PIPE,
                                       check=False).stdout)
    if joined["verdict"] != "pass":
        raise SystemExit(f"bandwidth on {hosts} healthy hosts: {joined['verdict']}: {joined['summary']}")
    return seconds


def time_cables(simulator: Simulator, folder: Path, runs: int) -> None:
    for hosts in CABLED_HOSTS, 10 * CABLED_HOSTS:
        seconds = median(loaded_cables(simulator, folder, hosts) for _ in range(runs))
        print(f"| `bandwidth` on {hosts} hosts | {seconds:.2f} |", flush=True)


def main() -> None:
    parts = {"server": time_server, "records": time_records, "cables": time_cables}
    parser = options(__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=parts, help="run this part alone")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in [args.only] if args.only else parts:
            parts[name](Simulator(args.bin), Path(folder), args.runs)


if __name__ == "__main__":
    main()
