"""Packs what a machine with a GPU needs to test and time the `cuda` backend. See docs/gpu.md."""

import json
import lzma
import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tools.benchmarks import measure
from tools.benchmarks.models import BUILDERS, ROOT, Model, make_parser
from tools.gpu.seeded_model import Node

BATCHES = (1, 32)
MOST_BYTES = 50_000_000
LARGEST_KEPT_CONSTANT = 16 << 10
PEAK_SIDE = 4096
# The package and the tests hold much of the same code, which only a long dictionary finds again.
COMPRESSION = [{"id": lzma.FILTER_LZMA2, "preset": 5, "dict_size": 192 << 20}]


def _plain_value(attr: Any) -> object:
    kind = attr.WhichOneof("value")
    if kind == "list":
        return list(attr.list.i)
    return (
        attr.s.decode() if kind == "s" else getattr(attr, kind) if kind in ("b", "i", "f") else None
    )


def write_seeded(data: bytes, flops: int, stem: Path) -> None:
    """Writes the two files of a SeededModel."""
    nodes, skeleton, kept_from, searched_to = [], bytearray(), 0, 0
    for node in tf.compat.v1.GraphDef.FromString(data).node:
        entry: Node = {"name": node.name, "op": node.op, "inputs": list(node.input)}
        entry["attrs"] = {name: _plain_value(attr) for name, attr in node.attr.items()}
        if node.op == "Placeholder":
            entry["dtype"] = tf.as_dtype(node.attr["dtype"].type).name
            entry["shape"] = [dim.size for dim in node.attr["shape"].shape.dim]
        elif node.op == "Const":
            value, content = (
                tf.make_ndarray(node.attr["value"].tensor),
                node.attr["value"].tensor.tensor_content,
            )
            entry |= {"dtype": value.dtype.name, "shape": value.shape}
            if len(content) <= LARGEST_KEPT_CONSTANT or value.dtype != np.float32:
                entry["values"] = value.ravel().tolist()
            else:
                offset = data.index(content, searched_to)
                entry |= {
                    "offset": offset,
                    "mean": float(value.mean()),
                    "deviation": float(value.std()),
                }
                skeleton += data[kept_from:offset]
                kept_from = searched_to = offset + len(content)
        nodes.append(entry)
    stem.with_suffix(".skeleton").write_bytes(skeleton + data[kept_from:])
    stem.with_suffix(".json").write_text(json.dumps({"nodes": nodes, "flops": flops}))


def _write_zoo_model(tool: Path, model: Model, batch: int, stem: Path) -> None:
    """Every engine gets the `plain` export, in which batch norms are folded and sizes fixed."""
    export = stem.with_suffix(".pb")
    shape = ",".join(map(str, [batch, *model.feed.shape[1:]]))
    measure.call(
        tool, "optimize", model.path, "--target", "plain", "--shape", f"x={shape}", "-o", export
    )
    report = measure.call(
        tool, "bench", model.path, "--json", "--profile", "--runs", 1, "--no-optimize"
    )
    flops = sum(
        kernel["flops"]
        for kernel in json.loads(report)["profile"]
        if any("Conv" in op or "MatMul" in op for op in kernel["ops"])
    )
    write_seeded(export.read_bytes(), batch * flops, stem)
    export.unlink()


def _write_peak_model(stem: Path) -> None:
    """One large product. The fastest engine's rate on it counts as the card's peak."""
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [PEAK_SIDE, PEAK_SIDE], "x")
        weights = np.random.default_rng(0).normal(0, 0.01, x.shape).astype(np.float32)
        tf.identity(tf.matmul(x, weights), "Identity")
    write_seeded(graph.as_graph_def().SerializeToString(), 2 * PEAK_SIDE**3, stem)


def main() -> None:
    parser = make_parser(__doc__, [name for name in BUILDERS if "lstm" not in name])
    parser.add_argument("-o", "--output", type=Path, default=Path("graphwright-gpu.tar.xz"))
    options = parser.parse_args()
    targets = ["//tools:graphwright", "//release:python_package", "//release:gpu_tests"]
    measure.call(ROOT / "tools/bazel", "build", *targets)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copytree(ROOT / "bazel-bin/release/wheel/graphwright", folder / "graphwright")
        shutil.copytree(ROOT / "bazel-bin/release/gpu_tests", folder / "tests")
        (folder / "tools/gpu").mkdir(parents=True)
        for name in ("seeded_model.py", "peers.py", "benchmark.py"):
            shutil.copy(ROOT / "tools/gpu" / name, folder / "tools/gpu")
        shutil.copy(ROOT / "tools/gpu/run.py", folder / "__main__.py")
        (folder / "models").mkdir()
        _write_peak_model(folder / "models/peak")
        for name in options.names:
            for batch in BATCHES:
                stem = folder / f"models/{name}-{batch}"
                _write_zoo_model(options.tool, Model.load(name, options.models), batch, stem)
        with (
            lzma.open(options.output, "wb", filters=COMPRESSION) as packed,
            tarfile.open(fileobj=packed, mode="w") as archive,
        ):
            archive.add(folder, "graphwright-gpu", filter=_writable)
    size = options.output.stat().st_size
    print(f"{options.output}: {size / 1e6:.1f} MB")
    if size > MOST_BYTES:
        raise SystemExit(f"the bundle must stay under {MOST_BYTES / 1e6:.0f} MB")


def _writable(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Bazel's outputs are read-only, and could not be deleted after unpacking."""
    member.mode |= 0o200
    return member


if __name__ == "__main__":
    main()
