"""Times Graphwright beside the fastest CPU runtimes, and prints a Markdown table."""

import argparse
import hashlib
import json
import os
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tools.benchmarks import measure
from tools.benchmarks.models import BUILDERS, CACHE, ROOT, Model, make_parser
from tools.benchmarks.peers.engines import PEERS, Engine, Graphwright, PeerProcess, UnavailableError
from tools.benchmarks.peers.workload import Workload


def make_workload(
    name: str, model: Path, feeds: dict[str, np.ndarray], case: dict[str, Any]
) -> Workload:
    shapes = str([feed.shape for feed in feeds.values()]).encode()
    digest = hashlib.sha256(model.read_bytes() + shapes).hexdigest()[:12]
    folder = CACHE / "workloads" / f"{name}-{digest}"
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "feeds.npz", allow_pickle=False, **feeds)
    quantized, tolerance = case.get("quantized", False), case.get("tolerance", measure.TOLERANCE)
    return Workload(name, str(model.resolve()), case["outputs"], str(folder), quantized, tolerance)


def seeded_feed(spec: dict[str, Any]) -> np.ndarray:
    if "value" in spec:
        return np.full(spec["shape"], spec["value"], spec["dtype"])
    values = np.random.default_rng(0).uniform(spec["low"], spec["high"], spec["shape"])
    return np.asarray(values, spec["dtype"])


def workloads(options: argparse.Namespace) -> Iterator[Workload]:
    for name in options.names:
        if name in BUILDERS:
            model = Model.load(name, options.models, options.batch)
            yield make_workload(name, model.path, {"x": model.feed}, {"outputs": ["Identity"]})
        else:
            folder = Path(name)
            case = json.loads((folder / "case.json").read_text())
            feeds = {spec["name"]: seeded_feed(spec) for spec in case["inputs"]}
            yield make_workload(folder.name, folder / case["model"], feeds, case)


def error_of(outputs: list[np.ndarray], expected: list[np.ndarray]) -> float:
    """Peers rename and reorder outputs, so each expected one is matched with the nearest."""

    def error(got: np.ndarray, want: np.ndarray) -> float:
        if want.dtype.kind != "f" and want.itemsize > 1:  # Labels, where a near tie may flip.
            return float(np.mean(got.ravel() != want.ravel())) / 10
        difference = np.abs(got.ravel().astype(float) - want.ravel()).max(initial=0)
        if np.isnan(difference):  # `min` and `max` would pass over it.
            return np.inf
        return float(difference / max(np.abs(want.astype(float)).max(initial=0), 1e-6))

    return max(
        min((error(got, want) for got in outputs if got.size == want.size), default=np.inf)
        for want in expected
    )


def allowed_error(workload: Workload, engine: str) -> float:
    """Fast quantized kernels round as they like, and a deep network amplifies that at will."""
    return np.inf if workload.quantized and engine != "graphwright" else workload.tolerance


def start_engines(
    workload: Workload, options: argparse.Namespace
) -> tuple[dict[str, Engine], dict[str, str]]:
    """The engines whose outputs are right, and what is wrong with the others."""
    if not workload.is_tflite:
        oracle = "tensorflow"
    else:
        oracle = "tflite_reference" if workload.quantized else "litert"
    reference = PeerProcess(oracle, workload, options.threads)
    reference.close()
    starters: dict[str, Callable[[], Engine]] = {
        name: partial(PeerProcess, name, workload, options.threads) for name in options.peers
    }
    starters["graphwright"] = partial(
        Graphwright, options.tool, workload, options.threads, "haswell" if options.avx2 else ""
    )
    engines, absent = {}, {}
    for name, start in starters.items():
        try:
            engine = start()
        except UnavailableError as reason:
            absent[name] = str(reason)
            continue
        error = error_of(engine.outputs, reference.outputs)
        if error <= allowed_error(workload, name):
            engines[name] = engine
        elif name == "graphwright":
            raise SystemExit(f"{workload.name} is off by {error:.2g}")
        else:
            absent[name] = f"off by {error:.1g}"
            engine.close()
    return engines, absent


def compare(workload: Workload, options: argparse.Namespace, peak: float) -> float:
    """Prints a row, and returns the speed-up over the fastest peer."""
    engines, absent = start_engines(workload, options)
    try:
        timers = [partial(engine.median_ms, options.seconds) for engine in engines.values()]
        times = dict(zip(engines, measure.alternate(options.rounds, *timers), strict=True))
    finally:
        for engine in engines.values():
            engine.close()
    ours, graphwright = times.pop("graphwright"), engines["graphwright"]
    assert isinstance(graphwright, Graphwright)
    if not times:
        raise SystemExit(f"no peer runs {workload.name}: {absent}")
    speedup = measure.speedup(min(times.values(), key=statistics.median), ours)
    share = graphwright.direct_flops() / (statistics.median(ours) * 1e6) / peak
    cells = [absent.get(name) or measure.with_spread(times[name]) for name in options.peers]
    measure.print_row(
        workload.name, *cells, measure.with_spread(ours), f"{speedup:.2f}", f"{share:.0%}"
    )
    return speedup


def main() -> None:
    parser = make_parser(__doc__, list(BUILDERS), "or a folder with a case.json")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--batch", type=int, default=1, help="for the built-in models")
    parser.add_argument("--peers", type=lambda text: text.split(","), default=list(PEERS))
    parser.add_argument("--seconds", type=float, default=0.3, help="per engine and round")
    parser.add_argument(
        "--avx2", action="store_true", help="no wider vectors for Graphwright and OpenVINO"
    )
    options = parser.parse_args()
    if options.avx2:
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    measure.call(
        ROOT / "tools/bazel", "build", "//tools:graphwright", "//tools/benchmarks:fma_peak"
    )
    # Some peers have more pools than they let us size.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    peak = float(measure.call(ROOT / "bazel-bin/tools/benchmarks/fma_peak", options.threads))
    print(f"{options.threads} threads, whose peak is {peak:.0f} GFLOP/s. Times in ms.\n")

    titles = [PEERS[name].title for name in options.peers]
    measure.print_row("Model", *titles, "Graphwright", "Speed-up", "Of peak", header=True)
    speedups = [compare(workload, options, peak) for workload in workloads(options)]
    blank = [""] * (len(titles) + 1)
    measure.print_row("Geometric mean", *blank, f"{statistics.geometric_mean(speedups):.2f}", "")


if __name__ == "__main__":
    main()
