"""Installs the peers, and runs each contestant in a process of its own."""

import json
import os
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np

from tools.benchmarks.models import CACHE, ROOT
from tools.benchmarks.peers.workload import Workload

# Without their dependencies, which would replace TensorFlow's NumPy and protobuf.
CONVERTER_PACKAGES = ("tf2onnx==1.17.0", "onnx==1.19.1")
SECONDS_TO_LOAD = 600


class UnavailableError(Exception):
    """Why an engine has no time for a model."""


@dataclass(frozen=True)
class Peer:
    title: str
    packages: tuple[str, ...] = ()  # None for those that come with TensorFlow.
    needs: str = ""  # The format that it reads.
    reads_tflite: bool = True
    pip_flags: tuple[str, ...] = ()

    def python_path(self) -> str:
        return python_path_with(self.packages, *self.pip_flags)


PEERS = {
    "tensorflow": Peer("TensorFlow", reads_tflite=False),
    "xla": Peer("XLA", reads_tflite=False),
    "litert": Peer("LiteRT", ("ai-edge-litert==2.4.1",), "tflite"),
    "onnxruntime": Peer("ONNX Runtime", ("onnxruntime==1.32.0",), "onnx"),
    # OpenVINO depends on a package that sends telemetry, and runs without it.
    "openvino": Peer("OpenVINO", ("openvino==2026.5.1", "numpy<2.4"), pip_flags=("--no-deps",)),
    "iree": Peer("IREE", ("iree-base-compiler[onnx]==3.14.0", "iree-base-runtime==3.14.0"), "onnx"),
}


TFLITE_REFERENCE = Peer("TFLite's reference kernels")


class Engine(Protocol):
    outputs: list[np.ndarray]

    def median_ms(self, seconds: float) -> float: ...
    def close(self) -> None: ...


def _succeeds(*words: object, log: Path, **environment: str) -> bool:
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as file:
        command, env = list(map(str, words)), os.environ | environment
        return subprocess.run(command, stdout=file, stderr=file, env=env).returncode == 0


@cache
def _installed(packages: tuple[str, ...], *flags: str) -> Path | None:
    """A folder with these packages from PyPI, and no others."""
    folder = CACHE / "packages" / "+".join(packages)
    pip = [sys.executable, "-m", "pip", "install", *flags, "--target", folder, *packages]
    done = folder.exists() or _succeeds(*pip, log=folder.parent / f"{folder.name}.log")
    return folder if done else None


def python_path_with(packages: tuple[str, ...], *flags: str) -> str:
    folder = _installed(packages, *flags) if packages else ROOT
    if folder is None:
        raise UnavailableError("not installed")
    return f"{folder}:{ROOT}"


def _convert(workload: Workload, kind: str) -> None:
    log = workload.file(f"{kind}.log")
    if not log.exists():
        path = python_path_with(CONVERTER_PACKAGES if kind == "onnx" else (), "--no-deps")
        command = [sys.executable, "-m", "tools.benchmarks.peers.convert", kind, workload.to_json()]
        _succeeds(*command, log=log, PYTHONPATH=path)
    if not workload.file(f"model.{kind}").exists():
        raise UnavailableError("does not convert")


class PeerProcess:
    """It is stopped between its turns, so that its spinning threads take no one's core."""

    def __init__(self, name: str, workload: Workload, threads: int):
        peer = PEERS.get(name, TFLITE_REFERENCE)
        if workload.is_tflite and not peer.reads_tflite:
            raise UnavailableError("no TFLite")
        if peer.needs and not workload.model.endswith(peer.needs):
            _convert(workload, peer.needs)
        isolated = ["-S"] if peer.packages else []  # Out of sight of TensorFlow's packages.
        arguments = ["-m", "tools.benchmarks.peers.worker", name, str(threads), workload.to_json()]
        with workload.file(f"{name}.log").open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, *isolated, *arguments],
                env=os.environ | {"PYTHONPATH": peer.python_path()},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            )
        watchdog = threading.Timer(SECONDS_TO_LOAD, self.close)
        watchdog.start()
        try:
            self._await_answer()
        finally:
            watchdog.cancel()
        with np.load(workload.file(f"{name}.npz")) as arrays:
            self.outputs = list(arrays.values())

    def _await_answer(self) -> str:
        assert self._process.stdout
        answer: str = self._process.stdout.readline()
        if not answer:
            raise UnavailableError("cannot run it")
        self._process.send_signal(signal.SIGSTOP)
        return answer

    def median_ms(self, seconds: float) -> float:
        self._process.send_signal(signal.SIGCONT)
        print(seconds, file=self._process.stdin, flush=True)
        return float(self._await_answer())

    def close(self) -> None:
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()


class Graphwright:
    def __init__(self, tool: Path, workload: Workload, threads: int, cpu: str):
        self._tool = tool
        self._flags = [workload.model, "--feed", workload.file("feeds.npz"), "--threads", threads]
        self._flags += ["--outputs", ",".join(workload.outputs), *(["--cpu", cpu] if cpu else [])]
        self._call("run", "-o", workload.file("graphwright.npz"))
        with np.load(workload.file("graphwright.npz")) as arrays:
            self.outputs = list(arrays.values())

    def _call(self, command: str, *flags: object) -> str:
        words = [str(word) for word in (self._tool, command, *self._flags, *flags)]
        return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout

    def median_ms(self, seconds: float) -> float:
        return float(json.loads(self._call("bench", "--json", "--seconds", seconds))["median_ms"])

    def direct_flops(self) -> int:
        """Of the model as it is written, before any rewrite saves work."""
        report = self._call("bench", "--json", "--profile", "--runs", 1, "--no-optimize", "--exact")
        kernels = json.loads(report)["profile"]
        return sum(
            kernel["flops"]
            for kernel in kernels
            if any("Conv" in op or "MatMul" in op for op in kernel["ops"])
        )

    def close(self) -> None:
        pass
