#!/usr/bin/env python3
"""Writes compile_commands.json for clangd: tools/bazel run //tools:compile_commands"""

import json
import os
import subprocess
from pathlib import Path

GCC_ONLY_FLAGS = {"-fno-canonical-system-headers"}


def main() -> None:
    root = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"])

    def bazel(*words: str) -> bytes:
        return subprocess.check_output([root / "tools/bazel", *words], cwd=root)

    bazel("build", "//formats:protoc")  # Sources include its header.
    # Only C++ targets: analysing the Python tests would install TensorFlow.
    targets = bazel("query", 'kind("cc_.* rule", //...)').decode().split()
    query = f'mnemonic("CppCompile", set({" ".join(targets)}))'
    actions = json.loads(bazel("aquery", "--output=jsonproto", "--noinclude_artifacts", query))

    commands = {}
    for action in actions["actions"]:
        arguments = [word for word in action["arguments"] if word not in GCC_ONLY_FLAGS]
        source = arguments[arguments.index("-c") + 1]
        commands[source] = {"directory": str(root), "file": source, "arguments": arguments}
    path = root / "compile_commands.json"
    path.write_text(json.dumps([commands[source] for source in sorted(commands)], indent=1) + "\n")
    print(f"Wrote {len(commands)} commands to {path}")


if __name__ == "__main__":
    main()
