"""Runs a SeededModel's graph with PyTorch or JAX, on data that stays on the device."""

import importlib
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tools.gpu.seeded_model import Node, SeededModel

Pads = list[tuple[int, int]]


@dataclass(frozen=True)
class Timed:
    """One engine on one model. `run` returns when the GPU has finished."""

    run: Callable[[], object]
    output: np.ndarray


def _pads(node: Node, sizes: tuple[int, ...], window: list[int]) -> Pads:
    pads = []
    for size, taps, stride in zip(sizes[1:3], window, node["attrs"]["strides"][1:3], strict=True):
        total = (
            max(taps - (size % stride or stride), 0) if node["attrs"]["padding"] == "SAME" else 0
        )
        pads.append((total // 2, total - total // 2))
    return pads


class _Library:
    """The ops of the zoo's `plain` exports. A subclass adds those that differ by library."""

    xp: Any
    functions: dict[str, Callable[..., Any]]

    def place(self, array: np.ndarray, reader: str = "") -> Any:
        raise NotImplementedError

    def convolve(self, x: Any, weights: Any, strides: list[int], pads: Pads, groups: int) -> Any:
        raise NotImplementedError

    def pool(self, x: Any, op: str, window: list[int], strides: list[int], pads: Pads) -> Any:
        raise NotImplementedError

    def apply(self, node: Node, operands: list[Any], known: dict[str, np.ndarray]) -> Any:
        op, attrs, x, xp = node["op"], node["attrs"], operands[0], self.xp
        last = known.get(node["inputs"][-1])
        if op in ("Conv2D", "DepthwiseConv2dNative"):
            assert last is not None
            pads, groups = (
                _pads(node, x.shape, [*last.shape[:2]]),
                1 if op == "Conv2D" else x.shape[3],
            )
            return self.convolve(x, operands[1], attrs["strides"][1:3], pads, groups)
        if op in ("MaxPool", "AvgPool"):
            window = attrs["ksize"][1:3]
            return self.pool(x, op, window, attrs["strides"][1:3], _pads(node, x.shape, window))
        if op in ("MatMul", "BatchMatMulV2"):
            flags = ("transpose_a", "transpose_b") if op == "MatMul" else ("adj_x", "adj_y")
            a, b = (v.mT if attrs.get(flag) else v for v, flag in zip(operands, flags, strict=True))
            return a @ b
        if op == "Einsum":
            return xp.einsum(attrs["equation"], *operands)
        if op in ("Mean", "Reshape", "Transpose", "Pad", "ConcatV2"):
            assert last is not None
            numbers = tuple(last.ravel().tolist())
            if op == "Mean":
                return x.mean(axis=numbers, keepdims=bool(attrs.get("keep_dims")))
            if op == "ConcatV2":
                return xp.concatenate(operands[:-1], axis=numbers[0])
            return x.reshape(numbers) if op == "Reshape" else self.functions[op](x, numbers)
        shared: dict[str, Callable[..., Any]] = {
            "Identity": lambda v: v,
            "Neg": operator.neg,
            "AddV2": operator.add,
            "BiasAdd": operator.add,
            "Sub": operator.sub,
            "Mul": operator.mul,
            "RealDiv": operator.truediv,
            "Less": operator.lt,
            "Square": xp.square,
            "SquaredDifference": lambda a, b: xp.square(a - b),
            "Relu": lambda v: xp.clip(v, 0, None),
            "Relu6": lambda v: xp.clip(v, 0, 6),
            "SelectV2": xp.where,
            "GatherV2": lambda table, indices, _: table[indices],
        }
        return (shared.get(op) or self.functions[op])(*operands)

    def forward_of(
        self, model: SeededModel
    ) -> tuple[Callable[[Any, dict[str, Any]], Any], dict[str, Any]]:
        """A function of the feed and the weights, and those weights on the device."""
        known = {
            node["name"]: model.constant(node) for node in model.nodes if node["op"] == "Const"
        }
        readers = {name: node["op"] for node in model.nodes for name in node["inputs"]}
        steps = [node for node in model.nodes if node["inputs"]]

        def forward(x: Any, weights: dict[str, Any]) -> Any:
            values = {"x": x, **weights}
            for node in steps:
                values[node["name"]] = self.apply(node, [values[i] for i in node["inputs"]], known)
            return values["Identity"]

        return forward, {name: self.place(array, readers[name]) for name, array in known.items()}


def _stored(array: np.ndarray, reader: str, precision: str) -> np.ndarray:
    if reader == "DepthwiseConv2dNative":  # Both libraries take it as a group per channel.
        array = array.reshape(*array.shape[:2], 1, -1)
    return array.astype(np.float16) if precision == "f16" and array.dtype == np.float32 else array


class _Jax(_Library):
    def __init__(self, precision: str) -> None:
        self.jax = jax = importlib.import_module("jax")
        self.xp, self.precision = jax.numpy, precision
        self.functions = {
            "Transpose": jax.numpy.transpose,
            "Pad": lambda x, sizes: jax.numpy.pad(x, np.reshape(sizes, (-1, 2))),
            "Softmax": jax.nn.softmax,
            "Sigmoid": jax.nn.sigmoid,
            "Rsqrt": jax.lax.rsqrt,
            "Erf": jax.lax.erf,
            "Erfc": jax.lax.erfc,
        }

    def place(self, array: np.ndarray, reader: str = "") -> Any:
        return self.xp.asarray(_stored(array, reader, self.precision))

    def convolve(self, x: Any, weights: Any, strides: list[int], pads: Pads, groups: int) -> Any:
        return self.jax.lax.conv_general_dilated(
            x, weights, strides, pads, None, None, ("NHWC", "HWIO", "NHWC"), groups
        )

    def pool(self, x: Any, op: str, window: list[int], strides: list[int], pads: Pads) -> Any:
        lax = self.jax.lax

        def slide(images: Any, start: float, combine: Any) -> Any:
            shape = (1, *window, 1), (1, *strides, 1), [(0, 0), *pads, (0, 0)]
            return lax.reduce_window(images, np.array(start, x.dtype), combine, *shape)

        if op == "MaxPool":
            return slide(x, -np.inf, lax.max)
        return slide(x, 0, lax.add) / slide(self.xp.ones_like(x[:1, ..., :1]), 0, lax.add)


class _Torch(_Library):
    """Images keep their channels last in memory, which is what cuDNN's tensor-core kernels read."""

    def __init__(self, precision: str, device: str) -> None:
        self.xp = torch = importlib.import_module("torch")
        self.nn, self.precision, self.device = torch.nn.functional, precision, device
        self.functions = {
            "Transpose": torch.permute,
            "Pad": lambda x, sizes: self.nn.pad(
                x, [n for i in range(len(sizes), 0, -2) for n in sizes[i - 2 : i]]
            ),
            "Softmax": lambda x: x.softmax(-1),
            "Sigmoid": torch.sigmoid,
            "Rsqrt": torch.rsqrt,
            "Erf": torch.erf,
            "Erfc": torch.erfc,
        }

    def place(self, array: np.ndarray, reader: str = "") -> Any:
        tensor = self.xp.tensor(_stored(array, reader, self.precision), device=self.device)
        if "Conv" not in reader:
            return tensor
        return tensor.permute(3, 2, 0, 1).contiguous(memory_format=self.xp.channels_last)

    def _padded(self, x: Any, pads: Pads, fill: float) -> tuple[Any, list[int]]:
        """The images as NCHW, and the padding that is left to the op, which must be symmetric."""
        x = x.permute(0, 3, 1, 2)
        if all(before == after for before, after in pads):
            return x, [before for before, _ in pads]
        return self.nn.pad(x, [*pads[1], *pads[0]], value=fill), [0, 0]

    def convolve(self, x: Any, weights: Any, strides: list[int], pads: Pads, groups: int) -> Any:
        x, padding = self._padded(x, pads, 0)
        return self.nn.conv2d(x, weights, None, strides, padding, 1, groups).permute(0, 2, 3, 1)

    def pool(self, x: Any, op: str, window: list[int], strides: list[int], pads: Pads) -> Any:
        x, padding = self._padded(x, pads, -np.inf if op == "MaxPool" else np.nan)
        if op == "MaxPool":
            return self.nn.max_pool2d(x, window, strides, padding).permute(0, 2, 3, 1)
        means = self.nn.avg_pool2d(x, window, strides, padding, count_include_pad=False)
        return means.permute(0, 2, 3, 1)


def with_xla(model: SeededModel, precision: str) -> Timed:
    library = _Jax(precision)
    forward, weights = library.forward_of(model)
    x = library.place(model.feed())
    with library.jax.default_matmul_precision("highest" if precision == "f32" else "default"):
        compiled = library.jax.jit(forward).lower(x, weights).compile()
    return Timed(lambda: compiled(x, weights).block_until_ready(), np.asarray(compiled(x, weights)))


def with_torch(model: SeededModel, precision: str, *, compiled: bool) -> Timed:
    """cuDNN's kernels or those of `torch.compile`, replayed as a CUDA graph."""
    library = _Torch(precision, "cuda")
    torch = library.xp
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision != "f32"
    forward, weights = library.forward_of(model)
    x = library.place(model.feed())
    if compiled:
        torch.compiler.reset()
        forward = torch.compile(forward, dynamic=False)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        for _ in range(3):  # Algorithms are chosen, and code compiled, before the capture.
            forward(x, weights)
        with torch.cuda.graph(graph):
            y = forward(x, weights)

    def run() -> object:
        graph.replay()
        torch.cuda.synchronize()
        return x, weights, y  # The graph has only their addresses.

    run()
    return Timed(run, y.float().cpu().numpy())
