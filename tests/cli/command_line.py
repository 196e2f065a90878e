"""Calls the command line from tests."""

import os
import subprocess
from pathlib import Path

# Under Bazel a test starts in its runfiles; plain pytest starts in the checkout.
TOOL = Path("tools/graphwright" if "TEST_SRCDIR" in os.environ else "bazel-bin/tools/graphwright")
TOOL = TOOL.absolute()


def graphwright(*words: object, status: int = 0, **options) -> subprocess.CompletedProcess[str]:
    """Runs the command line, which must exit with `status`."""
    done = subprocess.run(
        [TOOL, *map(str, words)], capture_output=True, text=True, errors="replace", **options
    )
    assert done.returncode == status, f"{words[:1]} exited with {done.returncode}: {done.stderr}"
    return done
