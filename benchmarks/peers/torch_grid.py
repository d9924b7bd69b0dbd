"""Times nn_hashed_grid beside the same layer in PyTorch, on one thread, and checks that they agree.

    torch_grid.py BUILD/benchmarks/hashed-grid
"""
import itertools
import subprocess
import sys
import time

import torch
from torch import Tensor

LEVELS, ENTRIES, FEATURES, ROUNDS = 12, 2**13, 4, 20
PRIMES = [1, 2654435761, 805459861, 3674653429]


def hashed_grid(table: Tensor, x: Tensor) -> Tensor:
    scaled = x[:, None] * 2.0 ** torch.arange(LEVELS)[:, None]
    cells = scaled.floor()
    far = (scaled - cells).square() * (3 - 2 * (scaled - cells))
    hashes, weights = torch.zeros(1, dtype=torch.long), torch.ones(1)
    for axis in range(x.shape[1]):
        cell, share = cells[..., axis, None].long(), far[..., axis, None]
        hashes = torch.cat([hashes ^ (cell + step) * PRIMES[axis] for step in (0, 1)], -1)
        weights = torch.cat([weights * (1 - share), weights * share], -1)
    entries = (hashes & ENTRIES - 1) + ENTRIES * torch.arange(LEVELS)[:, None]
    corners = table.index_select(0, entries.flatten()).view(*entries.shape, FEATURES)
    return (corners * weights[..., None]).sum(2).flatten(1)


def main() -> None:
    torch.set_num_threads(1)
    for rows, axes in itertools.product([256, 4096], [2, 3]):
        places = torch.arange(LEVELS * ENTRIES * FEATURES, dtype=torch.float64)
        table = places.sin().float().view(-1, FEATURES).requires_grad_()
        x = (3 * places[: rows * axes].square().sin()).float().view(rows, axes)
        least = float("inf")
        for _ in range(ROUNDS):
            started = time.perf_counter()
            loss = hashed_grid(table, x).square().sum(1).mean()
            (gradient,) = torch.autograd.grad(loss, table)
            least = min(least, time.perf_counter() - started)
        words = subprocess.check_output([sys.argv[1], str(rows), str(axes)]).split()
        seconds, *results = map(float, words)
        theirs = [loss.item(), gradient.double().norm().item()]
        torch.testing.assert_close(results, theirs, rtol=1e-4, atol=0)
        print(
            f"{rows:5} x {axes}: {1e6 * seconds:6.0f} us, PyTorch {1e6 * least:6.0f} us, "
            f"{least / seconds:.1f}x"
        )


if __name__ == "__main__":
    main()
