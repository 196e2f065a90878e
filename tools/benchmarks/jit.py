"""Times the JIT beside a default TensorFlow session, at batch 1 on all cores."""

import json
import statistics
import tempfile
from argparse import Namespace
from pathlib import Path

import numpy as np

from tools.benchmarks import measure
from tools.benchmarks.models import BUILDERS, Model, chosen_models, parse_options


def compare(model: Model, options: Namespace, scratch: Path) -> float:
    np.save(scratch / "x.npy", model.feed)
    flags = [model.path, "--feed", f"x={scratch / 'x.npy'}"]
    tensorflow = measure.tensorflow_runner(model.path, model)
    measure.call(options.tool, "run", *flags, "-o", scratch / "y.npz")
    measure.relative_error(np.load(scratch / "y.npz")["Identity"], tensorflow(), model.name)

    def bench() -> float:
        return float(json.loads(measure.call(options.tool, "bench", *flags, "--json"))["median_ms"])

    theirs, ours = measure.alternate(options.rounds, lambda: measure.median_ms(tensorflow), bench)
    report = json.loads(
        measure.call(options.tool, "bench", *flags, "--json", "--profile", "--runs", 1)
    )
    kernels = report["profile"]
    generated = f"{sum(kernel['generated'] for kernel in kernels)} of {len(kernels)}"
    speedup = measure.speedup(theirs, ours)
    measure.print_row(
        model.name, *map(measure.with_spread, (theirs, ours)), f"{speedup:.2f}", generated
    )
    return speedup


def main() -> None:
    options = parse_options(__doc__, list(BUILDERS))
    measure.print_row(
        "Model", "TensorFlow, ms", "JIT, ms", "Speed-up", "Generated kernels", header=True
    )
    with tempfile.TemporaryDirectory() as scratch:
        speedups = [compare(model, options, Path(scratch)) for model in chosen_models(options)]
    measure.print_row("Geometric mean", "", "", f"{statistics.geometric_mean(speedups):.2f}", "")


if __name__ == "__main__":
    main()
