"""Sampling along another schedule, and a step of Adam through a solve, beside PyTorch.

Usage: solves.py BUILD_DIR
"""

import math
import subprocess
import sys
from pathlib import Path
from typing import Any, Callable

import torch
from protocol import Work, time_calls

STEPS, ROUNDS = 10, 3
CASES = [(2, 64, 256), (11, 128, 1024), (100, 512, 256)]


def midpoint(velocity: Callable[[float, Any], Any], x: Any) -> Any:
    h = 1 / STEPS
    for t in (k * h for k in range(STEPS)):
        x = x.add(velocity(t + h / 2, x.add(velocity(t, x), alpha=h / 2)), alpha=h)
    return x


def torch_seconds(d: int, width: int, rows: int) -> list[float]:
    hidden = [
        m for n in (d + 1, width, width) for m in (torch.nn.Linear(n, width), torch.nn.SiLU())
    ]
    network = torch.nn.Sequential(*hidden, torch.nn.Linear(width, d))
    optimizer = torch.optim.Adam(network.parameters(), fused=True)

    def linear(t: float, x: Any) -> Any:
        return network(torch.cat([x, x.new_full((rows, 1), t)], 1))

    def trig(r: float, x: Any) -> Any:
        alpha, sigma = math.sin(math.pi / 2 * r), math.cos(math.pi / 2 * r)
        s = alpha + sigma
        return math.pi / 2 / s * linear(alpha / s, x / s).add(x, alpha=sigma - alpha)

    def sample() -> None:
        with torch.inference_mode():
            midpoint(trig, torch.randn(rows, d))

    def tune() -> None:
        optimizer.zero_grad()
        midpoint(linear, torch.randn(rows, d)).square().mean().backward()
        optimizer.step()

    return [min(time_calls(Work(job, 0), 0.3)) for job in (sample, tune)]


def main() -> None:
    print("job          d width  rows tapeflow ms PyTorch ms   ratio")
    for case in CASES:
        command = [str(Path(sys.argv[1]) / "benchmarks" / "solves"), *map(str, case)]
        rounds = [
            [*map(float, subprocess.check_output(command).split()), *torch_seconds(*case)]
            for _ in range(ROUNDS)
        ]
        best = [1e3 * min(times) for times in zip(*rounds)]
        for job, ours, theirs in zip(("schedule", "gradient"), best[:2], best[2:]):
            sizes = "".join(f"{size:>6}" for size in case)
            print(f"{job}{sizes}{ours:>12.2f}{theirs:>11.2f}{theirs / ours:>7.1f}x", flush=True)


if __name__ == "__main__":
    main()
