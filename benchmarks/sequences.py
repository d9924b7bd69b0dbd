"""How near the true log-probability a model of strings from a random Markov chain comes.

    sequences.py [--letters N] [--order N] [--length N] [--fixed] [--rows N] [--peers] [-- OPTIONS]

Each letter's chances, given the `order` before it, are drawn from a Dirichlet law of 1/2. Lengths
are geometric with the mean `length`, and at most 256. With --fixed all are `length`. With --peers,
which needs that, PyTorch and Meta's flow_matching, two other models train for as long as tapeflow
did. OPTIONS are those of tapeflow-train.
"""
import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

sys.path.append(str(Path(__file__).parent / "peers"))

ALPHABET = np.array(list("ACGTDEFHIKLMNPQRSVWY"))
HELD_OUT = 10000


def markov(options: argparse.Namespace) -> tuple[list[NDArray[np.int64]], NDArray[np.float64]]:
    """Strings as numbers, and their log-probabilities."""
    random, count = np.random.default_rng(0), options.rows + HELD_OUT
    chances = random.dirichlet([0.5] * options.letters, (options.letters + 1) ** options.order)
    by_length = (1 - 1 / options.length) ** np.arange(256)
    by_length = np.eye(256)[options.length - 1] if options.fixed else by_length / by_length.sum()
    lengths = 1 + random.choice(256, count, p=by_length)
    scores, states = np.log(by_length[lengths - 1]), np.zeros(count, int)
    letters = np.zeros((count, 256), np.int64)
    for place in range(256):
        drawn = (chances[states].cumsum(1)[:, :-1] < random.random((count, 1))).sum(1)
        scores += np.log(chances[states, drawn]) * (place < lengths)
        letters[:, place] = drawn
        states = (states * (options.letters + 1) + drawn + 1) % len(chances)
    return [row[:length] for row, length in zip(letters, lengths)], scores


def tapeflow(strings: list[NDArray[np.int64]], options: argparse.Namespace) -> list[float]:
    """The mean held-out log-probability, and the seconds to train, score and draw as many rows."""
    with tempfile.TemporaryDirectory() as folder:

        def call(tool: str, words: str, *more: str) -> float:
            started = time.perf_counter()
            command = [str(options.tools.resolve() / f"tapeflow-{tool}"), "--quiet", *words.split()]
            subprocess.run([*command, *more], check=True, cwd=folder)
            return time.perf_counter() - started

        for name, rows in ("train", strings[:-HELD_OUT]), ("test", strings[-HELD_OUT:]):
            lines = ["seq", *("".join(ALPHABET[row]) for row in rows), ""]
            Path(folder, f"{name}.csv").write_text("\n".join(lines))
        seconds = [
            call("train", "train.csv --type seq=sequence -o model", *options.training),
            call("logp", "model test.csv -o scores.npy"),
            call("sample", f"model -n {HELD_OUT} -o samples.csv"),
        ]
        return [np.load(f"{folder}/scores.npy").mean(), *seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, usual in ("letters", 4), ("order", 1), ("length", 20), ("rows", 5000):
        parser.add_argument(f"--{name}", type=int, default=usual)
    parser.add_argument("--fixed", action="store_true")
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--tools", type=Path, default=Path(__file__).parent.parent / "build/tools")
    parser.add_argument("training", nargs="*")
    options = parser.parse_args()
    if options.peers and not options.fixed:
        parser.error("--peers needs --fixed")
    strings, scores = markov(options)
    results = {"tapeflow": tapeflow(strings, options)}
    if options.peers:
        from torch_sequences import Masked, Recurrent, measure

        sizes = options.letters, options.length
        models: list[Masked | Recurrent] = [Masked(*sizes), Recurrent(*sizes)]
        for model in models:
            results[type(model).__name__] = measure(
                model,
                np.stack(strings[:-HELD_OUT]),
                np.stack(strings[-HELD_OUT:]),
                results["tapeflow"][1],
            )
    truth = scores[-HELD_OUT:].mean()
    print(f"The truth is {truth:.2f} nats.")
    for name, (score, training, scoring, drawing) in results.items():
        print(
            f"{name:10}{score:9.2f} nats, {score / truth - 1:.2%} off. Training {training:.1f} s, "
            f"scoring {scoring:.2f} s, drawing {drawing:.2f} s"
        )


if __name__ == "__main__":
    main()
