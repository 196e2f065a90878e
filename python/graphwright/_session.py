import copy
import json
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, overload

from numpy.typing import ArrayLike, NDArray

from graphwright import _native
from graphwright._arrays import numpy_name, to_array, to_tensor
from graphwright._device import DeviceArray, SupportsDlpack, device_tensor
from graphwright._optimize import Result
from graphwright._source import (
    ModelLike,
    Names,
    PathLike,
    Rules,
    RuleSources,
    Selection,
    Shapes,
    Source,
    listed,
    seconds_of,
)

Feeds = Mapping[str, ArrayLike | SupportsDlpack]


@dataclass(frozen=True)
class TensorSpec:
    """An input or an output. `dtype` is NumPy's name, and None is an unknown size or rank."""

    name: str
    dtype: str
    shape: tuple[int | None, ...] | None
    has_default: bool = False


@dataclass(frozen=True)
class Signature:
    """One way to call a model."""

    inputs: list[TensorSpec]
    outputs: list[TensorSpec]


@dataclass(frozen=True)
class _Recipe:
    """All that makes a session, and what its pickle holds."""

    source: Source
    rules: Rules
    optimize: bool
    backend: str
    threads: int
    cpu: str
    device: int
    precision: str
    # The user's names for the tensors of an export, where the model is a Result.
    input_names: list[str] | None = None
    output_names: list[str] | None = None


def _specs(terminals: "list[_native.Terminal]", names: list[str] | None) -> list[TensorSpec]:
    specs = []
    for index, (name, dtype, sizes, has_default) in enumerate(terminals):
        shape = None if sizes is None else tuple(None if size < 0 else size for size in sizes)
        specs.append(
            TensorSpec(names[index] if names else name, numpy_name(dtype), shape, has_default)
        )
    return specs


