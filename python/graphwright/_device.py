"""Arrays in a GPU's memory, which come and go through DLPack."""

from typing import Any, Protocol

from numpy.typing import NDArray

from graphwright import _native
from graphwright._arrays import numpy_name, to_array
from graphwright._errors import InvalidError

_CUDA = 2  # DLPack's number for this kind of device.
_DEFAULT_STREAM = 1


class SupportsDlpack(Protocol):
    def __dlpack__(self, *, stream: Any = None) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...


class DeviceArray:
    """An array on a GPU. It may be a feed, or go to `from_dlpack` of PyTorch, JAX or CuPy."""

    def __init__(self, tensor: _native.Tensor, runner: _native.Runner) -> None:
        self._tensor = tensor
        self._runner = runner
        self.shape = tuple(tensor.shape)
        self.dtype = numpy_name(tensor.dtype)

    def numpy(self) -> NDArray[Any]:
        """A copy in the host's memory."""
        return to_array(self._runner.move(self._tensor, False))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a DeviceArray must be copied to reach the host")
        return self.numpy().astype(dtype or self.dtype, copy=False)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA, self._tensor.device

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """The elements are complete by the time that an array exists, so no stream has to wait."""
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a DeviceArray can only be shared on its GPU; numpy() copies it")
        return self._tensor.to_dlpack()

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device={self._tensor.device})"


def device_tensor(name: str, value: Any) -> _native.Tensor | None:
    """Shares the memory of an array on a GPU. None for anything else."""
    locate = getattr(value, "__dlpack_device__", None)
    if locate is None or locate()[0] != _CUDA:
        return None
    try:
        # The array's library makes this stream wait for its work, and a run waits for the stream.
        return _native.Tensor.from_dlpack(value.__dlpack__(stream=_DEFAULT_STREAM))
    except InvalidError as error:
        raise InvalidError(f"input '{name}': {error}") from None
