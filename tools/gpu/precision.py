"""Prints the error of each --precision on the benchmark models, against TensorFlow in float32."""

import tempfile
from pathlib import Path

import numpy as np

from tools.benchmarks import measure
from tools.benchmarks.models import BUILDERS, chosen_models, make_parser


def main() -> None:
    parser = make_parser(__doc__, list(BUILDERS))
    parser.add_argument("--backend", default="cuda-simulator", choices=["cuda", "cuda-simulator"])
    options = parser.parse_args()
    engines: dict[str, list[str]] = {"The CPU's JIT": []} | {
        f"`{name}`": ["--backend", options.backend, "--precision", name]
        for name in ("f32", "tf32", "f16")
    }
    measure.print_row("Model", *engines, header=True)
    with tempfile.TemporaryDirectory() as folder:
        feed, result = Path(folder, "x.npy"), Path(folder, "y.npz")
        for model in chosen_models(options):
            np.save(feed, model.feed)
            expected, errors = measure.tensorflow_runner(model.path, model)(), []
            for flags in engines.values():
                measure.call(
                    options.tool,
                    "run",
                    model.path,
                    "--outputs",
                    "Identity",
                    "--feed",
                    f"x={feed}",
                    "-o",
                    result,
                    *flags,
                )
                with np.load(result) as arrays:
                    errors.append(
                        np.abs(arrays["Identity"] - expected).max() / np.abs(expected).max()
                    )
            measure.print_row(model.name, *(f"{error:.1e}" for error in errors))


if __name__ == "__main__":
    main()
