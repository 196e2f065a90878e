"""Convolutions, pools, normalizations and simulated quantization."""

from itertools import product

import numpy as np
import tensorflow as tf

from tests.tensorflow.harness import random
from tests.tensorflow.ops.calls import bf16, const, dtypes_of, f16, f32, f64, i32, inf, nan, op
from tests.tensorflow.ops.comparison import assert_refusal, compared, refused

IMAGE, VOLUME = random(2, 7, 8, 4), random(2, 4, 5, 6, 2)
PADDINGS = [
    {"padding": "SAME"},
    {"padding": "VALID"},
    {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 0, 1, 1, 0, 0]},
]
ONES = [1, 1, 1, 1]


def transposed(name, forward):
    """The transpose of a convolution, applied to that convolution's result."""
    x, weights = forward.inputs
    return op(name, list(x.shape), weights, forward, **forward.attrs)


@compared
def test_convolutions():
    for padding, stride in product(PADDINGS, [1, 2, 3]):
        strides = [1, stride, stride, 1]
        for name, shape in [("Conv2D", (3, 2, 4, 5)), ("DepthwiseConv2dNative", (3, 2, 4, 2))]:
            forward = op(name, IMAGE, const(random(*shape)), strides=strides, **padding)
            yield forward
            yield transposed(f"{name}BackpropInput", forward)
    for padding in PADDINGS:
        yield op(
            "Conv2D",
            IMAGE,
            random(2, 3, 4, 3),
            strides=[1, 2, 1, 1],
            dilations=[1, 3, 2, 1],
            **padding,
        )
        for shape in [(3, 3, 2, 6), (2, 2, 1, 8)]:
            yield op("Conv2D", IMAGE, random(*shape), strides=ONES, **padding)
    for name in ["Conv2D", "DepthwiseConv2dNative"]:
        for dtype in dtypes_of(name):
            x, weights = random(1, 4, 4, 2, dtype=dtype), random(2, 1, 2, 2, dtype=dtype)
            yield op(name, x, weights, strides=ONES, padding="SAME")
        yield op(name, random(0, 4, 4, 2), random(3, 3, 2, 2), strides=ONES, padding="SAME")
        yield op(name, random(1, 2, 1, 2), random(5, 5, 2, 1), strides=ONES, padding="SAME")
    yield op(
        "Conv2D",
        IMAGE,
        random(1, 1, 4, 2),
        strides=ONES,
        padding="EXPLICIT",
        explicit_paddings=[0, 0, 3, 0, 0, 2, 0, 0],
    )
    yield op("Conv2D", random(1, 60, 60, 40), random(3, 3, 40, 2), strides=ONES, padding="SAME")
    yield op(
        "Conv2DBackpropInput",
        [5, 6],
        random(3, 3, 2, 4),
        random(2, 3, 3, 4),
        strides=[1, 2, 2, 1],
        padding="SAME",
    )
    for padding in ["SAME", "VALID"]:
        forward = op(
            "Conv3D", VOLUME, random(2, 3, 2, 2, 3), strides=[1, 1, 2, 3, 1], padding=padding
        )
        yield forward
        yield transposed("Conv3DBackpropInputV2", forward)


@compared(onednn=True)
def test_windows_that_only_onednn_runs():
    first = {"data_format": "NCHW", "strides": [1, 1, 2, 2]}
    x = random(2, 4, 7, 8)
    for padding in ["SAME", "VALID"]:
        forward = op("Conv2D", x, random(3, 2, 4, 5), padding=padding, **first)
        yield forward
        yield transposed("Conv2DBackpropInput", forward)
        yield op("DepthwiseConv2dNative", x, random(3, 2, 4, 2), padding=padding, **first)
        for name in ["MaxPool", "AvgPool"]:
            yield op(name, x, ksize=[1, 1, 3, 2], padding=padding, **first)
        dilated = {"strides": ONES, "dilations": [1, 2, 3, 1], "padding": padding}
        yield op("DepthwiseConv2dNative", IMAGE, random(3, 2, 4, 1), **dilated)
        yield transposed("Conv2DBackpropInput", op("Conv2D", IMAGE, random(3, 2, 4, 5), **dilated))
        deep = {"data_format": "NCDHW", "strides": [1, 1, 1, 2, 1], "padding": padding}
        yield op("Conv3D", VOLUME, random(2, 2, 2, 4, 3), dilations=[1, 1, 2, 1, 1], **deep)
        yield op("MaxPool3D", VOLUME, ksize=[1, 1, 2, 3, 2], **deep)
    yield op(
        "Conv2D",
        x,
        random(3, 2, 4, 5),
        padding="EXPLICIT",
        explicit_paddings=[0, 0, 0, 0, 1, 2, 0, 3],
        **first,
    )


