"""Training steps of tapeflow-train on particles, series and snapshots, beside PyTorch and POT.

Usage: examples.py BUILD_DIR
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable

import numpy as np
import ot
import torch
from protocol import Work, time_calls
from torch import nn
from torch.nn import functional as F

WIDTH, DEPTH, CONTEXT, ROUNDS = 64, 2, 17, 2


class Particles(nn.Module):
    """examples/particles.c"""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.first, self.context = nn.Linear(1, width), nn.Linear(CONTEXT, width)
        sizes = dict.fromkeys(["own", "other", "message", "change"], (width, width))
        sizes |= {"length": (1, width), "pull": (width, 1), "gain": (width, 1)}
        self.layers: Any = nn.ModuleList(
            nn.ModuleDict({name: nn.Linear(*size) for name, size in sizes.items()})
            for _ in range(depth)
        )

    def forward(self, start: Any, context: Any) -> Any:
        x, h = start, self.first(start.square().sum(-1, True).log1p())
        h = h + self.context(context)[:, None]
        for layer in self.layers:
            offsets = x[:, :, None] - x[:, None]
            pairs = layer.own(h)[:, :, None] + layer.other(h)[:, None]
            lengths = layer.length(offsets.square().sum(-1, True).log1p())
            pairs = F.silu(layer.message(F.silu(pairs + lengths)))
            h = h + layer.change(pairs.mean(2))
            x = x + x * layer.gain(F.silu(h)) + (offsets * layer.pull(pairs)).mean(2)
        return x - start


class Forecaster(nn.Module):
    """examples/forecaster.c, with no known entries"""

    def __init__(self, width: int, depth: int, steps: int, channels: int) -> None:
        super().__init__()
        self.first, self.context = nn.Linear(channels, width), nn.Linear(CONTEXT, width)
        self.positions = nn.Parameter(0.02 * torch.randn(steps, width))
        self.out = nn.Linear(width, channels)
        sizes = dict(norm1=(1, 2), qkv=(1, 3), mix=(1, 1), norm2=(1, 2), up=(1, 4), down=(4, 1))
        self.blocks: Any = nn.ModuleList(
            nn.ModuleDict({name: nn.Linear(a * width, b * width) for name, (a, b) in sizes.items()})
            for _ in range(depth)
        )

    def forward(self, x: Any, context: Any) -> Any:
        h, context = self.first(x) + self.positions, F.silu(self.context(context))[:, None]

        def norm(layer: Any) -> Any:
            scale, shift = layer(context).chunk(2, -1)
            return F.layer_norm(h, h.shape[-1:]) * (1 + scale) + shift

        for block in self.blocks:
            q, k, v = block.qkv(norm(block.norm1)).unflatten(-1, (3, 4, -1)).permute(2, 0, 3, 1, 4)
            mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
            h = h + block.mix(mixed.transpose(1, 2).flatten(2))
            h = h + block.down(F.gelu(block.up(norm(block.norm2))))
        return self.out(h)


class Plain(nn.Sequential):
    def forward(self, x: Any, context: Any = None) -> Any:
        return super().forward(torch.cat([x, context], 1))


def torch_seconds(network: nn.Module, draw_ends: Callable[[], tuple[Any, Any]]) -> float:
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    frequencies = 30 ** torch.linspace(0, 1, CONTEXT // 2)

    def step() -> None:
        x0, x1 = draw_ends()
        t = torch.rand(len(x0), 1)
        context = torch.cat([t, (t * frequencies).sin(), (t * frequencies).cos()], 1)
        x = x0.lerp(x1, t.reshape(-1, *[1] * (x0.dim() - 1)))
        optimizer.zero_grad()
        F.mse_loss(network(x, context), x1 - x0).backward()
        optimizer.step()

    return float(np.median(time_calls(Work(step, 0), 1)))


def tool_seconds(build: Path, data: Any, options: str, steps: int) -> float:
    """The whole run, with its reading, validation and saving, for each step."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/data.npy", data.numpy())
        words = f"data.npy -o m --quiet --width {WIDTH} --depth {DEPTH} --steps {steps} {options}"
        start = time.perf_counter()
        subprocess.run([build / "tools/tapeflow-train", *words.split()], cwd=folder, check=True)
        return (time.perf_counter() - start) / steps


def report(name: str, ours: Callable[[], float], theirs: Callable[[], float]) -> None:
    best = 1e3 * np.min([(ours(), theirs()) for _ in range(ROUNDS)], axis=0)
    print(f"{name:<24}{best[0]:>12.2f}{best[1]:>11.2f}{best[1] / best[0]:>7.1f}x", flush=True)


def compare_arrays(build: Path, name: str, network: nn.Module, *shape: int) -> None:
    data, options = torch.randn(2000, *shape), f"--arch {build}/examples/lib{name}.so --batch 64"
    report(
        f"{name} {shape}",
        lambda: tool_seconds(build, data, options, 8000 // shape[0]),
        lambda: torch_seconds(
            network, lambda: (torch.randn(64, *shape), data[torch.randint(len(data), (64,))])
        ),
    )


def compare_snapshots(build: Path) -> None:
    """Two intervals, with 128 pairs in each by exact transport."""
    snapshots, weights = torch.randn(3, 2000, 2) + torch.arange(3)[:, None, None], ot.unif(128)
    data = torch.cat([torch.arange(3).repeat_interleave(2000)[:, None], snapshots.flatten(0, 1)], 1)
    hidden = [m for n in (2 + CONTEXT, WIDTH) for m in (nn.Linear(n, WIDTH), nn.SiLU())]

    def draw_ends() -> tuple[Any, Any]:
        x = snapshots[:, torch.randint(2000, (128,))]
        plans = [ot.emd(weights, weights, ot.dist(x[k].numpy(), x[k + 1].numpy())) for k in (0, 1)]
        return x[:2].flatten(0, 1), torch.cat([x[k + 1, plans[k].argmax(1)] for k in (0, 1)])

    report(
        "snapshots",
        lambda: tool_seconds(build, data, "--time x1 --arch mlp --batch 256 --ot-batch 256", 3000),
        lambda: torch_seconds(Plain(*hidden, nn.Linear(WIDTH, 2)), draw_ends),
    )


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    print(f"{'step':<24}{'tapeflow ms':>12}{'peer ms':>11}{'ratio':>8}")
    compare_arrays(build, "particles", Particles(WIDTH, DEPTH), 4, 2)
    compare_arrays(build, "particles", Particles(WIDTH, DEPTH), 13, 3)
    compare_arrays(build, "forecaster", Forecaster(WIDTH, DEPTH, 96, 2), 96, 2)
    compare_snapshots(build)


if __name__ == "__main__":
    main()
