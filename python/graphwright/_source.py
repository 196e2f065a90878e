"""From whatever the caller holds to an imported model."""

import contextlib
import glob
import mmap
import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from graphwright import _native, _tensorflow
from graphwright._arrays import to_tensor
from graphwright._errors import FileError, InvalidError, MissingFileError
from graphwright._snapshot import Snapshot


class Message(Protocol):
    """A GraphDef or a MetaGraphDef."""

    def SerializeToString(self) -> bytes: ...


class Function(Protocol):
    """A ConcreteFunction, or a tf.function with an input signature."""

    @property
    def function_type(self) -> object: ...


PathLike = str | os.PathLike[str]
ModelLike = PathLike | bytes | bytearray | memoryview | Message | Function
Names = str | Sequence[str]
RuleSources = PathLike | Sequence[PathLike]  # A str may also be the text of a rule file.
Shapes = Mapping[str, Sequence[int | None]]


def listed(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _is_text(values: Sequence[object]) -> bool:
    return any(isinstance(value, str | bytes) for value in values)


def read_bytes(path: PathLike) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        kind = MissingFileError if isinstance(error, FileNotFoundError) else FileError
        raise kind(f"cannot read '{path}': {error.strerror}") from None


def _keep(path: PathLike) -> bytes | Snapshot:
    """A large file would double the memory that its weights take."""
    with contextlib.suppress(OSError):  # A container may have no folder for temporary files.
        if os.path.getsize(path) > 16 << 20:
            return Snapshot(Path(path))
    return read_bytes(path)


def _weight_files(path: Path, data: bytes | mmap.mmap) -> set[Path]:
    """The files that a graph's text names, if that is what `path` holds."""
    if not re.match(rb"(?:\xef\xbb\xbf)?(?:\s|#[^\r\n]*[\r\n])*graphwright\s", data):
        return set()
    # The first two alternatives skip comments and other strings.
    found = re.findall(rb'#.*|"(?:\\.|[^"\\])*"|\{\s*file\s*"((?:\\.|[^"\\])*)"', data)
    names = (name.decode("unicode_escape").encode("latin-1") for name in found if name)
    return {path.parent / os.fsdecode(name) for name in names}


def _asset_files(folder: Path) -> list[Path]:
    """Not those that link to somewhere else, which the model may not read either."""
    # In a download cache every file is a link into one store, the model's own file too.
    homes = [folder.resolve(), (folder / "saved_model.pb").resolve().parent]
    files = (path for path in folder.glob("assets/**/*") if path.is_file())
    return [path for path in files if any(map(path.resolve().is_relative_to, homes))]


@dataclass(frozen=True)
class Selection:
    """Which part of a model to import; docs/formats.md describes each field."""

    inputs: list[str]
    outputs: list[str]
    shapes: Shapes
    fix: Mapping[str, ArrayLike]
    signatures: list[str]
    tags: list[str]
    dequantize: bool
    state_as_io: bool
    keeps_endpoints: bool
    float32: bool = False

    def to_native(self) -> _native.ImportOptions:
        options = _native.ImportOptions()
        options.inputs, options.outputs, options.tags = self.inputs, self.outputs, self.tags
        options.signature, *options.more_signatures = self.signatures or [""]
        options.dequantize, options.state_as_io = self.dequantize, self.state_as_io
        options.float32 = self.float32
        if not self.keeps_endpoints:
            options.leave_out_endpoints()
        for name, shape in self.shapes.items():
            if any(size is not None and size < -1 for size in shape):
                raise InvalidError(f"the shape of '{name}' has a negative size")
            options.set_shape(name, [-1 if size is None else size for size in shape])
        for name, value in self.fix.items():
            if isinstance(value, str | bool | int | float):  # As text, it takes the tensor's type.
                options.fix(name, str(value))
            elif isinstance(value, list | tuple) and np.ndim(value) == 1 and not _is_text(value):
                options.fix(name, f"[{','.join(map(str, value))}]")
            else:
                options.fix(name, to_tensor(name, value))
        return options


@dataclass(frozen=True)
class Source:
    model: str | bytes | Snapshot  # A path, or a file's contents.
    checkpoint: str | None
    selection: Selection
    # If there are any, the two paths name these and not files on the disk.
    files: dict[str, bytes | Snapshot] = field(default_factory=dict)
    # Holds the files that the paths name, for as long as this source lives.
    temporary: tempfile.TemporaryDirectory[str] | None = None

    @staticmethod
    def written_by(save: Callable[[str], object], selection: Selection) -> "Source":
        """A SavedModel that `save` writes to a temporary folder."""
        temporary = tempfile.TemporaryDirectory(prefix="graphwright-")
        save(temporary.name)
        return Source(temporary.name, None, selection, temporary=temporary)

    @staticmethod
    def of(model: ModelLike, checkpoint: PathLike | None, selection: Selection) -> "Source":
        prefix = None if checkpoint is None else os.fsdecode(checkpoint)
        if isinstance(model, str | os.PathLike):
            return Source(os.fsdecode(model), prefix, selection)
        if isinstance(model, bytes | bytearray | memoryview):
            return Source(bytes(model), prefix, selection)
        if hasattr(model, "SerializeToString"):
            return Source(model.SerializeToString(), prefix, selection)
        if not _tensorflow.is_function(model):
            hint = "; export() it as a SavedModel first" if hasattr(model, "export") else ""
            raise TypeError(
                "a model is a path, bytes, a GraphDef or a ConcreteFunction,"
                f" not {type(model).__name__}{hint}"
            )
        if _tensorflow.uses_tables(model):
            return Source.written_by(lambda folder: _tensorflow.save(model, folder), selection)
        data, inputs, outputs = _tensorflow.freeze(model)
        if not selection.inputs and not selection.outputs:
            selection = replace(selection, inputs=[n for n in inputs if n not in selection.fix])
        return Source(data, prefix, replace(selection, outputs=selection.outputs or outputs))

    def unpacked(self) -> "Source":
        """The same with its files on the disk."""
        if not self.files:
            return self
        temporary = tempfile.TemporaryDirectory(prefix="graphwright-")
        for name, data in self.files.items():
            Path(temporary.name, name).parent.mkdir(parents=True, exist_ok=True)
            Path(temporary.name, name).write_bytes(bytes(data))
        model = self.model
        if isinstance(model, str):
            model = os.path.join(temporary.name, model)
        checkpoint = self.checkpoint and os.path.join(temporary.name, self.checkpoint)
        return Source(model, checkpoint, self.selection, temporary=temporary)

    def has_assets(self) -> bool:
        return any(name.startswith("model/assets/") for name in self.files)

    def load(self) -> _native.Model:
        options = self.selection.to_native()
        if self.checkpoint is not None:
            options.set_checkpoint(self.checkpoint)
        if not isinstance(self.model, str):
            return _native.Model.from_bytes(bytes(self.model), options)
        return _native.Model.load(self.model, options)

    def self_contained(self) -> "Source":
        """The same with its files read, for a machine or a time that does not have them."""
        model, checkpoint, files = self.model, self.checkpoint, {}
        if isinstance(model, str):
            path = Path(model)
            folder = path if path.is_dir() else path.parent
            # A SavedModel may be named by its file, and that need not have the usual name.
            parts = [*folder.glob("saved_model.pb*")] if path.is_dir() else [path]
            parts += folder.glob("variables/variables.*")
            if path.is_dir() or path.name.startswith("saved_model.pb"):
                parts += _asset_files(folder)
            if not path.is_dir():
                model = _keep(path)
                parts += _weight_files(path, model.pages if isinstance(model, Snapshot) else model)
            if parts != [path]:
                files = {f"model/{part.relative_to(folder)}": _keep(part) for part in parts}
                model = f"model/{path.relative_to(folder)}"
        if checkpoint is not None:
            prefix = checkpoint.removesuffix(".index")
            for name in [f"{prefix}.index", *glob.glob(f"{glob.escape(prefix)}.data-*")]:
                files["checkpoint" + name.removeprefix(prefix)] = _keep(name)
            checkpoint = "checkpoint"
        return Source(model, checkpoint, self.selection, files)


def _is_rule_text(source: PathLike) -> bool:
    return (
        isinstance(source, str) and ("{" in source or "\n" in source) and not os.path.exists(source)
    )


def _read_rules(source: PathLike, position: int) -> tuple[str, bytes]:
    """A rule file's name in messages, and its text."""
    if _is_rule_text(source):
        return f"<rules {position}>", str(source).encode()
    return os.fsdecode(source), read_bytes(source)


@dataclass(frozen=True)
class Rules:
    """Which rules and passes run."""

    files: list[tuple[str, bytes]]
    disable: list[str]
    exact: bool
    strip_debug: bool

    @staticmethod
    def read(sources: RuleSources, disable: Names, exact: bool, strip_debug: bool) -> "Rules":
        sources = [sources] if isinstance(sources, str | os.PathLike) else sources
        files = [_read_rules(source, position) for position, source in enumerate(sources, 1)]
        return Rules(files, listed(disable), exact, strip_debug)

    def to_native(self) -> _native.OptimizeOptions:
        options = _native.OptimizeOptions()
        for name, text in self.files:
            options.add_rules(name, text)
        options.disable(self.disable)
        options.exact, options.strip_debug = self.exact, self.strip_debug
        return options


def seconds_of(timeout: float | None) -> float:
    if timeout is not None and not timeout > 0:
        raise InvalidError(f"timeout must be positive, not {timeout}")
    return timeout or 0
