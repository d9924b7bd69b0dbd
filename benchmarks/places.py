"""The held-out negative log-density per steradian of places, beside a kernel estimate's.

    places.py FILE.csv [--splits N] [--peer SECONDS]

FILE has a header, and the columns latitude and longitude. Each split holds out a random tenth of
the rows. With --peer, Riemannian flow matching also trains for so long, which needs PyTorch and
Meta's flow_matching.
"""
import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[np.float64]

sys.path.append(str(Path(__file__).parent / "peers"))

BANDWIDTHS = np.radians([0.1, 0.3, 0.7, 1.5, 3, 7, 20, 90])


def unit_vectors(places: Array) -> Array:
    up, across = np.radians(places).T
    return np.stack([np.cos(up) * np.cos(across), np.cos(up) * np.sin(across), np.sin(up)], 1)


def kernel_estimate(train: Array, test: Array) -> float:
    """Von Mises-Fisher kernels, whose bandwidths are mixed to predict each row from the unequal."""

    def densities(gaps: Array) -> Array:
        areas = 2 * np.pi * BANDWIDTHS**2 * -np.expm1(-2 / BANDWIDTHS**2)
        means = [np.exp(np.maximum(-gaps / each**2, -80)).mean(1) for each in BANDWIDTHS]
        return np.asarray(np.stack(means, 1) / areas)

    own = 1 - unit_vectors(train) @ unit_vectors(train).T
    left_out = densities(np.where(own < 1e-13, np.inf, own))
    weights = np.ones(len(BANDWIDTHS))
    for _ in range(200):
        weights = (left_out * weights / (left_out @ weights)[:, None]).mean(0)
    gaps = 1 - unit_vectors(test) @ unit_vectors(train).T
    return float(-np.log(densities(gaps) @ weights).mean())


def tapeflow(train: Array, test: Array, tools: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:

        def call(tool: str, words: str) -> float:
            started = time.perf_counter()
            command = [str(tools.resolve() / f"tapeflow-{tool}"), "--quiet", *words.split()]
            subprocess.run(command, check=True, cwd=folder)
            return time.perf_counter() - started

        for name, rows in ("train", train), ("test", test):
            pd.DataFrame(rows, columns=["lat", "lon"]).to_csv(f"{folder}/{name}.csv", index=False)
        seconds = {
            "training s": call("train", "train.csv --sphere lat,lon -o model"),
            "scoring s": call("logp", "model test.csv -o scores.npy"),
            "10,000 samples s": call("sample", "model -n 10000 -o samples.npy"),
        }
        return {"tapeflow": -np.load(f"{folder}/scores.npy").mean(), **seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--peer", type=float, metavar="SECONDS")
    parser.add_argument("--tools", type=Path, default=Path(__file__).parent.parent / "build/tools")
    options = parser.parse_args()
    places = pd.read_csv(options.file, comment="#").to_numpy(float)
    results = []
    for split in range(options.splits):
        order = np.random.default_rng(split).permutation(len(places))
        test, train = np.split(places[order], [len(places) // 10])
        figures = {"kernels": kernel_estimate(train, test), **tapeflow(train, test, options.tools)}
        if options.peer:
            from torch_sphere import riemannian_flow

            figures |= riemannian_flow(unit_vectors(train), unit_vectors(test), options.peer)
        results.append(figures)
    table = pd.DataFrame(results)
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
