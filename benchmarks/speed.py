#!/usr/bin/python3
"""Times a check beside perftest on simulated servers. Every figure is simulated."""

import re
import shlex
import sys
import tempfile
from pathlib import Path
from random import Random
from statistics import median

from common import ROOT, Json, Simulator, options

from machine import healthy
from model import Host, Transfer

MOST_SHARE_OF_PERFTEST = 0.2
MOST_SECONDS_BEYOND_DRIVER = 0.15
MOST_SHARE_WHEN_REUSED = 1 / 3
RNIC_COSTS = {"open_device_ms": 20, "qp_ms": 2, "reg_mr_ms": 3}  # assumed
COSTS = {"With the costs measured on one H100": {"cuda_init_ms": 95, "gpu_context_ms": 50},
         "With a slow GPU driver's assumed costs": {"cuda_init_ms": 400, "gpu_context_ms": 300}}
ROUTES = {"by dma-buf": {}, "by dma-buf with a context for each GPU": {"own_context": True},
          "by peer memory": {"dmabuf": False}}


def worst_error(scenario: Json, report: Json) -> float:
    model = Host(scenario, [])
    address = {rnic["name"]: rnic["bdf"] for rnic in report["rnics"]}
    errors = []
    for path in report["paths"]:
        kind, _, place = path["endpoint"].partition(":")
        end = int(place) if kind == "memory" else place
        rate = model.rate(Transfer(end, address[path["rnic"]], end))
        errors += [abs(path[key] / rate - 1) for key in ("read_gbps", "write_gbps")]
    return float(max(errors))


def perftest_seconds(simulator: Simulator, scenario: Json, pairs: int) -> float | None:
    """Debian's perftest has no CUDA, so another program makes the context that each path's client would."""
    gpus = [device["bdf"] for device in scenario["devices"] if device["type"] == "gpu"][:pairs]
    start = shlex.quote(str(simulator.binaries / "../benchmarks/gpu_benchmark"))
    contexts = "".join(f"{start} {gpu} --context-only & " for gpu in gpus if "costs" in scenario)
    paths = [f"mlx5_{index}:{index // 4}" for index in range(pairs)]
    seconds, rates = simulator.run(scenario, "sh", "-c", f'{contexts}wait; exec "$0" "$@"',
                                   ROOT / "benchmarks/perftest_pairs.sh", *paths)
    # perftest gives up when a busy CPU spoils its clock calibration.
    return seconds if len(rates.split()) == pairs else None


def compare(simulator: Simulator, title: str, scenario: Json, pairs: int, runs: int) -> bool:
    own, peer, errors = [], [], []
    for seed in range(runs):
        seconds, report = simulator.check(scenario | {"seed": seed})
        if report["verdict"] != "pass":
            raise SystemExit(f"{title}: {report['summary']}")
        own.append(seconds)
        errors.append(worst_error(scenario, report))
        if taken := perftest_seconds(simulator, scenario, pairs):
            peer.append(taken)
    against = f"{median(peer):.2f} s; ratio {median(own) / median(peer):.3f}" if peer else "did not finish"
    print(f"{title}: check {median(own):.3f} s (slowest {max(own):.3f}), within {max(errors):.1%} of the model; "
          f"perftest on {pairs} path(s) {against}", flush=True)
    if "costs" not in scenario:
        print("  Driver calls:", ", ".join(f"{name} {count}" for name, count in report["driver_calls"].items()))
        return bool(peer) and median(own) <= MOST_SHARE_OF_PERFTEST * median(peer)
    contexts = report["driver_calls"]["creating a GPU context"]
    beyond = median(own) - (scenario["costs"]["cuda_init_ms"] + contexts * scenario["costs"]["gpu_context_ms"]) / 1000
    print(f"  {beyond:.3f} s beyond cuInit and {contexts} context(s)", flush=True)
    return bool(beyond <= MOST_SECONDS_BEYOND_DRIVER)


def reuses_quickly(simulator: Simulator, title: str, scenario: Json, runs: int) -> bool:
    """Both hooks run in one simulated server, so its own start is in neither time. They find no Slurm to call."""
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.toml")
        config.write_text(f'[slurm]\nbin_dir = "{folder}"\n')
        script = """TIMEFORMAT=%R; export SLURM_JOB_GPUS=0,1,2,3,4,5,6,7
            for hook in epilog prolog; do time "$0" slurm $hook --config "$1"; done 2>&1"""
        outputs = [simulator.run(scenario, "bash", "-c", script, simulator.binaries / "hostprobe", config)[1]
                   for _ in range(runs)]
    if not all("reused" in output for output in outputs):
        raise SystemExit(f"{title}: the prolog did not reuse the epilog's traffic: {outputs}")
    times = [[float(time) for time in re.findall(r"(?m)^[\d.]+$", output)] for output in outputs]
    epilog, prolog = (median(column) for column in zip(*times))
    print(f"{title}: epilog {epilog:.3f} s, the prolog after it {prolog:.3f} s; ratio {prolog / epilog:.2f}",
          flush=True)
    return bool(prolog <= MOST_SHARE_WHEN_REUSED * epilog)


def scaling(simulator: Simulator, runs: int) -> None:
    for switches, devices in ((2, "G5 N5"), (4, "G5 N5"), (8, "G5 N5"), (8, "G5 N5 N5")):
        shape = {"sockets": 2, "port_gbps": 400, "numa": [" ".join([f"S5({devices})"] * switches)]}
        results = [simulator.check(healthy("scaling", shape, Random(seed))) for seed in range(runs)]
        seconds, report = median(result[0] for result in results), results[0][1]
        rnics = len({path["rnic"] for path in report["paths"]})
        print(f"{len(report['gpus'])} GPUs, {rnics} RNICs: {len(report['paths'])} paths in {seconds:.2f} s, "
              f"{1000 * seconds / len(report['paths']):.1f} ms each; {sorted({r[1]['verdict'] for r in results})}")


def main() -> int:
    parser = options(__doc__)
    parser.add_argument("--runs", type=int, default=7)
    args = parser.parse_args()
    simulator = Simulator(args.bin)
    scenario = simulator.named("hgx-h100")
    met = compare(simulator, "No set-up costs", scenario, 1, args.runs)
    met &= reuses_quickly(simulator, "No set-up costs", scenario, args.runs)
    for title, costs in COSTS.items():
        costly = scenario | {"costs": costs | RNIC_COSTS}
        for route, fields in ROUTES.items():
            devices = [device | fields for device in scenario["devices"]]
            met &= compare(simulator, f"{title}, {route}", costly | {"devices": devices}, 8, args.runs)
        met &= reuses_quickly(simulator, title, costly, args.runs)
    scaling(simulator, args.runs)
    for name in ("slow-gpu-link", "x8", "acs", "flapping-link", "slow-memory"):
        seconds, report = simulator.check(simulator.named(f"hgx-h100-{name}"))
        print(f"hgx-h100-{name}: {report['verdict']} in {seconds:.2f} s")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
