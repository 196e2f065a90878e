"""A GraphDef without its large weights, which are drawn again where it is used. Needs only NumPy.

A model is two files. NAME.skeleton has the GraphDef's bytes but for those weights. NAME.json lists
the nodes, for the peers, and says where each large weight lies in the whole GraphDef.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Node = dict[str, Any]
TOKENS = 1000


@dataclass(frozen=True)
class SeededModel:
    """Its input is `x`, and its output `Identity`."""

    graph_def: bytes
    nodes: list[Node]
    flops: int

    @classmethod
    def load(cls, stem: Path) -> "SeededModel":
        description = json.loads(stem.with_suffix(".json").read_text())
        data = bytearray(stem.with_suffix(".skeleton").read_bytes())
        generator = np.random.default_rng(0)
        for node in description["nodes"]:  # In the order of their offsets.
            if "deviation" in node:
                draws = generator.standard_normal(node["shape"], np.float32)
                weights = draws * np.float32(node["deviation"]) + np.float32(node["mean"])
                data[node["offset"] : node["offset"]] = weights.tobytes()
        return cls(bytes(data), description["nodes"], description["flops"])

    def constant(self, node: Node) -> np.ndarray:
        if "offset" not in node:
            return np.array(node["values"], node["dtype"]).reshape(node["shape"])
        count = int(np.prod(node["shape"]))
        flat = np.frombuffer(self.graph_def, node["dtype"], count, node["offset"])
        return flat.reshape(node["shape"]).copy()

    def feed(self) -> np.ndarray:
        x = next(node for node in self.nodes if node["op"] == "Placeholder")
        values = np.random.default_rng(1).random(x["shape"])
        return np.asarray(values if x["dtype"] == "float32" else values * TOKENS, x["dtype"])
