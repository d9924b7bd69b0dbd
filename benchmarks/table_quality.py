"""How good a model tapeflow-train makes of a table. It needs pandas, SciPy and scikit-learn.

    table_quality.py TABLE [HELD_OUT] [--target COLUMN] [--fill] [-- OPTIONS OF tapeflow-train]

Without HELD_OUT, each seed holds out a quarter of TABLE's distinct rows. docs/evaluation.md defines
the figures.
"""
import argparse
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import StratifiedKFold, cross_val_score

HIDDEN_SHARE = 0.3
SEEKERS = 1500

# A true value falls outside the second lowest and second highest of 39 draws 4 times in 40.
COMPLETIONS = 39

Figures = dict[str, float]


@dataclass
class Run:
    """One seed's model, and the files beside it."""

    tools: Path
    folder: Path
    seed: int
    options: list[str]

    @property
    def model(self) -> Path:
        return self.folder / "model.safetensors"

    def call(self, tool: str, *words: object) -> float:
        """Returns the seconds that the tool took."""
        command = [self.tools / f"tapeflow-{tool}", "--quiet", "--seed", self.seed, *words]
        started = time.perf_counter()
        subprocess.run(list(map(str, command)), check=True)
        return time.perf_counter() - started

    def save(self, name: str, texts: pd.DataFrame) -> pd.DataFrame:
        """Returns the table as pandas understands the file."""
        texts.to_csv(self.folder / name, index=False)
        return self.load(name)

    def load(self, name: str) -> pd.DataFrame:
        return pd.read_csv(self.folder / name, skip_blank_lines=False, low_memory=False)

    def train(self, name: str) -> float:
        return self.call("train", self.folder / name, "-o", self.model, "--force", *self.options)

    def sample(self, *words: object) -> tuple[pd.DataFrame, float]:
        seconds = self.call("sample", self.model, "-o", self.folder / "samples.csv", *words)
        return self.load("samples.csv"), seconds


def read_texts(path: str, columns: int | None) -> pd.DataFrame:
    """Cells stay as they are spelled, so that the tools see the user's own table."""
    table = pd.read_csv(path, sep=None, engine="python", dtype=str, keep_default_na=False)
    return table.iloc[:, :columns]


def is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def varying_numbers(table: pd.DataFrame) -> list[str]:
    return [name for name in table if is_number(table[name]) and table[name].nunique() > 1]


def is_date(column: pd.Series) -> bool:
    return bool(column.dropna().astype(str).str.match(r"\d{4}-\d\d-\d\d($|[ T])").all())


