"""The benchmark of the GPU bundle, on a small model."""

import numpy as np
import tensorflow as tf

from tools.gpu import benchmark
from tools.gpu.make_bundle import write_seeded
from tools.gpu.peers import Timed
from tools.gpu.seeded_model import SeededModel


def write_model(stem):
    generator = np.random.default_rng(0)
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [2, 80], "x")
        for name in ("first", "second"):
            x = x @ tf.constant(generator.normal(1, 0.5, (80, 80)), tf.float32, name=name) + 0.25
        tf.identity(x, "Identity")
    write_seeded(graph.as_graph_def().SerializeToString(), 1000, stem)


def with_tensorflow(model, precision):
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(model.graph_def), name="")
    run = tf.compat.v1.Session(graph=graph).make_callable("Identity:0", ["x:0"])
    return Timed(lambda: run(model.feed()), run(model.feed()))


def test_large_weights_are_drawn_again(tmp_path):
    write_model(tmp_path / "m")
    assert (tmp_path / "m.skeleton").stat().st_size < 2000
    model = SeededModel.load(tmp_path / "m")
    stored = {node.name: node for node in tf.compat.v1.GraphDef.FromString(model.graph_def).node}
    for node in (node for node in model.nodes if node["op"] == "Const"):
        value = model.constant(node)
        np.testing.assert_array_equal(
            value, tf.make_ndarray(stored[node["name"]].attr["value"].tensor)
        )
        if value.ndim == 2:
            np.testing.assert_allclose([value.mean(), value.std()], [1, 0.5], atol=0.05)


def test_only_a_peer_that_is_right_is_timed(tmp_path, capsys):
    write_model(tmp_path / "m-1")
    contestants = {
        "right": with_tensorflow,
        "wrong": lambda model, _: Timed(lambda: None, np.zeros((2, 80))),
        **benchmark.engines(with_peers=False),
    }
    benchmark.print_table([tmp_path / "m-1"], tmp_path / "m-1", "f32", contestants, seconds=0)
    table, complaints = capsys.readouterr()
    row = next(line for line in table.splitlines() if "m-1" in line)
    assert [bool(cell.strip()) for cell in row.split("|")[2:6]] == [True, False, True, True]
    assert "at batch 1 is" in table
    assert "wrong is off by 1" in complaints
