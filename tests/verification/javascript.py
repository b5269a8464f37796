"""Runs the second checker, docs/external/recheck.js."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

EXTERNAL = Path(__file__).parents[2] / "docs" / "external"
needs_node = pytest.mark.skipif(shutil.which("node") is None, reason="needs Node.js")


def node(*words):
    return subprocess.run(["node", *words], capture_output=True, encoding="utf-8")


def recheck(*paths):
    """For each file, its verdict, claims and reason."""
    done = node(EXTERNAL / "recheck.js", "--json", *paths)
    assert not done.stderr, done.stderr
    return [json.loads(line) for line in done.stdout.split("\n")[:-1]]