@compared
def test_pools():
    for padding, (size, stride) in product(PADDINGS, [(2, 2), (3, 1), (3, 2), (2, 3)]):
        window = {"ksize": [1, size, 2, 1], "strides": [1, stride, stride, 1], **padding}
        yield op("MaxPool", IMAGE, **window)
        if padding["padding"] == "EXPLICIT":
            continue
        yield op("AvgPool", IMAGE, **window)
        yield op("MaxPoolV2", IMAGE, window["ksize"], window["strides"], **padding)
        yield op("MaxPoolWithArgmax", IMAGE.round(), include_batch_in_index=size == 2, **window)
        for name in ["MaxPool3D", "AvgPool3D"]:
            yield op(
                name, VOLUME, ksize=[1, size, 2, 3, 1], strides=[1, stride, 1, 2, 1], **padding
            )
        dilated = {"strides": window["strides"], "rates": [1, 2, 1, 1], **padding}
        yield op("Dilation2D", IMAGE, random(size, 2, 4), **dilated)
        yield op("ExtractImagePatches", IMAGE, ksizes=window["ksize"], **dilated)
    window = {"ksize": [1, 2, 2, 1], "strides": ONES, "padding": "SAME"}
    for name in ["MaxPool", "AvgPool"]:
        for dtype in dtypes_of(name):
            yield op(name, random(1, 3, 3, 2, dtype=dtype), **window)
        yield op(name, random(0, 3, 3, 2), **window)
    yield op("MaxPool", np.full((1, 2, 2, 1), -inf, f32), **window)


def statistics(channels):
    return [random(channels, seed=i) for i in range(3)] + [random(channels, low=0.1)]


@compared
def test_normalizations():
    for dtype in dtypes_of("BiasAdd"):
        yield op("BiasAdd", random(2, 3, dtype=dtype), random(3, dtype=dtype))
    for shape in [(2, 3, 4), (2, 3, 4, 5), (0, 3, 2, 2)]:
        yield op("BiasAdd", random(*shape), random(3), data_format="NCHW")
    yield op("BiasAddV1", IMAGE, random(4))
    for version, (layout, channels) in product(["", "V2", "V3"], [("NHWC", 4), ("NCHW", 7)]):
        inputs = (f"FusedBatchNorm{version}", IMAGE, *statistics(channels))
        yield op(*inputs, data_format=layout, is_training=False, epsilon=0.01).results(0, 1, 2)
        yield op(*inputs, data_format=layout, exponential_avg_factor=0.3).results(0, 1, 2, 3, 4)
    yield op("FusedBatchNormV3", IMAGE, *statistics(4)[:2], random(0), random(0)).results(0, 1, 2)
    yield op("FusedBatchNormV3", VOLUME, *statistics(2), data_format="NDHWC").results(0, 1, 2)
    yield op("FusedBatchNormV3", random(0, 2, 2, 4), *statistics(4)).results(0, 1, 2)
    for dtype in [f16, bf16]:
        yield op(
            "FusedBatchNormV3", IMAGE.astype(dtype), *statistics(4), is_training=False
        ).results(0)
    for name in ["Softmax", "LogSoftmax"]:
        for dtype in dtypes_of(name):
            yield op(name, random(2, 3, 5, dtype=dtype))
        yield op(name, f32([[1000, 999, -inf], [nan, 0, 1], [inf, 0, 1], [-inf, -inf, -inf]]))
        yield op(name, random(0, 3))
        yield op(name, random(4))
    yield op("LRN", random(1, 2, 2, 9))
    yield op("LRN", random(1, 2, 2, 9), depth_radius=2, bias=2.0, alpha=0.3, beta=0.75)


