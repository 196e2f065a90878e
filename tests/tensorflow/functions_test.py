"""Calls of functions are inlined."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.python.framework import function

from tests.cli.command_line import graphwright
from tests.tensorflow.engines import Engine, TensorFlowError
from tests.tensorflow.harness import Case, GraphDef, check, random


def test_rules_fire_across_nested_calls():
    product = tf.function(lambda x: tf.matmul(x, random(3, 3)))
    layer = tf.function(lambda x: tf.nn.relu(tf.nn.bias_add(product(x), random(3))))
    export = check(lambda x: layer(layer(x)), random(2, 3), targets=["portable"])["portable"]
    assert export.ops == {"Placeholder": 1, "Const": 2, "_FusedMatMul": 2}
    assert not export.graph_def.library.function


def test_no_arguments_and_many_results():
    constant = tf.function(lambda: tf.range(4.0))
    several = tf.function(lambda x: [*tf.split(x, 2), *tf.math.top_k(x, 2), x])
    check(lambda x: several(x + constant()), random(4), targets=["plain"])


def test_calls_by_name():
    @function.Defun(tf.float32, tf.float32)
    def both(a, b):
        return a + b, a * b

    @function.Defun(tf.float32)
    def outer(a):
        return tf.subtract(*both(a, tf.tanh(a)))

    check(lambda x: both(outer(x), x), random(3), targets=["plain"])


def test_a_grouped_convolution_leaves_its_compiled_function():
    layer = keras.layers.Conv2D(4, 3, groups=2, activation="relu", bias_initializer="ones")
    exports = check(layer, random(1, 5, 5, 4), targets=["portable", "onednn"])
    assert exports["portable"].ops["Conv2D"] == exports["onednn"].ops["_FusedConv2D"] == 1


def test_a_functions_effects_are_kept():
    @tf.function
    def guarded(x, ok):
        tf.raw_ops.Assert(condition=ok, data=["not ok"])
        return -x

    failing = Case.of(lambda x, ok: guarded(x, ok), random(2), False)
    assert "not ok" in failing.refusal()
    with pytest.raises(TensorFlowError, match="not ok"):
        failing.run_in_tensorflow(failing.optimize(), Engine())


def graph_calling(body, call_attrs="", signature='output_arg { name: "y" type: DT_FLOAT }'):
    text = f"""
        node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }} }}
        node {{ name: "call" op: "F" input: "x" input: "x" {call_attrs} }}
        library {{ function {{ signature {{ name: "F" {signature} }} {body} }} }}"""
    return text_format.Parse(text, GraphDef())


def test_polymorphic_attributes():
    graph_def = graph_calling(
        """node_def { name: "sum" op: "AddN" input: "xs" input: "xs:1"
                      attr { key: "N" value { i: 3 } }
                      attr { key: "T" value { placeholder: "T" } } }
           node_def { name: "leaky" op: "LeakyRelu" input: "sum:sum:0"
                      attr { key: "alpha" value { placeholder: "slope" } }
                      attr { key: "T" value { placeholder: "T" } } }
           ret { key: "y" value: "leaky:activations:0" }""",
        """attr { key: "T" value { type: DT_FLOAT } } attr { key: "N" value { i: 2 } }
           attr { key: "slope" value { f: 0.5 } }""",
        """input_arg { name: "xs" type_attr: "T" number_attr: "N" }
           output_arg { name: "y" type_attr: "T" }
           attr { name: "T" type: "type" }
           attr { name: "N" type: "int" has_minimum: true minimum: 1 }
           attr { name: "slope" type: "float" }""",
    )
    case = Case(graph_def, {"x": np.float32([-1, 2])}, ["call"])
    # TensorFlow's Python importer cannot read such a function, so it gets the body directly.
    body = Case.of(lambda x: tf.nn.leaky_relu(tf.add_n([x, x, x]), 0.5), case.feeds["x"])
    case.expected = body.expected
    case.check_backends()
    summary = json.loads(graphwright("inspect", case.model, "--json").stdout)
    assert [output["name"] for output in summary["outputs"]] == ["call"]


TWO_FLOATS = """input_arg { name: "a" type: DT_FLOAT } input_arg { name: "b" type: DT_FLOAT }
                output_arg { name: "y" type: DT_FLOAT }"""


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            'node_def { name: "n" op: "F" input: "a" input: "b" } ret { key: "y" value: "n:y:0" }',
            "function 'F' calls itself",
        ),
        ('ret { key: "y" value: "absent:z:0" }', "function 'F': it reads 'absent:z:0'"),
        ("", "function 'F': it does not return 'y'"),
    ],
)
def test_bad_functions_are_refused_unless_cut_off(body, message):
    graph_def, feeds = graph_calling(body, signature=TWO_FLOATS), {"x": random(2)}
    assert message in Case(graph_def, feeds, ["call"]).refusal()
    np.testing.assert_array_equal(Case(graph_def, feeds, ["x"]).run()[0], feeds["x"])


def test_a_function_with_an_unknown_op_stays_a_call():
    body = 'node_def { name: "n" op: "Custom" input: "a" } ret { key: "y" value: "n:out:0" }'
    export = Case(graph_calling(body, signature=TWO_FLOATS), {"x": random(2)}, ["call"]).optimize()
    assert [node.op for node in export.node] == ["Placeholder", "F"]
    assert export.library.function[0].node_def[0].op == "Custom"
