"""These tests use the installed package, and the tools that came with it."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
# A background job starts with SIGINT ignored, and the tests of Ctrl-C would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).resolve().parents[2]
QUICK = {"steps": 30, "width": 32, "depth": 1, "threads": 1, "quiet": True}


def tool(command):
    words = shlex.split("tapeflow-" + command)
    result = subprocess.run(words, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def pets():
    random = np.random.default_rng(0)
    kind = random.choice(["cat", "dog"], 600)
    age = random.integers(1, 60, 600)
    mass = np.where(kind == "dog", 30, 4) + age / 20 + random.normal(0, 0.3, 600)
    return pd.DataFrame({"kind": kind, "age": age, "mass": mass.round(2)})


@pytest.fixture(scope="session")
def model(pets):
    import tapeflow

    return tapeflow.fit(pets, **QUICK | {"steps": 300, "lr": 0.02})
