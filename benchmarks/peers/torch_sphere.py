"""Riemannian flow matching on the sphere, with the path and manifold of Meta's flow_matching."""
import time

import numpy as np
import torch
from flow_matching.path import GeodesicProbPath
from flow_matching.path.scheduler import CondOTScheduler
from flow_matching.utils.manifolds import Sphere
from numpy.typing import NDArray
from torch import Tensor, nn

WIDTH, BATCH, RATE, STEPS = 128, 512, 3e-3, 50
SPHERE = Sphere()


class Field(nn.Module):
    """Fourier features help here as much as they do in the plane."""

    def __init__(self) -> None:
        super().__init__()
        self.frequencies = 6 * torch.randn(4, WIDTH // 2)
        layers = [nn.Linear(WIDTH + 4, WIDTH), nn.SiLU()]
        for _ in range(3):
            layers += [nn.Linear(WIDTH, WIDTH), nn.SiLU()]
        self.layers = nn.Sequential(*layers, nn.Linear(WIDTH, 3))

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        x = SPHERE.projx(x)
        inputs = torch.cat([x, t.reshape(-1, 1).expand(len(x), 1)], 1)
        angles = inputs @ self.frequencies
        return SPHERE.proju(x, self.layers(torch.cat([inputs, angles.sin(), angles.cos()], 1)))


def train(points: Tensor, seconds: float) -> Field:
    field, path = Field(), GeodesicProbPath(CondOTScheduler(), SPHERE)
    optimiser = torch.optim.AdamW(field.parameters(), fused=True)
    started = time.perf_counter()
    while (done := (time.perf_counter() - started) / seconds) < 1:
        optimiser.param_groups[0]["lr"] = RATE * (1 + np.cos(np.pi * done)) / 2
        ends = points[torch.randint(len(points), (BATCH,))]
        t = 1 - torch.rand(BATCH) ** 2  # the detail lies near the end
        drawn = path.sample(SPHERE.projx(torch.randn(BATCH, 3)), ends, t)
        optimiser.zero_grad()
        (field(drawn.x_t, drawn.t) - drawn.dx_t).square().mean().backward()
        optimiser.step()
    return field


def with_divergence(field: Field, x: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
    x = x.detach().requires_grad_()
    velocity = field(x, t)
    rows = [torch.autograd.grad(velocity[:, i].sum(), x, retain_graph=True)[0] for i in range(3)]
    return velocity.detach(), rows[0][:, 0] + rows[1][:, 1] + rows[2][:, 2]


def riemannian_flow(
    training: NDArray[np.float64], test: NDArray[np.float64], seconds: float
) -> dict[str, float]:
    """Both solves take midpoint steps, which are shorter near the data."""
    torch.manual_seed(0)
    field = train(torch.tensor(training, dtype=torch.float32), seconds)
    times = 1 - torch.linspace(1, 0, STEPS + 1) ** 2
    started = time.perf_counter()
    x, loss = torch.tensor(test, dtype=torch.float32), float(np.log(4 * np.pi))
    for t, step in zip(times.flip(0), times.diff().flip(0)):
        velocity, divergence = with_divergence(field, x - step / 2 * field(x, t), t - step / 2)
        x, loss = SPHERE.projx(x - step * velocity), loss + float(step * divergence.mean())
    scored = time.perf_counter()
    with torch.no_grad():
        x = SPHERE.projx(torch.randn(10000, 3))
        for t, step in zip(times, times.diff()):
            x = SPHERE.projx(x + step * field(x + step / 2 * field(x, t), t + step / 2))
    return {
        "peer": loss,
        "its scoring s": scored - started,
        "its samples s": time.perf_counter() - scored,
    }