def encode(real: pd.DataFrame, *others: pd.DataFrame) -> tuple[list[pd.DataFrame], list[str]]:
    """All the tables as floats, with categories numbered alike, and the categories' names."""
    stack = pd.concat([real, *others], keys=range(1 + len(others)))[real.columns]
    categories = []
    for name in real:
        if is_number(real[name]):
            is_whole = (real[name].dropna() % 1 == 0).all()
            stack[name] = stack[name].astype(float).round() if is_whole else stack[name]
        elif is_date(real[name]):
            dates = pd.to_datetime(stack[name], utc=True, format="ISO8601")
            stack[name] = (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
        else:
            spelling = stack[name].astype(str).str.strip().str.lower()
            stack[name] = spelling.factorize(use_na_sentinel=False)[0]
            categories.append(name)
    return [stack.loc[k].astype(float) for k in range(1 + len(others))], categories


def tree_settings(rows: pd.DataFrame, categories: list[str]) -> dict[str, object]:
    """scikit-learn takes a category of too many levels only as a number."""
    few_levels = [name in categories and rows[name].max() < 255 for name in rows]
    return {"categorical_features": np.array(few_levels), "random_state": 0}


def detection(samples: pd.DataFrame, held_out: pd.DataFrame, categories: list[str]) -> float:
    each = min(len(samples), len(held_out))
    rows = pd.concat([samples.head(each), held_out.head(each)])
    classifier = HistGradientBoostingClassifier(**tree_settings(rows, categories))
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    is_sample = np.repeat([True, False], each)
    return cross_val_score(classifier, rows.values, is_sample, cv=folds, scoring="roc_auc").mean()


def total_variation(a: pd.DataFrame, b: pd.DataFrame) -> float:
    """Between the laws of the two tables' rows."""
    in_a, in_b = (table.value_counts(normalize=True) for table in (a, b))
    return 1 - np.minimum(*in_a.align(in_b, join="inner")).sum()


def shape(samples: pd.DataFrame, training: pd.DataFrame, categories: list[str]) -> float:
    def error(name: str) -> float:
        if name in categories:
            return total_variation(samples[[name]], training[[name]])
        return ks_2samp(samples[name].dropna(), training[name].dropna(), method="asymp").statistic

    return 100 * pd.Series(map(error, training)).mean()


def trend(samples: pd.DataFrame, training: pd.DataFrame, categories: list[str]) -> float:
    correlation_errors = (samples.corr() - training.corr()).abs() / 2
    coarse = [samples.copy(), training.copy()]
    for name in training.columns.difference(categories):
        inner_edges = np.linspace(training[name].min(), training[name].max(), 11)[1:-1]
        for table in coarse:
            table[name] = np.searchsorted(inner_edges, table[name], side="right")

    def error(pair: tuple[str, str]) -> float:
        if set(pair).isdisjoint(categories):
            return correlation_errors.loc[pair]
        return total_variation(*(table[list(pair)] for table in coarse))

    return 100 * pd.Series(map(error, combinations(training, 2)), dtype=float).mean()


def nearer(
    samples: pd.DataFrame, training: pd.DataFrame, held_out: pd.DataFrame, categories: list[str]
) -> float:
    units = training.std(ddof=0).clip(lower=1e-30).mask(training.columns.isin(categories), 1)
    most_gap = np.where(training.columns.isin(categories), 1, np.inf)
    each = min(len(training), len(held_out))
    seekers, *sides = (
        (table / units).fillna(0).values
        for table in (samples.head(SEEKERS), training.head(each), held_out.head(each))
    )
    to_training, to_held_out = (
        np.array([np.minimum(abs(side - row), most_gap).sum(axis=1).min() for row in seekers])
        for side in sides
    )
    return np.mean((to_training < to_held_out) + (to_training == to_held_out) / 2)


def utility(
    taught: pd.DataFrame, held_out: pd.DataFrame, categories: list[str], target: str
) -> float:
    inputs, tests = (table.drop(columns=target) for table in (taught, held_out))
    positive = held_out[target].max()
    trees = HistGradientBoostingClassifier(**tree_settings(pd.concat([inputs, tests]), categories))
    trees.fit(inputs.values, taught[target] == positive)
    return roc_auc_score(held_out[target] == positive, trees.predict_proba(tests.values)[:, 1])


def judge(
    samples: pd.DataFrame, training: pd.DataFrame, held_out: pd.DataFrame, target: str | None
) -> Figures:
    """On the columns that the model kept."""
    kept = training[[name for name in training if name in samples]]
    (training, samples, held_out), categories = encode(kept, samples, held_out)
    figures = {
        "detection": detection(samples, held_out, categories),
        "shape": shape(samples, training, categories),
        "trend": trend(samples, training, categories),
        "nearer": nearer(samples, training, held_out, categories),
    }
    if target:
        figures["utility"] = utility(samples, held_out, categories, target)
        figures["real_utility"] = utility(training, held_out, categories, target)
    return figures


def best_mixture(training: np.ndarray, held_out: np.ndarray) -> float:
    """The lowest held-out negative log-likelihood of Gaussian mixtures of 1 to 32 parts."""
    mean, spread = training.mean(axis=0), training.std(axis=0)
    sizes = [parts for parts in (1, 2, 4, 6, 8, 12, 16, 32) if parts <= len(training)]
    mixtures = [GaussianMixture(parts, random_state=0) for parts in sizes]
    scores = [m.fit((training - mean) / spread).score((held_out - mean) / spread) for m in mixtures]
    return float(np.log(spread).sum() - max(scores))


def measure_samples(run: Run, tables: list[pd.DataFrame], target: str | None) -> Figures:
    if len(tables) == 1:
        rows = tables[0].drop_duplicates().sample(frac=1, random_state=run.seed)
        tables = [rows[: len(rows) * 3 // 4], rows[len(rows) * 3 // 4 :]]
    training, held_out = run.save("training.csv", tables[0]), run.save("held-out.csv", tables[1])
    figures = {"train_s": run.train("training.csv")}
    samples, figures["sample_s"] = run.sample("-n", len(training))
    figures |= judge(samples, training, held_out, target)
    real = pd.concat([training, held_out])[samples.columns]
    # A mixture has a density only for full rows of numbers that vary.
    if real.columns.tolist() == varying_numbers(real) and real.notna().all(axis=None):
        run.call("logp", run.model, run.folder / "held-out.csv", "-o", run.folder / "logp.npy")
        figures["nll"] = -np.load(run.folder / "logp.npy").mean()
        figures["mixture_nll"] = best_mixture(*np.split(real.to_numpy(float), [len(training)]))
    return figures


def fill_by_trees(holed: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Each column's empty cells, by a regression on all the other columns."""
    (rows,), categories = encode(holed)
    guesses = {}
    for name in names:
        inputs, is_known = rows.drop(columns=name), rows[name].notna()
        trees = HistGradientBoostingRegressor(**tree_settings(inputs, categories))
        guesses[name] = trees.fit(inputs[is_known].values, rows[name][is_known]).predict(
            inputs.values
        )
    return pd.DataFrame(guesses)


def measure_filling(run: Run, texts: pd.DataFrame) -> Figures:
    whole = run.save("whole.csv", texts)
    names = varying_numbers(whole)
    truth = whole[names]
    is_hidden = truth.notna() & (np.random.default_rng(run.seed).random(truth.shape) < HIDDEN_SHARE)
    holed = run.save("holed.csv", texts.mask(is_hidden.reindex_like(texts).eq(True), ""))
    figures = {"train_s": run.train("holed.csv")}
    best, figures["fill_s"] = run.sample("--fill", run.folder / "holed.csv", "--best")
    draws, _ = run.sample("--fill", run.folder / "holed.csv", "-n", COMPLETIONS)
    if len(best) != len(whole) or len(draws) != COMPLETIONS * len(whole):
        raise SystemExit("tapeflow-sample --fill did not return every row")

    def over_hidden(cells: pd.DataFrame) -> float:
        return cells.to_numpy(float)[is_hidden.values].mean()

    for label, guesses in {
        "error": best[names],
        "trees_error": fill_by_trees(holed, names),
    }.items():
        figures[label] = over_hidden((guesses - truth).abs() / truth.std(ddof=0))
    by_row = draws.sort_values("given_row")[names].values.reshape(len(whole), COMPLETIONS, -1)
    ordered = np.sort(by_row, axis=1)
    figures["coverage"] = over_hidden((truth >= ordered[:, 1]) & (truth <= ordered[:, -2]))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("table")
    parser.add_argument("held_out", nargs="?")
    parser.add_argument("--target", help="a column of two values, for utility")
    parser.add_argument("--fill", action="store_true", help="measure the filling of hidden cells")
    parser.add_argument("--columns", type=int, help="use only so many, from the first")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    built = Path(__file__).resolve().parent.parent / "build/tools"
    parser.add_argument("--tools", type=Path, default=built, help="the folder of tapeflow-train")
    words = sys.argv[1:] + ["--"]
    asked, options = (
        parser.parse_args(words[: words.index("--")]),
        words[words.index("--") + 1 : -1],
    )
    tables = [read_texts(path, asked.columns) for path in (asked.table, asked.held_out) if path]
    if asked.fill and (asked.held_out or asked.target):
        parser.error("--fill takes one table, and no target")
    if asked.target and (asked.target not in tables[0] or tables[0][asked.target].nunique() != 2):
        parser.error(f"{asked.table} has no column {asked.target} of two values")
    with tempfile.TemporaryDirectory() as folder:
        runs = [Run(asked.tools.resolve(), Path(folder), seed, options) for seed in asked.seeds]
        figures = [
            measure_filling(run, tables[0])
            if asked.fill
            else measure_samples(run, tables, asked.target)
            for run in runs
        ]
    results = pd.DataFrame(figures, index=[f"seed {seed}" for seed in asked.seeds])
    print(pd.concat([results, results.agg(["mean"])]).round(3).to_string())


if __name__ == "__main__":
    main()
