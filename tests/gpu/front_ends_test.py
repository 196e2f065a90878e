"""The GPU backends from Python and from the command line. The driver is the stand-in."""

import gc
import json
import os
import pickle
import subprocess

import numpy as np
import pytest
import tensorflow as tf

import graphwright

DIGITS = "examples/digits.pb"
SEVEN = np.load("examples/seven.npy")


@pytest.fixture(scope="module")
def expected():
    with tf.Graph().as_default() as graph, open(DIGITS, "rb") as file:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(file.read()), name="")
    return tf.compat.v1.Session(graph=graph).run("probabilities:0", {"image:0": SEVEN})


def command(*words, **variables):
    return subprocess.run(
        ["tools/graphwright", *map(str, words)],
        capture_output=True,
        text=True,
        env=os.environ | variables,
    )


def session_of(function, *specs, **options):
    return graphwright.Session(tf.function(function).get_concrete_function(*specs), **options)


class Foreign:
    """An array of another library, which has only DLPack's two methods in common with ours."""

    def __init__(self, array):
        self.array, self.streams = array, []

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, *, stream=None):
        self.streams.append(stream)
        return self.array.__dlpack__()


@pytest.mark.parametrize("backend", ["cuda", "cuda-simulator"])
@pytest.mark.parametrize(("precision", "tolerance"), [("f32", 1e-6), ("tf32", 2e-3), ("f16", 2e-3)])
def test_a_session_gives_tensorflows_values(backend, precision, tolerance, expected):
    session = pickle.loads(
        pickle.dumps(graphwright.Session(DIGITS, backend=backend, precision=precision))
    )
    for _ in range(2):
        got = session.run({"image": SEVEN})["probabilities"]
        np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance)


def test_feeds_and_results_go_through_dlpack(expected):
    session = graphwright.Session(DIGITS, backend="cuda", device=1)
    feed = Foreign(session.to_device(SEVEN))
    result = session.run({"image": feed}, on_device=True)["probabilities"]
    assert feed.streams == [1]
    del session, feed
    gc.collect()
    assert (result.shape, result.dtype, result.__dlpack_device__()) == (
        expected.shape,
        "float32",
        (2, 1),
    )
    np.testing.assert_allclose(result.numpy(), expected, rtol=0, atol=1e-6)
    with pytest.raises(BufferError):
        result.__dlpack__(dl_device=(1, 0))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float64", "complex64"])
def test_every_type_of_number_may_stay_on_the_device(dtype):
    session = session_of(
        lambda x: {"y": x[::-1], "text": tf.constant("a")},
        tf.TensorSpec([None], dtype),
        backend="cuda",
    )
    x = np.array([0, 1, 3], dtype)
    outputs = session.run({"x": session.to_device(x)}, on_device=True)
    np.testing.assert_array_equal(outputs["y"].numpy(), x[::-1], strict=True)
    assert outputs["text"] == b"a"


def test_a_feed_on_the_device_may_choose_a_branch_and_bound_a_loop():
    def model(x, flag, count):
        x = tf.cond(flag, lambda: x + 1, lambda: x * 2)
        return {"y": tf.while_loop(lambda i, _: i < count, lambda i, v: (i + 1, -v * 3), (0, x))[1]}

    specs = tf.TensorSpec([3]), tf.TensorSpec([], tf.bool), tf.TensorSpec([], tf.int32)
    session = session_of(model, *specs, backend="cuda")
    for flag, count in [(True, 0), (False, 3)]:
        feeds = {"x": np.float32([1, 2, 3]), "flag": np.bool_(flag), "count": np.int32(count)}
        got = session.run(
            {name: session.to_device(feed) for name, feed in feeds.items()}, on_device=True
        )
        np.testing.assert_array_equal(
            got["y"].numpy(), model(*map(tf.constant, feeds.values()))["y"]
        )


def test_a_session_on_the_cpu_copies_a_feed_from_the_device(expected):
    feed = graphwright.Session(DIGITS, backend="cuda").to_device(SEVEN)
    got = graphwright.Session(DIGITS).run({"image": feed})["probabilities"]
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-6)


def test_mistakes_are_named():
    session = graphwright.Session(DIGITS, backend="cuda")
    with pytest.raises(
        graphwright.InvalidError, match=r"input 'image' needs f32.*but the feed is f64"
    ):
        session.run({"image": session.to_device(SEVEN.astype(np.float64))})
    with pytest.raises(graphwright.InvalidError, match="needs backend="):
        graphwright.Session(DIGITS, backend="cuda-simulator").run({"image": SEVEN}, on_device=True)
    with pytest.raises(graphwright.InvalidError, match="precision is one of 'f32', 'tf32', 'f16'"):
        graphwright.Session(DIGITS, backend="cuda", precision="fp16")
    with pytest.raises(graphwright.InvalidError, match="the driver finds 2 GPUs"):
        graphwright.Session(DIGITS, backend="cuda", device=2)


def test_a_quantized_model_stays_on_the_cpu_and_says_so(tmp_path):
    weights = np.random.default_rng(0).normal(size=(4, 5)).astype(np.float32)
    function = tf.function(lambda x: x @ weights).get_concrete_function(tf.TensorSpec([1, 4]))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([np.float32([[0, 1, -1, i]])] for i in range(2))
    (tmp_path / "m.tflite").write_bytes(converter.convert())
    with pytest.warns(UserWarning, match="the model runs on the CPU"):
        session = graphwright.Session(tmp_path / "m.tflite", backend="cuda")
    (got,) = session.run({session.inputs[0].name: [[0, 1, -1, 1]]}).values()
    np.testing.assert_allclose(got, np.float32([[0, 1, -1, 1]]) @ weights, atol=0.1)
    done = command("bench", tmp_path / "m.tflite", "--backend", "cuda", "--runs", 1)
    assert "note: the model runs on the CPU" in done.stderr
    assert (
        command(
            "bench", tmp_path / "m.tflite", "--backend", "cuda", "--runs", 1, "--dequantize"
        ).stderr
        == ""
    )


def test_the_profile_shows_transfers():
    report = json.loads(
        command("bench", DIGITS, "--backend", "cuda", "--runs", 1, "--profile", "--json").stdout
    )
    assert [step["ops"] for step in report["profile"] if step["method"] == "transfer"] == [
        ["ToDevice"],
        ["ToHost"],
    ]


@pytest.mark.parametrize(
    "flags",
    [["--precision", "f16"], ["--device", 1], ["--device", 1, "--backend", "cuda-simulator"]],
)
def test_a_gpus_flag_without_a_gpu_is_refused(flags):
    done = command("bench", DIGITS, *flags)
    assert done.returncode == 1
    assert f"{flags[0]} " in done.stderr
    assert "needs --backend cuda" in done.stderr


def test_a_missing_driver_is_named(tmp_path):
    (tmp_path / "libcuda.so.1").write_text("This is no library, whichever driver the machine has.")
    done = command("bench", DIGITS, "--backend", "cuda", LD_LIBRARY_PATH=str(tmp_path))
    assert done.returncode == 1
    assert "--backend cuda needs NVIDIA's driver, which cannot be loaded" in done.stderr
