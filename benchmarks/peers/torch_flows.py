"""Training, sampling and log-densities in PyTorch, eager or compiled."""

import math
from typing import Any, Callable

import torch
import torch.nn.functional as F
from networks import Library, make_field
from protocol import TRAINING_ROWS, Request, Work, fixed_examples, wave
from safetensors.torch import load_file
from torch_vision import FIELDS, Network
from torch import Tensor

Velocity = Callable[[Tensor, Tensor], Tensor]


def load_image_network(request: Request) -> tuple[Velocity, list[Tensor]]:
    network = Network(request.sample, request.width, request.depth, getattr(F, request.activation))
    network.patch, network.attention_level = request.patch, request.attention_level
    network.classes = request.classes
    module = FIELDS[request.subject](network)
    module.load_state_dict(load_file(request.weights))
    label = torch.ones(request.batch, dtype=torch.long)
    return lambda t, x: module(t, x, label=label), list(module.parameters())


def load_network(request: Request) -> tuple[Velocity, list[Tensor]]:
    """The velocity as a function of t and x, and its parameters."""
    if request.subject in FIELDS:
        return load_image_network(request)
    params = {name: value.clone() for name, value in load_file(request.weights).items()}
    library = Library(
        linear=F.linear,
        layer_norm=lambda x, weight, bias: F.layer_norm(x, weight.shape, weight, bias),
        concat=lambda a, b: torch.cat([a, b], -1),
        sigmoid=torch.sigmoid,
        activate=getattr(F, request.activation),
    )
    field = make_field(request, library)
    return lambda t, x: field(params, t, x), list(params.values())


def as_asked(request: Request, function: Any) -> Any:
    return torch.compile(function) if request.peer == "compiled" else function


def train(request: Request) -> Work:
    velocity, params = load_network(request)
    optimizer = torch.optim.Adam([p.requires_grad_() for p in params], 1e-3, fused=True)
    data = torch.from_numpy(wave(1, TRAINING_ROWS, *request.sample))

    def loss(t: Tensor, x: Tensor, u: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=request.bfloat16):
            predicted = velocity(t, x)
        return (predicted - u).square().sum() / request.batch

    def path_loss(t: Tensor, x0: Tensor, x1: Tensor) -> Tensor:
        u = x1 - x0
        return loss(t, torch.addcmul(x0, t.view(-1, *[1] * len(request.sample)), u), u)

    batch_loss = as_asked(request, path_loss)

    def step() -> None:
        x1 = data[torch.randint(TRAINING_ROWS, (request.batch,))]
        optimizer.zero_grad()
        batch_loss(torch.rand(request.batch, 1), torch.randn_like(x1), x1).backward()
        optimizer.step()

    value = loss(*map(torch.from_numpy, fixed_examples(request)))
    gradients = torch.autograd.grad(value, params)
    norm = math.sqrt(sum(float(g.double().square().sum()) for g in gradients))
    return Work(step, value.item() * norm)


def sample(request: Request) -> Work:
    velocity, _ = load_network(request)
    h = 1 / request.steps

    def midpoint(t: Tensor, x: Tensor) -> Tensor:
        return torch.add(x, velocity(t + h / 2, torch.add(x, velocity(t, x), alpha=h / 2)), alpha=h)

    advance = as_asked(request, midpoint)

    @torch.inference_mode()
    def solve(x: Tensor) -> Tensor:
        for i in range(request.steps):
            x = advance(torch.full((request.batch, 1), i * h), x)
        return x

    shape = (request.batch, *request.sample)
    check = solve(torch.from_numpy(wave(1, *shape))).square().mean().item()
    return Work(lambda: solve(torch.randn(shape)), check)


def logp(request: Request) -> Work | None:
    if request.peer == "compiled":
        return None  # torch.compile does not trace repeated calls of autograd.grad
    velocity, _ = load_network(request)
    (d,), h = request.sample, 1 / request.steps
    data = torch.from_numpy(wave(1, request.batch, d))

    def solve() -> Tensor:
        x, change = data, torch.zeros(request.batch)
        for i in range(request.steps):
            t = torch.full((request.batch, 1), 1 - i * h)
            middle = (x - h / 2 * velocity(t, x)).requires_grad_()
            v = velocity(t - h / 2, middle)
            for j in range(d):
                change += h * torch.autograd.grad(v[:, j].sum(), middle, retain_graph=True)[0][:, j]
            x = x - h * v.detach()
        return -0.5 * (x.square().sum(1) + d * math.log(2 * math.pi)) - change

    return Work(solve, solve().square().mean().item())
