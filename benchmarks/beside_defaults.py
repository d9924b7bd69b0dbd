"""The Python package beside SDV's and sbi's models, all with their default settings.

    beside_defaults.py tables TRAINING.csv HELD_OUT.csv TARGET [MODEL...]
    beside_defaults.py posterior [MODEL...]

It needs the tapeflow package, sdv, sbi and scikit-learn. docs/evaluation.md defines the figures.
"""
import contextlib
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import tapeflow
from table_quality import detection, judge

SIMULATIONS, OBSERVATIONS, DRAWS = 10_000, 10, 2_000


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    with contextlib.redirect_stdout(sys.stderr):
        result = work()
    return result, time.perf_counter() - started


def report(name: str, **figures: float) -> None:
    print(f"{name:16}", *(f"{key} {value:.3f} " for key, value in figures.items()), flush=True)


# ---- Tables ----


def table_fitter(name: str, training: pd.DataFrame) -> Callable[[], Any]:
    """Imports, and SDV's detection of the columns' types, are not timed."""
    if name == "tapeflow":
        return partial(tapeflow.fit, training, quiet=True)
    from sdv import single_table
    from sdv.metadata import Metadata

    metadata = Metadata.detect_from_dataframes({"table": training})
    model = getattr(single_table, name + "Synthesizer")(metadata)

    def fit() -> Callable[[int], pd.DataFrame]:
        model.fit({"table": training})
        return lambda rows: model.sample(rows)["table"]

    return fit


def tables(training_path: str, held_out_path: str, target: str, *names: str) -> None:
    training, held_out = pd.read_csv(training_path), pd.read_csv(held_out_path)
    for name in names or ["tapeflow", "GaussianCopula", "TVAE", "CTGAN"]:
        model, train_s = timed(table_fitter(name, training))
        samples, sample_s = timed(partial(getattr(model, "sample", model), len(training)))
        figures = judge(samples, training, held_out, target)
        report(name, train_s=train_s, sample_s=sample_s, **figures)


# ---- The two moons of Greenberg, Nonnenmacher and Macke (2019), whose posterior is known ----


def arc(random: np.random.Generator, count: int) -> np.ndarray:
    angle, radius = random.uniform(-np.pi / 2, np.pi / 2, count), random.normal(0.1, 0.01, count)
    return np.c_[radius * np.cos(angle) + 0.25, radius * np.sin(angle)]


def simulate(random: np.random.Generator, theta: np.ndarray) -> np.ndarray:
    a, b = theta.T
    return arc(random, len(theta)) + np.c_[-abs(a + b), b - a] / np.sqrt(2)


def exact_posterior(random: np.random.Generator, x: np.ndarray) -> np.ndarray:
    """Undoes the simulator for fresh noise, and keeps what the prior allows."""
    minus_size, difference = (x - arc(random, 100 * DRAWS)).T * np.sqrt(2)
    total = minus_size * random.choice([-1, 1], len(difference))
    theta = np.c_[total - difference, total + difference] / 2
    return theta[(minus_size <= 0) & (abs(theta) <= 1).all(1)][:DRAWS]


Posterior = Callable[[np.ndarray], np.ndarray]


def fit_tapeflow(theta: np.ndarray, x: np.ndarray) -> Posterior:
    model = tapeflow.fit(np.c_[theta, x], condition=[2, 3], quiet=True)
    return lambda seen: model.sample(DRAWS, given={2: seen[0], 3: seen[1]})[:, :2]


def sbi_fitter() -> Callable[[np.ndarray, np.ndarray], Posterior]:
    import torch
    from sbi.inference import NPE
    from sbi.utils import BoxUniform

    def fit(theta: np.ndarray, x: np.ndarray) -> Posterior:
        inference = NPE(BoxUniform(-torch.ones(2), torch.ones(2)))
        inference.append_simulations(torch.tensor(theta).float(), torch.tensor(x).float()).train()
        learnt = inference.build_posterior()
        return lambda seen: learnt.sample((DRAWS,), x=torch.tensor(seen).float()).numpy()

    return fit


def posterior(*names: str) -> None:
    for name in names or ["tapeflow", "sbi"]:
        random = np.random.default_rng(0)
        theta = random.uniform(-1, 1, (SIMULATIONS + OBSERVATIONS, 2))
        x = simulate(random, theta)
        fit = fit_tapeflow if name == "tapeflow" else sbi_fitter()
        draw, train_s = timed(partial(fit, theta[:SIMULATIONS], x[:SIMULATIONS]))
        drawn, seconds = zip(*(timed(partial(draw, seen)) for seen in x[SIMULATIONS:]))
        scores = [
            detection(pd.DataFrame(samples), pd.DataFrame(exact_posterior(random, seen)), [])
            for samples, seen in zip(drawn, x[SIMULATIONS:])
        ]
        report(name, train_s=train_s, sample_s=sum(seconds), detection=float(np.mean(scores)))


if __name__ == "__main__":
    jobs: dict[str, Callable[..., None]] = {"tables": tables, "posterior": posterior}
    if len(sys.argv) < 2 or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    jobs[sys.argv[1]](*sys.argv[2:])
