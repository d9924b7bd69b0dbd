"""Optimal transport beside POT, and a training step with it beside PyTorch and POT.

Usage: transport.py BUILD_DIR
"""

import ctypes
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Callable

import numpy as np
import ot
import torch
from protocol import Work, time_calls

BATCH = 256
random = np.random.default_rng(0)


def eight_gaussians(rows: int, d: int) -> Any:
    angle = random.integers(8, size=(rows, 1)) * np.pi / 4
    return 5 * np.cos(angle - np.arange(d) * np.pi / 2) + random.standard_normal((rows, d))


TARGETS: dict[str, Callable[[int, int], Any]] = {
    "8 Gaussians": eight_gaussians,
    "uniform": lambda rows, d: random.uniform(-2, 2, (rows, d)),
    "heavy tails": lambda rows, d: np.exp(2 * random.standard_normal((rows, d))),
    "rounded": lambda rows, d: eight_gaussians(rows, d).round(),
    "8 distinct rows": lambda rows, d: eight_gaussians(8, d)[random.integers(8, size=rows)],
}
CASES = [
    *((target, rows, 2) for rows in (256, 1024) for target in TARGETS),
    ("8 Gaussians", 3000, 2),
    *(("8 Gaussians", 256, d) for d in (1, 11, 784)),
    *(("8 Gaussians", 1024, d) for d in (1, 11)),
]


def pot_plan(x0: Any, x1: Any) -> Any:
    weights = ot.unif(len(x0))
    return ot.emd(weights, weights, ot.dist(x0, x1), numItermax=10**9)


def compare_pairings(library: ctypes.CDLL, target: str, rows: int, d: int) -> bool:
    """Prints the median times on several draws. Returns whether the costs agree."""
    ours, theirs, gaps = [], [], []
    for _ in range(max(3, 5000 // rows)):
        x0, x1 = random.standard_normal((rows, d)), TARGETS[target](rows, d)
        partner = np.zeros(rows, dtype=np.int64)
        arrays = [ctypes.c_void_p(array.ctypes.data) for array in (x0, x1, partner)]
        start = time.perf_counter()
        paired = library.flow_ot_pair(ctypes.c_int64(rows), ctypes.c_int64(d), *arrays, None)
        middle = time.perf_counter()
        plan = pot_plan(x0, x1)
        theirs.append(time.perf_counter() - middle)
        ours.append(middle - start)
        if not paired or len(set(partner)) != rows:
            sys.exit("transport: no permutation came back")
        least = (plan * ot.dist(x0, x1)).sum()
        gaps.append(abs(np.square(x0[partner] - x1).sum() / rows / least - 1))
    times = statistics.median(ours), statistics.median(theirs)
    print(f"{target:<16}{rows:>6}{d:>5}{columns(*times)}{max(gaps):>11.0e}", flush=True)
    return bool(max(gaps) <= 1e-6)


def compare_unbalanced(library: ctypes.CDLL, rows: int, d: int) -> bool:
    """The same for unbalanced plans, with a tenth of the source far from the rest."""
    x0, x1 = random.standard_normal((rows, d)), 1 + random.standard_normal((rows, d))
    x0[::10] += 6
    epsilon, penalty, weights, plan = d / 10, 2.0 * d, ot.unif(rows), np.zeros((rows, rows))
    sizes = [ctypes.c_int64(rows), ctypes.c_int64(d)]
    points = [ctypes.c_void_p(array.ctypes.data) for array in (x0, x1)]
    rest = [ctypes.c_double(epsilon), ctypes.c_double(penalty), ctypes.c_void_p(plan.ctypes.data)]

    def ours() -> None:
        library.flow_unbalanced_plan(*sizes, *points, *rest, None)

    def theirs(method: str = "sinkhorn") -> Any:
        cost = ot.dist(x1, x0)
        return ot.sinkhorn_unbalanced(weights, weights, cost, epsilon, penalty, method)

    calls: list[Callable[[], Any]] = [
        ours,
        theirs,
        lambda: theirs("sinkhorn_translation_invariant"),
    ]
    times = [min(time_calls(Work(call, 0), 0.3)) for call in calls]
    expected = theirs()
    gap = np.abs(plan / rows - expected / expected.sum()).sum()
    print(f"{'outliers':<16}{rows:>6}{d:>5}{columns(times[0], min(times[1:]))}{gap:>11.0e}")
    return bool(gap <= 1e-4)


def columns(ours: float, theirs: float) -> str:
    return f"{ours * 1e3:>12.3f}{theirs * 1e3:>11.2f}{theirs / ours:>7.1f}x"


def torch_step_seconds(data: Any, threads: int) -> float:
    """The step as torchcfm takes it: POT's plan, pairs drawn from it, and then Adam."""
    torch.set_num_threads(threads)
    hidden = [m for n in (3, 64, 64) for m in (torch.nn.Linear(n, 64), torch.nn.SELU())]
    network = torch.nn.Sequential(*hidden, torch.nn.Linear(64, 2))
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    target, weights = torch.from_numpy(data).float(), ot.unif(BATCH)

    def step() -> None:
        x0, x1 = torch.randn(BATCH, 2), target[torch.randint(len(target), (BATCH,))]
        plan = ot.emd(weights, weights, torch.cdist(x0, x1).square().numpy()).ravel()
        i, j = np.divmod(random.choice(plan.size, BATCH, p=plan / plan.sum()), BATCH)
        t, u = torch.rand(BATCH, 1), x1[j] - x0[i]
        optimizer.zero_grad()
        (network(torch.cat([x0[i] + t * u, t], 1)) - u).square().mean().backward()
        optimizer.step()

    return statistics.median(time_calls(Work(step, 0), 1))


def main() -> None:
    build = Path(sys.argv[1])
    data = eight_gaussians(10000, 2)
    print(f"{'step of train/tiny':<27}{'tapeflow ms':>12}{'peer ms':>11}{'ratio':>8}")
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        command = [str(build / "benchmarks" / "ot-step"), str(threads)]
        ours = float(subprocess.check_output(command, input=data.tobytes()))
        print(f"{f'threads: {threads}':<27}{columns(ours, torch_step_seconds(data, threads))}")

    library = ctypes.CDLL(str(build / "libtapeflow.so"))
    library.flow_ot_pair.restype = ctypes.c_bool
    print(f"\n{'normal to':<16}  rows    d tapeflow ms     POT ms   ratio   cost gap")
    if not all([compare_pairings(library, *case) for case in CASES]):
        sys.exit("transport: a cost differs from POT's by more than 1e-6")
    print(f"\n{'unbalanced':<16}  rows    d tapeflow ms     POT ms   ratio   plan gap")
    if not all([compare_unbalanced(library, rows, d) for rows in (256, 1024) for d in (2, 50)]):
        sys.exit("transport: an unbalanced plan differs from POT's by more than 1e-4 of its mass")


if __name__ == "__main__":
    main()
