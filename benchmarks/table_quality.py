"""How good a model tapeflow-train makes of a numeric table, on rows that it never saw.

    python table_quality.py winequality-white.csv --columns 11 [-- OPTIONS OF tapeflow-train]

Each split gives three quarters of the distinct rows to training. It needs pandas and scikit-learn.
"""
import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import NearestNeighbors

TOOLS = Path(__file__).resolve().parent.parent / "build/tools"


def run(tool: str, *words: object) -> float:
    started = time.perf_counter()
    subprocess.run([TOOLS / f"tapeflow-{tool}", "--quiet", *map(str, words)], check=True)
    return time.perf_counter() - started


def auc(samples: np.ndarray, held_out: np.ndarray) -> float:
    """How well a classifier tells samples from as many real rows. 0.5 is perfect."""
    rows = np.r_[samples[: len(held_out)], held_out]
    is_real = np.arange(len(rows)) >= len(held_out)
    classifier = HistGradientBoostingClassifier(random_state=0)
    return cross_val_score(classifier, rows, is_real, cv=4, scoring="roc_auc").mean()


def nearness(samples: np.ndarray, training: np.ndarray, held_out: np.ndarray) -> float:
    """The median distance to a training row, of samples over held-out rows. Copies give 0."""
    spread = training.std(axis=0)
    search = NearestNeighbors(n_neighbors=1).fit(training / spread)
    near = [np.median(search.kneighbors(rows / spread)[0]) for rows in (samples, held_out)]
    return float(near[0] / near[1])


def best_mixture(training: np.ndarray, held_out: np.ndarray) -> float:
    """The lowest held-out negative log-likelihood of Gaussian mixtures of 1 to 32 parts."""
    mean, spread = training.mean(axis=0), training.std(axis=0)
    mixtures = [GaussianMixture(parts, random_state=0) for parts in (1, 2, 4, 6, 8, 12, 16, 32)]
    scores = [m.fit((training - mean) / spread).score((held_out - mean) / spread) for m in mixtures]
    return float(np.log(spread).sum() - max(scores))


def measure(rows: pd.DataFrame, split: int, options: list[str], folder: Path) -> dict[str, float]:
    rows = rows.sample(frac=1, random_state=split)
    training, held_out = rows[: len(rows) * 3 // 4], rows[len(rows) * 3 // 4 :]
    training.to_csv(folder / "training.csv", index=False)
    held_out.to_csv(folder / "held-out.csv", index=False)
    model = folder / "model.safetensors"
    seconds = run("train", folder / "training.csv", "-o", model, "--force", *options)
    seconds += run("sample", model, "-n", 5000, "--seed", split, "-o", folder / "samples.csv")
    run("logp", model, folder / "held-out.csv", "-o", folder / "logp.npy")
    samples = pd.read_csv(folder / "samples.csv").values
    return {
        "seconds": seconds,
        "auc": auc(samples, held_out.values),
        "nearness": nearness(samples, training.values, held_out.values),
        "nll": -np.load(folder / "logp.npy").mean(),
        "mixture_nll": best_mixture(training.values, held_out.values),
    }


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("table")
    parser.add_argument("--columns", type=int, help="use only so many, from the first")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("options", nargs="*")
    asked = parser.parse_intermixed_args()
    rows = pd.read_csv(asked.table, sep=None, engine="python").iloc[:, : asked.columns]
    with tempfile.TemporaryDirectory() as folder:
        results = pd.DataFrame(
            measure(rows.drop_duplicates(), split, asked.options, Path(folder))
            for split in range(asked.splits)
        )
    print(pd.concat([results, results.agg(["mean"])]).round(3))


if __name__ == "__main__":
    main()
