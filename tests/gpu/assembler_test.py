"""NVIDIA's assembler takes the PTX that sessions hand to the driver."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tools.benchmarks.models import BUILDERS, Model

ARCHITECTURES = ("sm_80", "sm_90")


def collect_ptx(folder, *command, **variables):
    variables |= {"LD_LIBRARY_PATH": "backend/cuda/tests", "STAND_IN_PTX_FOLDER": str(folder)}
    return subprocess.check_output(list(map(str, command)), env=os.environ | variables)


def complaints_about(folder, *flags):
    def assemble(job):
        path, architecture = job
        command = [os.environ["PTXAS"], "-arch", architecture, *flags, path, "-o", os.devnull]
        done = subprocess.run(command, capture_output=True, text=True)
        return (
            f"{path} for {architecture}: {done.stderr}" if done.returncode or done.stderr else None
        )

    jobs = [(path, architecture) for path in folder.glob("*.ptx") for architecture in ARCHITECTURES]
    assert jobs
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(filter(None, pool.map(assemble, jobs)))


def test_every_kind_of_kernel_assembles(tmp_path):
    tests = "--gtest_filter=*KernelTest*:*OpenSizesTest*:*TensorCoreTest*"
    collect_ptx(tmp_path, "backend/cuda/tests/cuda_test", tests, "--gtest_brief=1")
    assert complaints_about(tmp_path) == []


@pytest.mark.parametrize("name", BUILDERS)
def test_the_zoo_runs_on_the_gpu_alone_and_spills_no_register(name, tmp_path):
    model = Model.load(name, tmp_path)
    for batch, precision in [(1, "f32"), (32, "f32"), (32, "tf32")]:
        shape = ",".join(map(str, [batch, *model.feed.shape[1:]]))
        flags = ["--backend", "cuda", "--precision", precision, "--shape", f"x={shape}"]
        report = collect_ptx(
            tmp_path,
            "tools/graphwright",
            "bench",
            model.path,
            *flags,
            "--runs",
            1,
            "--profile",
            "--json",
            STAND_IN_RUNS_NOTHING="1",
        )
        steps = json.loads(report)["profile"]
        assert [step["ops"] for step in steps if not step["generated"]] == [
            ["ToDevice"],
            ["ToHost"],
        ]
    assert complaints_about(tmp_path, "--warn-on-spills", "--warn-on-local-memory-usage") == []


def test_a_spill_is_a_complaint(tmp_path):
    collect_ptx(
        tmp_path,
        "tools/graphwright",
        "bench",
        "examples/digits.pb",
        "--backend",
        "cuda",
        "--runs",
        1,
    )
    for path in tmp_path.glob("*.ptx"):
        path.write_text(
            re.sub(r"\.maxntid \d+\s+\.minnctapersm 1", ".maxnreg 24", path.read_text())
        )
    assert any("spill" in complaint for complaint in complaints_about(tmp_path, "--warn-on-spills"))
