#!/usr/bin/python3
"""Times `hostprobe fleet` beside a bare parse of the same reports, by simdjson, nlohmann and Python.

The reports are those of a simulated server with 8 RNICs, copied with noise. The traced ones have made-up flows over
three tiers, with one lossy link. With --earlier, another build's `fleet` reads the same reports in the same run.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

from common import ROOT, Json, Simulator, options

from machine import healthy

PEERS, TUPLES, LEAF_HOSTS, POD_LEAVES, SPINES, CORES = 4, 4, 32, 8, 4, 2
LOSSY = "10.2.0.1"
PYTHON = """import json, pathlib, sys
path = pathlib.Path(sys.argv[1])
for text in (file.read_bytes() for file in path.iterdir()) if path.is_dir() else path.open("rb"):
    json.loads(text)"""


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def cost(*words: str | Path) -> Cost:
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(words, stdout=subprocess.DEVNULL).pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise SystemExit(f"{words[0]} failed")
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024)


def checks(model: Json, count: int, random: Random) -> Iterator[Json]:
    for host in range(count):
        paths = [path | {key: round(path[key] * random.uniform(0.99, 1.01), 3) for key in ("read_gbps", "write_gbps")}
                 for path in model["paths"]]
        yield model | {"host": f"gpu{host:05}", "paths": paths}


def hops(source: int, target: int, rail: int, random: Random) -> list[str]:
    """Each rail has leaves of its own, and a pod's rails share its spines. A hop is the address of a link's far end."""
    def address(tier: int, number: int) -> str:
        return f"10.{tier}.{number // 256}.{number % 256}"

    leaves = [host // LEAF_HOSTS * 8 + rail for host in (source, target)]
    pods = [leaf // (8 * POD_LEAVES) for leaf in leaves]
    spine, core = random.randrange(SPINES), random.randrange(CORES)
    above = [address(3 + end, (pod * SPINES + spine) * CORES + core) for end, pod in enumerate(pods)]
    up, down = address(2, leaves[0] * SPINES + spine), address(5, leaves[1] * SPINES + spine)
    way = [up, *above * (pods[0] != pods[1]), down]
    return [address(1, leaves[0]), *way * (leaves[0] != leaves[1])]


def traces(model: Json, count: int, random: Random) -> Iterator[Json]:
    for host in range(count):
        probes = list(model["probes"])
        flows: list[Json] = []
        for peer in (other + (other >= host) for other in random.sample(range(count - 1), PEERS)):
            for rail in range(8):
                pair, first = {"from": f"mlx5_{rail}", "to": f"gpu{peer:05}:mlx5_{rail}"}, len(flows)
                for port in range(TUPLES):
                    for direction, ends in ("out", (host, peer)), ("back", (peer, host)):
                        way = hops(*ends, rail, random)
                        flows.append(pair | {"direction": direction, "source_port": 49152 + port, "hops": way,
                                             "complete": True, "sent": 200, "lost": 10 * (LOSSY in way),
                                             "rtt_us": round(random.uniform(9, 11), 3)})
                probes.append(probes[0] | pair | {"sent": 200 * TUPLES, "lost": sum(f["lost"] for f in flows[first:])})
        yield model | {"host": f"gpu{host:05}", "probes": probes, "flows": flows}


def store(reports: Iterator[Json], folder: Path) -> dict[str, Path]:
    """As JSON lines, and as files with a value on each indented line, which is about how hostprobe writes them."""
    (folder / "files").mkdir()
    with (folder / "lines").open("w") as lines:
        for report in reports:
            line = json.dumps(report, separators=(",", ":"))
            lines.write(line + "\n")
            (folder / f"files/{report['host']}.json").write_text(json.dumps(report, separators=(",\n      ", ": ")))
    return {"files": folder / "files", "lines": folder / "lines"}


def measure(binaries: Path, earlier: Path | None, title: str, source: Path, count: int, runs: int,
            suspects: list[str]) -> None:
    output = source.with_name("fleet.json")
    parse = binaries / "../benchmarks/parse_reports"
    commands: list[list[str | Path]] = [[binaries / "hostprobe", "fleet", source, "--json", output],
                                        [parse, "simdjson", source]]
    if earlier:
        commands.append([earlier / "hostprobe", "fleet", source, "--json", source.with_name("earlier.json")])
    turns = [[cost(*command) for command in commands] for _ in range(runs)]
    own, simdjson, *others = (min(costs) for costs in zip(*turns))
    peers = simdjson, cost(parse, "nlohmann", source), cost(sys.executable, "-c", PYTHON, source), *others
    result = json.loads(output.read_text())
    found = [name for finding in result["findings"] if finding["severity"] != "info" for name in finding["suspects"]]
    if len(result["hosts"]) != count or result["absent"] or found != suspects:
        raise SystemExit(f"{title}: a wrong result: {result['summary']}; {found[:9]}")
    size = sum(file.stat().st_size for file in (source.iterdir() if source.is_dir() else [source]))
    print(f"| {title} | {count:,} | {size / 1e6:,.0f} MB | {own.cpu:.2f} s | {own.wall:.2f} s | "
          f"{own.megabytes:.0f} MB |", *(f"{own.cpu / peer.cpu:.2f} |" for peer in peers), flush=True)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--hosts", type=int, nargs="+", default=[1000, 10000])
    parser.add_argument("--runs", type=int, default=7, help="the quickest counts")
    parser.add_argument("--earlier", type=Path, help="folder of another build's programs")
    given = parser.parse_args()
    shape = json.loads((ROOT / "tests/accuracy/machines.json").read_text())["hgx-h100"]
    scenario = healthy("hgx-h100", shape, Random(1))
    peers = ["simdjson's", "nlohmann's", "Python's"] + ["the earlier build's"] * bool(given.earlier)
    print("| Reports | Hosts | JSON | CPU | Wall | Memory |", *(f"CPU over {peer} |" for peer in peers))
    print("|---" * (6 + len(peers)) + "|")
    kinds: list[tuple[str, Callable[[Json, int, Random], Iterator[Json]], list[str]]] = [
        ("check", checks, []), ("r2r", traces, [f"fabric:{LOSSY}"])]
    for command, make, suspects in kinds:
        model = json.loads(Simulator(given.bin).run(scenario, given.bin / "hostprobe", command, "--json", "-")[1])
        for count in given.hosts:
            with tempfile.TemporaryDirectory() as folder:
                for form, source in store(make(model, count, Random(1)), Path(folder)).items():
                    measure(given.bin, given.earlier, f"`{command}`, {form}", source, count, given.runs, suspects)


if __name__ == "__main__":
    main()
