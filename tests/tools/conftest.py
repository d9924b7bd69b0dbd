"""Each test runs in a folder of its own. Models that many tests use are trained once."""
import numpy as np
import pandas as pd
import pytest
from harness import run


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Example:
    """A table in a file, and a model that has learnt it."""

    def __init__(self, folder, frame, options):
        self.frame = frame
        self.csv = folder / "data.csv"
        self.model = folder / "model.safetensors"
        frame.to_csv(self.csv, index=False)
        run(f"train {self.csv} -o {self.model} --width 32 --depth 1 --lr 0.01 {options}")


@pytest.fixture(scope="session")
def gaussian(tmp_path_factory):
    """Two correlated columns whose scales differ by a factor of a million."""
    mean = np.array([5e3, -0.002])
    scale = np.array([1e3, 1e-3])
    covariance = np.array([[1, 0.8], [0.8, 1]]) * np.outer(scale, scale)
    noise = np.random.default_rng(1).standard_normal((20000, 2))
    rows = mean + noise @ np.linalg.cholesky(covariance).T
    example = Example(
        tmp_path_factory.mktemp("gaussian"),
        pd.DataFrame(rows, columns=["large", "small"]),
        "--fourier-features 0 --steps 1500 --batch 256",
    )
    example.mean, example.covariance, example.scale = mean, covariance, scale
    return example


@pytest.fixture(scope="session")
def animals(tmp_path_factory):
    """Mass depends on a category, and on an age that the model is given."""
    random = np.random.default_rng(2)
    kind = random.choice(["cat", "dog"], 2000, p=[0.75, 0.25])
    age = random.uniform(1, 9, 2000).round(2)
    mass = np.where(kind == "dog", 40, 10) + 2 * age + random.normal(0, 1, 2000)
    frame = pd.DataFrame(
        {"kind": kind, "age": age, "mass": mass.round(2), "fleas": random.poisson(30, 2000)}
    )
    options = "--condition age --condition-dropout 0.2 --scale standard --fourier-features 0"
    return Example(tmp_path_factory.mktemp("animals"), frame, f"{options} --steps 1200 --batch 128")