class Session:
    """A model that is ready to run, with all its signatures over one copy of its weights and state.

    It may be called from several threads, and on the CPU works in a forked child. Its pickle
    holds the whole model, with the variables at their stored values.
    """

    def __init__(
        self,
        model: ModelLike | Result,
        *,
        inputs: Names = (),
        outputs: Names = (),
        shapes: Shapes | None = None,
        fix: Mapping[str, ArrayLike] | None = None,
        signature: Names | None = None,
        tags: Names = (),
        checkpoint: PathLike | None = None,
        dequantize: bool = False,
        float32: bool = False,
        state_as_io: bool = False,
        rules: RuleSources = (),
        disable: Names = (),
        exact: bool = False,
        strip_debug: bool = False,
        optimize: bool = True,
        backend: Literal["jit", "interpreter", "cuda", "cuda-simulator"] = "jit",
        threads: int | None = None,
        cpu: str | None = None,
        device: int = 0,
        precision: Literal["f32", "tf32", "f16"] = "f32",
        dump: PathLike | None = None,
        timeout: float | None = None,
    ) -> None:
        """Takes what `optimize` takes or returns. Each keyword is a flag of `graphwright run`."""
        selection = Selection(
            listed(inputs),
            listed(outputs),
            copy.deepcopy(shapes or {}),
            copy.deepcopy(fix or {}),
            listed(signature),
            listed(tags),
            dequantize,
            state_as_io,
            keeps_endpoints=False,
            float32=float32,
        )
        input_names = output_names = None
        if not isinstance(model, Result):
            source = Source.of(model, checkpoint, selection)
        elif (export := model._native.copy()).needs_saved_model():
            source = Source.written_by(lambda folder: export.save(f"{folder}/", False), selection)
        else:
            data, audit = export.to_bytes(), json.loads(export.audit.json())
            if not outputs:
                selection = replace(selection, outputs=list(audit["outputs"].values()))
                output_names = list(audit["outputs"])
            if not (inputs or outputs or fix):
                selection = replace(selection, inputs=list(audit["inputs"].values()))
                input_names = list(audit["inputs"])
            source = Source.of(data, checkpoint, selection)
        with _native.Timeout(seconds_of(timeout)):
            loaded = source.load()  # From where the user has it, for errors that name the file.
            recipe = _Recipe(
                source.self_contained(),
                Rules.read(rules, disable, exact, strip_debug),
                optimize,
                backend,
                threads or 0,
                cpu or "",
                device,
                precision,
                input_names,
                output_names,
            )
            self._start(recipe, source, loaded, dump)

    def _start(
        self, recipe: _Recipe, source: Source, model: _native.Model, dump: PathLike | None = None
    ) -> None:
        self._recipe = recipe
        self._source = source if recipe.source.has_assets() else None  # A run may read those.
        self._interfaces: dict[str | None, Signature] = {}
        self._targets: dict[str | None, dict[str, tuple[str, str]]] = {}
        for key, (inputs, outputs) in model.interfaces().items():
            specs = _specs(inputs, recipe.input_names)
            self._interfaces[key] = Signature(specs, _specs(outputs, recipe.output_names))
            self._targets[key] = {
                spec.name.removesuffix(":0"): (name, dtype)
                for spec, (name, dtype, _, _) in zip(specs, inputs, strict=True)
            }
        self.signatures = {key: one for key, one in self._interfaces.items() if key is not None}
        default = self._interfaces.get(None, Signature([], []))
        self.inputs, self.outputs = default.inputs, default.outputs
        options = recipe.rules.to_native()
        if dump is not None:
            options.dump_passes(model, os.fsdecode(dump))
        if recipe.optimize:
            model = _native.optimize_for_running(model, options)
        else:
            _native.adopt_declared_ops(model, options)
        self._runner = _native.Runner.create(
            model,
            recipe.backend,
            recipe.threads,
            recipe.cpu,
            recipe.rules.exact,
            recipe.device,
            recipe.precision,
        )
        self._is_on_gpu = recipe.backend == "cuda" and not self._runner.notice
        if self._runner.notice:
            warnings.warn(self._runner.notice, stacklevel=3)

    @overload
    def run(
        self,
        feeds: Feeds | None = None,
        *,
        signature: str | None = None,
        timeout: float | None = None,
        on_device: Literal[False] = False,
    ) -> dict[str, NDArray[Any]]: ...
    @overload
    def run(
        self,
        feeds: Feeds | None = None,
        *,
        signature: str | None = None,
        timeout: float | None = None,
        on_device: bool,
    ) -> dict[str, NDArray[Any] | DeviceArray]: ...
    def run(
        self,
        feeds: Feeds | None = None,
        *,
        signature: str | None = None,
        timeout: float | None = None,
        on_device: bool = False,
    ) -> dict[str, Any]:
        """The outputs of a signature, by name. A feed must not be changed while this runs.

        With `on_device`, all outputs but strings stay on the GPU.
        """
        key = signature or None
        if key not in self._interfaces:
            self._runner.run(signature or "", [], 0, False)  # It raises the error that says why.
        interface = self._interfaces[key]
        if feeds is not None and not isinstance(feeds, Mapping):
            names = ", ".join(repr(spec.name) for spec in interface.inputs)
            raise TypeError(f"feeds are a dictionary of arrays, with the keys {names}")
        tensors = []
        for given, value in (feeds or {}).items():
            name, dtype = self._targets[key].get(given.removesuffix(":0"), (given, None))
            tensors.append(
                (
                    name,
                    (self._is_on_gpu and device_tensor(given, value))
                    or to_tensor(given, value, dtype),
                )
            )
        results = self._runner.run(signature or "", tensors, seconds_of(timeout), on_device)
        return {
            spec.name: DeviceArray(result, self._runner)
            if result.is_on_device
            else to_array(result)
            for spec, result in zip(interface.outputs, results, strict=True)
        }

    def to_device(self, array: ArrayLike) -> DeviceArray:
        """A copy on the session's GPU, which any number of runs may take as a feed."""
        return DeviceArray(self._runner.move(to_tensor("array", array), True), self._runner)

    def __getstate__(self) -> _Recipe:
        return self._recipe

    def __setstate__(self, recipe: _Recipe) -> None:
        source = recipe.source.unpacked()
        self._start(recipe, source, source.load())

    def __repr__(self) -> str:
        return f"Session(inputs={self.inputs}, outputs={self.outputs})"
