"""Checks and times the `cuda` backend beside its peers, and prints a Markdown table."""

import importlib.util
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import graphwright
from tools.gpu.peers import Timed, with_torch, with_xla
from tools.gpu.seeded_model import SeededModel

Engine = Callable[[SeededModel, str], Timed]

OURS = "Graphwright"
PEERS: dict[str, tuple[str, Engine]] = {
    "cuDNN": ("torch", partial(with_torch, compiled=False)),
    "torch.compile": ("torch", partial(with_torch, compiled=True)),
    "XLA": ("jax", with_xla),
}
# The largest error over the largest value, against the CPU in float32.
TOLERANCES = {"f32": 2e-4, "tf32": 5e-2, "f16": 5e-2}


def with_graphwright(model: SeededModel, precision: Any) -> Timed:
    session = graphwright.Session(
        model.graph_def, outputs="Identity", backend="cuda", precision=precision
    )
    feeds = {"x": session.to_device(model.feed())}
    (output,) = session.run(feeds).values()
    return Timed(lambda: session.run(feeds, on_device=True), output)


def engines(with_peers: bool) -> dict[str, Engine]:
    installed = {
        name: engine
        for name, (module, engine) in PEERS.items()
        if with_peers and importlib.util.find_spec(module)
    }
    return installed | {OURS: with_graphwright}


def _median_us(run: Callable[[], object], seconds: float) -> float:
    run()
    times: list[float] = []
    while not times or sum(times) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def _times(
    model: SeededModel, precision: str, contestants: dict[str, Engine], seconds: float
) -> tuple[dict[str, float], float]:
    """The microseconds of each engine that is right, and our error."""
    (expected,) = (
        graphwright.Session(model.graph_def, outputs="Identity", exact=True)
        .run({"x": model.feed()})
        .values()
    )
    times, errors = {}, {}
    for name, engine in contestants.items():
        try:
            timed = engine(model, precision)
        except Exception as failure:
            if name == OURS:
                raise
            print(f"{name} cannot run it: {failure}", file=sys.stderr)
            continue
        errors[name] = float(np.abs(timed.output - expected).max() / np.abs(expected).max())
        if errors[name] <= TOLERANCES[precision]:
            times[name] = _median_us(timed.run, seconds)
        elif name == OURS:
            raise SystemExit(f"the result is off by {errors[name]:.2g}")
        else:
            print(f"{name} is off by {errors[name]:.2g}", file=sys.stderr)
    return times, errors[OURS]


def _print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_table(
    stems: Iterable[Path],
    peak: Path,
    precision: str,
    contestants: dict[str, Engine],
    seconds: float,
) -> None:
    """`peak` is the model whose fastest rate counts as the card's peak."""
    product = SeededModel.load(peak)
    peak_rate = product.flops / min(_times(product, precision, contestants, seconds)[0].values())
    print(f"\n{precision}, whose peak is {peak_rate / 1e6:.3g} TFLOP/s. Times in microseconds.\n")
    _print_row("Model", *contestants, "Speed-up", "Of peak", "Error")
    _print_row(*["---"] * (len(contestants) + 4))
    speedups: dict[str, list[float]] = {}
    for stem in stems:
        model = SeededModel.load(stem)
        times, error = _times(model, precision, contestants, seconds)
        cells = [f"{times[name]:.0f}" if name in times else "" for name in contestants]
        ours, speedup = times.pop(OURS), ""
        if times:
            of_batch = speedups.setdefault(stem.name.rpartition("-")[2], [])
            of_batch.append(min(times.values()) / ours)
            speedup = f"{of_batch[-1]:.2f}"
        _print_row(
            stem.name, *cells, speedup, f"{model.flops / ours / peak_rate:.0%}", f"{error:.1e}"
        )
    for batch, ratios in speedups.items():
        mean = statistics.geometric_mean(ratios)
        print(f"\nThe geometric mean of the speed-ups at batch {batch} is {mean:.2f}.")
