"""NumPy arrays as tensors, and back."""

import importlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwright import _native
from graphwright._errors import InvalidError, UnsupportedError

_NUMPY_NAMES = {
    "bool": "bool",
    "bf16": "bfloat16",
    "string": "object",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"c{bits}": f"complex{bits}" for bits in (64, 128)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"q{name}": name for name in ("int8", "uint8", "int16", "uint16", "int32")},
}


def numpy_name(dtype: str) -> str:
    return _NUMPY_NAMES.get(dtype, dtype)


def _numpy_dtype(dtype: str) -> np.dtype[Any]:
    if dtype == "bf16":
        try:
            bfloat16: type[np.generic] = importlib.import_module("ml_dtypes").bfloat16
        except ImportError:
            raise UnsupportedError("bfloat16 arrays need the ml_dtypes package") from None
        return np.dtype(bfloat16)
    if dtype not in _NUMPY_NAMES:
        raise UnsupportedError(f"NumPy has no array for a tensor of type {dtype}")
    return np.dtype(_NUMPY_NAMES[dtype])


def _converted(name: str, array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Floats may round. An integer must stay the number that it is."""
    if array.dtype == dtype:
        return array
    if dtype.kind in "biu":
        if array.dtype.kind in "biu" or array.size == 0:
            if np.array_equal(converted := array.astype(dtype), array):
                return converted
            raise InvalidError(f"input '{name}' needs {dtype}, which cannot hold the feed's values")
    elif array.dtype.kind in ("biufc" if dtype.kind == "c" else "biuf"):
        return array.astype(dtype)
    raise InvalidError(f"input '{name}' needs {dtype}, but the feed is {array.dtype}")


def _encoded(name: str, element: object) -> bytes:
    if isinstance(element, str):
        return element.encode()
    if isinstance(element, bytes):
        return bytes(element)
    raise InvalidError(f"input '{name}' needs strings, but the feed holds {element!r}")


def _own_dtype(name: str, array: NDArray[Any]) -> str:
    if array.dtype.kind in "SU":
        return "string"
    for dtype, numpy in _NUMPY_NAMES.items():
        if numpy == array.dtype.name:
            return dtype
    raise InvalidError(f"input '{name}' cannot be an array of {array.dtype}")


def to_tensor(name: str, value: object, dtype: str | None = None) -> _native.Tensor:
    """Shares the memory of a contiguous array of the right type."""
    try:
        array = np.asarray(value, object if dtype == "string" else None)
    except ValueError as error:
        raise InvalidError(f"input '{name}': {error}") from None
    dtype = dtype or _own_dtype(name, array)
    if dtype == "string":
        array = np.asarray(value, object)  # NumPy's own strings lose their trailing zero bytes.
        return _native.Tensor.from_strings(array.shape, [_encoded(name, e) for e in array.flat])
    array = _converted(name, array, _numpy_dtype(dtype))
    if not (array.flags.c_contiguous and array.flags.aligned):
        array = array.copy()
    return _native.Tensor.view(dtype, array.shape, array.reshape(-1).view(np.uint8))


def to_array(tensor: _native.Tensor) -> NDArray[Any]:
    """Shares the tensor's memory."""
    if tensor.dtype == "string":
        return np.array(tensor.strings(), object).reshape(tensor.shape)
    return tensor.data().view(_numpy_dtype(tensor.dtype)).reshape(tensor.shape)
