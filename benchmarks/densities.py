"""How near tapeflow-train comes to densities that are known, and how soon. It needs NumPy.

    densities.py [NAME ...] [--rows N] [--seed N] [-- OPTIONS OF tapeflow-train]

Each seed draws other densities. The excess is the mean of log(true density / model's density) over
fresh rows, in nats. The tools must be on PATH.
"""
import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[np.float64]
HELD_OUT = 10000


def checkerboard(random: Generator, rows: int) -> tuple[Array, Array]:
    """Eight unit squares, turned and shifted."""
    angle, shift = random.uniform(0, 2 * np.pi), random.normal(0, 3, 2)
    x = random.uniform(-2, 2, rows)
    y = random.uniform(-2, -1, rows) + 2 * random.integers(0, 2, rows) + np.floor(x) % 2
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return np.c_[x, y] @ turn + shift, np.full(rows, -np.log(8))


def mixture(d: int, count: int, size: float, random: Generator, rows: int) -> tuple[Array, Array]:
    """Equally likely Gaussians of random places and shapes."""
    means = random.normal(0, 2, (count, d))
    factors = size * (0.7 * np.eye(d) + random.normal(0, 0.5 / np.sqrt(d), (count, d, d)))
    which = random.integers(0, count, rows)
    x = means[which] + np.einsum("nij,nj->ni", factors[which], random.normal(size=(rows, d)))
    each = [
        -0.5 * np.square(np.linalg.solve(factor, (x - mean).T)).sum(0)
        - np.linalg.slogdet(factor)[1]
        for mean, factor in zip(means, factors)
    ]
    return x, np.logaddexp.reduce(each, 0) - np.log(count) - d / 2 * np.log(2 * np.pi)


DENSITIES: dict[str, Callable[[Generator, int], tuple[Array, Array]]] = {
    "checkerboard": checkerboard,
    "clusters-2d": partial(mixture, 2, 20, 0.15),
    "clusters-3d": partial(mixture, 3, 12, 0.3),
    "gaussian-2d": partial(mixture, 2, 1, 1),
    "gaussian-6d": partial(mixture, 6, 1, 1),
}


def measure(name: str, rows: int, seed: int, options: list[str], folder: Path) -> str:
    x, truth = DENSITIES[name](np.random.default_rng(seed), HELD_OUT + rows)
    for file, part in [("held-out.csv", x[:HELD_OUT]), ("training.csv", x[HELD_OUT:])]:
        np.savetxt(folder / file, part, "%.6f", ",")
    run = partial(subprocess.run, cwd=folder, check=True)
    started = time.perf_counter()
    run(["tapeflow-train", "training.csv", "-o", "model", "--force", "--quiet", *options])
    seconds = time.perf_counter() - started
    run(["tapeflow-logp", "model", "held-out.csv", "-o", "logp.npy", "--quiet"])
    excess = truth[:HELD_OUT] - np.load(folder / "logp.npy").reshape(HELD_OUT, -1)[:, 0]
    error = excess.std() / np.sqrt(HELD_OUT)
    return f"{name:<14}{seconds:6.1f} s   excess {excess.mean():.3f} +- {error:.3f}"


def main() -> None:
    cut = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("names", nargs="*", default=list(DENSITIES))
    parser.add_argument("--rows", type=int, default=100000)
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args(sys.argv[1:cut])
    if not set(asked.names) <= set(DENSITIES):
        parser.error(f"the densities are {', '.join(DENSITIES)}")
    with tempfile.TemporaryDirectory() as folder:
        for name in asked.names:
            line = measure(name, asked.rows, asked.seed, sys.argv[cut + 1 :], Path(folder))
            print(line, flush=True)


if __name__ == "__main__":
    main()