@compared(producer=6)
def test_retired_ops():
    scale, offset, mean, variance = statistics(4)
    for scaled in [False, True]:
        yield op(
            "BatchNormWithGlobalNormalization",
            IMAGE,
            mean,
            variance,
            offset,
            scale,
            variance_epsilon=0.01,
            scale_after_normalization=scaled,
        )
    yield op("TopK", random(2, 5), k=2).results(0).like(lambda x: tf.math.top_k(x, 2).values)


@compared
def test_quantization():
    x = random(40, 3, low=-7, high=7)
    for (low, high), bits, narrow in product(
        [(-6.0, 6.0), (0.3, 5.0), (-4.1, -1.0)], [3, 8], [False, True]
    ):
        levels = {"num_bits": bits, "narrow_range": narrow}
        yield op("FakeQuantWithMinMaxArgs", x, min=low, max=high, **levels)
        yield op("FakeQuantWithMinMaxVars", x, low, high, **levels)
        yield op("FakeQuantWithMinMaxVarsPerChannel", x, [low, 0, -1], [high, 0, 2], **levels)
        yield op("QuantizeAndDequantizeV2", x, low, high, range_given=True, **levels)
        yield op("QuantizeAndDequantizeV3", x, low, high, bits, narrow_range=narrow)
    yield op("FakeQuantWithMinMaxVars", x, 0.0, 0.0)
    for signed, mode in product([False, True], ["HALF_UP", "HALF_TO_EVEN"]):
        yield op("QuantizeAndDequantizeV4", x, 0.0, 0.0, signed_input=signed, round_mode=mode)
        yield op(
            "QuantizeAndDequantizeV2",
            f32([0.5, 1.5, -2.5]),
            -128.0,
            127.0,
            range_given=True,
            round_mode=mode,
        )
    yield op("QuantizeAndDequantizeV2", x.astype(f64), np.zeros(3), np.zeros(3), axis=1)
    yield op("QuantizeAndDequantizeV3", x, [-1.0, -2, -3], [3.0, 2, 1], 8, axis=1)
    for dtype, plain in [
        (tf.quint8, np.uint8),
        (tf.qint8, np.int8),
        (tf.qint16, np.int16),
        (tf.qint32, i32),
    ]:
        limits = np.iinfo(plain)
        levels = op(
            "Bitcast", random(2, 9, dtype=plain, low=limits.min, high=limits.max), type=dtype
        )
        for mode in ["MIN_COMBINED", "MIN_FIRST", "SCALED"]:
            yield op("Dequantize", levels, -1.3, 2.1, mode=mode)
        yield op(
            "Dequantize", levels, [-1.0, -5], [2.0, 3], mode="SCALED", axis=0, narrow_range=True
        )


@refused
def test_refusals():
    same = {"strides": ONES, "padding": "SAME"}
    yield op("Conv2D", IMAGE, random(3, 3, 3, 2), **same), "does not suit 4 input channels"
    yield op("Conv2D", IMAGE, random(10, 3, 4, 2), strides=ONES, padding="VALID"), "does not fit"
    yield op("Conv2D", IMAGE, random(3, 3, 4, 2), strides=[1, 0, 1, 1], padding="SAME"), "'strides'"
    yield op("DepthwiseConv2dNative", IMAGE, random(3, 3, 2, 1), **same), "channels"
    yield op("Conv2DBackpropInput", [2, 9, 9, 1], random(3, 3, 1, 4), IMAGE, **same), "out_backprop"
    yield op("MaxPool", IMAGE, ksize=ONES, strides=ONES, **PADDINGS[2]), "smaller than the window"
    yield op("BiasAdd", IMAGE, random(3)), "'bias'"
    yield op("FusedBatchNormV3", IMAGE, *statistics(3)), "'scale'"


def test_pooling_over_channels_is_refused():
    window = [1, 1, 1, 2]
    assert_refusal(op("MaxPool", IMAGE, ksize=window, strides=window, padding="VALID"), "channels")
