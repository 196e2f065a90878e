"""Resource variables. Their ops need an order, so they are traced and not written as calls."""

from dataclasses import dataclass

import numpy as np
import pytest
import tensorflow as tf

from tests.tensorflow.harness import Case, assert_close, random
from tests.tensorflow.ops.calls import bf16, f16, f32, f64, i32, i64
from tests.tensorflow.ops.comparison import GENERATORS
from tests.tensorflow.steps import SESSIONS, run_steps

raw = tf.raw_ops
ROWS, POINTS = [[2, 0], [2, 3]], [[1, 2], [0, 0], [1, 2]]


def variable(value, shape=None):
    """A handle whose users wait for the first assignment."""
    shape = value.shape if shape is None else shape
    name = tf.compat.v1.get_default_graph().unique_name("v")
    handle = raw.VarHandleOp(dtype=value.dtype, shape=shape, shared_name=name)
    with tf.control_dependencies([raw.AssignVariableOp(resource=handle, value=value)]):
        return tf.identity(handle)


def before_and_after(value, write, shape=None):
    handle = variable(value, shape)
    before = raw.ReadVariableOp(resource=handle, dtype=value.dtype)
    with tf.control_dependencies([before]):
        written = write(handle)
    with tf.control_dependencies([written]):
        return before, raw.ReadVariableOp(resource=handle, dtype=value.dtype)


def writes(x, u):
    def scatter(name, indices, updates):
        write = getattr(raw, f"ResourceScatter{name}")
        handle = "ref" if name.startswith("Nd") else "resource"
        return before_and_after(x, lambda v: write(**{handle: v}, indices=indices, updates=updates))

    for assign in raw.AssignVariableOp, raw.AssignAddVariableOp, raw.AssignSubVariableOp:
        yield before_and_after(x, lambda v, assign=assign: assign(resource=v, value=u))
    yield before_and_after(x, lambda v: raw.AssignVariableOp(resource=v, value=u[1:]), [None, 3])
    for name in ["Update", "Add", "Sub", "Mul", "Div", "Min", "Max"]:
        yield scatter(name, ROWS, tf.reshape(u, [2, 2, 3]))
        yield scatter(name, i64([1]), u[0, 0])
        yield scatter(name, i32([]), u[:0])
    for name in ["NdUpdate", "NdAdd", "NdSub", "NdMin", "NdMax"]:
        yield scatter(name, POINTS, u[0])
        yield scatter(name, [[3], [1]], u[:2])
    yield before_and_after(
        x,
        lambda v: raw.ResourceStridedSliceAssign(
            ref=v, begin=[3, 1], end=[0, 2], strides=[-2, 1], value=u[0, :2], shrink_axis_mask=2
        ),
    )


def reads(x, _):
    handle, typed = variable(x), {"dtype": x.dtype}
    yield raw.ResourceGather(resource=handle, indices=ROWS, **typed)
    yield raw.ResourceGather(resource=handle, indices=[[2], [0], [1], [1]], batch_dims=1, **typed)
    yield raw.ResourceGatherNd(resource=handle, indices=POINTS, **typed)
    yield raw.VariableShape(input=handle, out_type=tf.int64)
    with tf.control_dependencies([raw.DisableCopyOnRead(resource=handle)]):
        yield raw.VarIsInitializedOp(resource=handle)
    yield raw.VarIsInitializedOp(resource=raw.VarHandleOp(shape=[], shared_name="unset", **typed))
    doomed = variable(x)
    with tf.control_dependencies([raw.DestroyResourceOp(resource=doomed)]):
        yield raw.VarIsInitializedOp(resource=doomed)


def case_of(program, dtype):
    x, u = (random(4, 3, dtype=dtype, low=1, high=9, seed=seed) for seed in range(2))
    return Case.of(lambda x, u: list(program(x, u)), x, u)


def accumulator():
    """A graph of ours in which a stored variable sums up the feeds."""
    with tf.Graph().as_default() as graph:
        tf.constant([1.0, 2.0], name="start")
        handle = raw.VarHandleOp(dtype=tf.float32, shape=[2], name="total")
        x = tf.compat.v1.placeholder(tf.float32, [2], "x")
        with tf.control_dependencies([raw.AssignAddVariableOp(resource=handle, value=x)]):
            raw.ReadVariableOp(resource=handle, dtype=tf.float32, name="y")
    graph_def = graph.as_graph_def()
    graph_def.node[1].CopyFrom(
        tf.compat.v1.NodeDef(name="total", op="StoredVariable", input=["start"])
    )
    graph_def.node[1].attr["_graphwright"].b = True
    return Case(graph_def, {}, ["y"])


@dataclass
class Traced:
    case: Case

    def ops(self):
        return [node.op for node in self.case.graph_def.node]


GENERATORS.append(lambda: map(Traced, [case_of(writes, f32), case_of(reads, f32), accumulator()]))


@pytest.mark.parametrize("dtype", [f32, f64, f16, bf16, i32, i64])
@pytest.mark.parametrize("program", [reads, writes])
def test_like_tensorflow(program, dtype):
    case_of(program, dtype).check_backends()


@pytest.mark.parametrize("session", SESSIONS)
def test_a_stored_variable_lasts_for_a_session(session):
    case, feeds = accumulator(), random(3, 2)
    results = run_steps(case.model, [{"x": x} for x in feeds], "--outputs=y", *SESSIONS[session])
    assert_close(np.stack([step["y"] for step in results]), f32([1, 2]) + feeds.cumsum(0), "y")


@pytest.mark.parametrize(
    "write, message",
    [
        (lambda v, x: raw.AssignAddVariableOp(resource=v, value=x[:1]), "has shape [1], not [3]"),
        (lambda v, x: raw.AssignVariableOp(resource=v, value=x[:1]), "cannot assign f32[1]"),
        (lambda v, x: raw.ResourceScatterAdd(resource=v, indices=[3], updates=1.0), "index 3"),
    ],
)
def test_bad_writes_are_refused(write, message):
    def program(x):
        handle = variable(x, shape=tf.TensorShape(None))
        with tf.control_dependencies([write(handle, x)]):
            return raw.ReadVariableOp(resource=handle, dtype=tf.float32)

    case = Case.of(program, random(3))
    (handle,) = [node for node in case.graph_def.node if node.op == "VarHandleOp"]
    handle.attr["shape"].shape.CopyFrom(tf.TensorShape([3]).as_proto())  # Python would object.
    assert message in Case(case.graph_def, case.feeds, case.outputs).refusal()


def test_a_read_of_another_dtype_is_refused():
    case = accumulator()
    case.graph_def.node[-1].attr["dtype"].type = tf.int32.as_datatype_enum
    assert "holds f32, not i32" in Case(case.graph_def, {}, case.outputs).refusal()
