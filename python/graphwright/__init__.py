"""Rewrites, audits and runs TensorFlow models."""

from graphwright import _native
from graphwright._audit import (
    Audit,
    Explanation,
    Fired,
    Missed,
    Recognised,
    Training,
    Verification,
    Weights,
)
from graphwright._device import DeviceArray
from graphwright._errors import (
    DeadlineError,
    Error,
    ExistingFileError,
    FileError,
    InvalidError,
    MissingFileError,
    UnsupportedError,
)
from graphwright._optimize import Result, optimize
from graphwright._session import Session, Signature, TensorSpec

__version__: str = _native.version

__all__ = [
    "Audit",
    "DeadlineError",
    "DeviceArray",
    "Error",
    "ExistingFileError",
    "Explanation",
    "FileError",
    "Fired",
    "InvalidError",
    "Missed",
    "MissingFileError",
    "Recognised",
    "Result",
    "Session",
    "Signature",
    "TensorSpec",
    "Training",
    "UnsupportedError",
    "Verification",
    "Weights",
    "optimize",
]

# Tracebacks and pickles then use the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__
