"""Trains a small CNN on digits that it draws itself, and freezes it.

    tools/python examples/train_digits.py

writes digits.pb and seven.npy, a sample input, beside this file.
"""

import itertools
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

SIZE = 28

# Each digit is one stroke of the pen, through points (x, y) of a grid that is 5 wide and 9 high.
STROKES = [
    "20 01 07 28 47 41 20",
    "12 20 28",
    "01 20 41 43 08 48",
    "01 20 42 24 46 28 07",
    "38 30 05 45",
    "40 00 04 33 46 28 07",
    "30 03 07 28 47 45 24 05",
    "00 40 18",
    "24 02 20 42 24 06 28 46 24",
    "43 24 03 01 20 41 45 18",
]


def draw(digit: int, random: np.random.Generator) -> NDArray[np.float32]:
    """A noisy image of the digit in an unsteady hand: scaled, slanted, shifted and jittered."""
    points = np.array([[int(x), int(y)] for x, y in map(tuple, STROKES[digit].split())], float)
    points += random.normal(0, 0.25, points.shape) - (2, 4)
    transform = np.diag(random.uniform((2, 1.8), (3.2, 2.5))) + random.normal(0, 0.25, (2, 2))
    points = points @ transform + SIZE / 2 + random.normal(0, 1.2, 2)

    pixels = np.stack(np.meshgrid(np.arange(SIZE), np.arange(SIZE)), axis=-1)
    distance = np.full((SIZE, SIZE), np.inf)
    for start, end in itertools.pairwise(points):
        step = end - start
        along = np.clip((pixels - start) @ step / (step @ step), 0, 1)
        nearest = start + along[..., None] * step
        distance = np.minimum(distance, np.linalg.norm(pixels - nearest, axis=-1))
    ink = np.clip(random.uniform(1.2, 2.2) - distance, 0, 1) + random.normal(0, 0.05, (SIZE, SIZE))
    return np.asarray(np.clip(ink, 0, 1)[..., None], np.float32)


def dataset(count: int, random: np.random.Generator) -> tuple[NDArray[Any], NDArray[Any]]:
    labels = random.integers(0, 10, count)
    return np.stack([draw(label, random) for label in labels]), labels


def build_model() -> Any:
    layers = keras.layers

    def normalize(name: str, limit: float | None = None) -> list[Any]:
        return [
            layers.BatchNormalization(momentum=0.9, name=f"{name}_norm"),
            layers.ReLU(limit, name=f"{name}_relu"),
        ]

    return keras.Sequential(
        [
            keras.Input((SIZE, SIZE, 1)),
            layers.ZeroPadding2D(1, name="stem_pad"),
            layers.Conv2D(16, 3, strides=2, use_bias=False, name="stem"),
            *normalize("stem"),
            layers.DepthwiseConv2D(3, padding="same", use_bias=False, name="depthwise"),
            *normalize("depthwise", limit=6),
            layers.Conv2D(32, 1, name="pointwise"),
            *normalize("pointwise"),
            layers.MaxPooling2D(3, name="pool"),
            layers.Flatten(name="flatten"),
            layers.Dense(48, activation="relu", name="hidden"),
            layers.Dense(10, activation="softmax", name="classes"),
        ],
        name="digits",
    )


def freeze(model: Any) -> bytes:
    """A GraphDef from `image` to `probabilities`, for any batch size."""
    image = tf.TensorSpec((None, SIZE, SIZE, 1), tf.float32, "image")
    function = tf.function(lambda image: model(image)).get_concrete_function(image)
    frozen = convert_variables_to_constants_v2(function)
    graph_def = frozen.graph.as_graph_def()
    for node in graph_def.node:
        if node.name == frozen.outputs[0].op.name:
            node.name = "probabilities"
    return bytes(graph_def.SerializeToString(deterministic=True))


def main() -> None:
    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    model = build_model()
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(*dataset(6000, random), epochs=4, validation_data=dataset(1000, random), verbose=2)

    folder = Path(__file__).parent
    (folder / "digits.pb").write_bytes(freeze(model))
    np.save(folder / "seven.npy", draw(7, random)[None])


if __name__ == "__main__":
    main()
