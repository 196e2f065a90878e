"""Tests and times the `cuda` backend on the first GPU. This is the bundle's main file."""

import argparse
import os
import shutil
import subprocess
from pathlib import Path

import graphwright
from tools.gpu import benchmark

BUNDLE = Path(__file__).resolve().parent
SMALLEST_MODEL = b"graphwright graph 1\ninput x: f32[1]\noutput y = x\n"


def run_tests() -> None:
    tests = [str(BUNDLE / "tests/cuda_test"), "--gtest_brief=1"]
    commands = [tests]
    if sanitizer := shutil.which("compute-sanitizer"):
        # The sanitizer does not follow a fork.
        under = [*tests, "--gtest_filter=-*Forked*"]
        commands += [
            [sanitizer, "--tool", tool, "--error-exitcode", "1", *under]
            for tool in ("memcheck", "racecheck", "synccheck")
        ]
    else:
        print("compute-sanitizer is not installed, so the tests run without it.", flush=True)
    for command in commands:
        if subprocess.run(command).returncode != 0:
            raise SystemExit(f"failed: {' '.join(command)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["tests", "benchmark"])
    parser.add_argument("--models", default="*-*", help="a pattern, such as resnet50-1 or '*-32'")
    parser.add_argument(
        "--precisions",
        nargs="+",
        choices=list(benchmark.TOLERANCES),
        default=list(benchmark.TOLERANCES),
    )
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--seconds", type=float, default=0.5, help="per engine and model")
    options = parser.parse_args()
    os.environ.setdefault(
        "XLA_PYTHON_CLIENT_PREALLOCATE", "false"
    )  # Or JAX takes most of the memory.
    if nvidia_smi := shutil.which("nvidia-smi"):
        subprocess.run([nvidia_smi, "--query-gpu=name,driver_version", "--format=csv,noheader"])
    try:  # One message about the driver, in place of one from every test.
        graphwright.Session(SMALLEST_MODEL, backend="cuda")
    except graphwright.Error as error:
        raise SystemExit(str(error)) from None
    if options.only != "benchmark":
        run_tests()
    if options.only != "tests":
        stems = sorted(
            path.with_suffix("") for path in BUNDLE.glob(f"models/{options.models}.json")
        )
        contestants = benchmark.engines(not options.no_peers)
        for precision in options.precisions:
            benchmark.print_table(
                stems, BUNDLE / "models/peak", precision, contestants, options.seconds
            )


if __name__ == "__main__":
    main()
