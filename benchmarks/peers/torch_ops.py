"""Single ops in PyTorch, forwards and backwards. benchmarks/suite/ops.c has the same table."""

from typing import Any, Callable

import torch
import torch.nn.functional as F
from protocol import Request, Work, wave

# The initials of each op's operands, and the op.
OPS: dict[str, tuple[str, Callable[..., Any]]] = {
    "add": ("xy", torch.add),
    "sub": ("xy", torch.sub),
    "mul": ("xy", torch.mul),
    "div": ("xy", torch.div),
    "add_row": ("xb", torch.add),
    "mul_add": ("bxy", torch.addcmul),
    "maximum": ("xy", torch.maximum),
    "where": ("xy", lambda x, y: torch.where(x > y, x, y)),
    "clamp": ("x", lambda x: x.clamp(-0.5, 0.5)),
    "log": ("y", torch.log),
    "sqrt": ("y", torch.sqrt),
    "pow": ("y", lambda y: y.pow(1.7)),
    "matmul": ("xw", torch.matmul),
    "linear": ("xwb", F.linear),
    "sum": ("x", lambda x: x.sum(-1)),
    "mean": ("x", lambda x: x.mean(0)),
    "max": ("x", lambda x: x.amax(-1)),
    "logsumexp": ("x", lambda x: x.logsumexp(-1)),
    "softmax": ("x", lambda x: x.softmax(-1)),
    "layer_norm": ("x", lambda x: F.layer_norm(x, x.shape[-1:])),
    "rms_norm": ("x", lambda x: F.rms_norm(x, x.shape[-1:], eps=1e-5)),
    "transpose": ("x", lambda x: x.T.contiguous()),
    "slice": ("x", lambda x: x.narrow(-1, 3, x.shape[-1] // 2).contiguous()),
    "pad": ("x", lambda x: F.pad(x, (2, 3))),
    "concat": ("xy", lambda x, y: torch.cat([x, y], -1)),
    "gather": ("iw", F.embedding),
}
OPS |= {name: ("x", getattr(torch, name)) for name in "abs square exp sin cos tanh sigmoid".split()}
OPS |= {name: ("x", getattr(F, name)) for name in "softplus silu gelu elu selu relu".split()}


def op(request: Request) -> Work:
    rows, (cols,) = request.batch, request.sample
    initials, function = OPS[request.subject]
    makers = {
        "x": lambda: torch.tensor(wave(0, rows, cols), requires_grad=True),
        "y": lambda: torch.tensor(wave(1, rows, cols) + 1.5, requires_grad=True),
        "b": lambda: torch.tensor(wave(2, cols), requires_grad=True),
        "w": lambda: torch.tensor(wave(3, cols, cols), requires_grad=True),
        "i": lambda: torch.arange(rows) * 7 % cols,
    }
    operands = [makers[initial]() for initial in initials]
    variables = [operand for operand in operands if operand.requires_grad]
    ones = torch.ones_like(function(*operands))

    def both_ways() -> list[Any]:
        output = function(*operands)
        for variable in variables:
            variable.grad = None
        output.backward(ones)
        return [output, *(variable.grad for variable in variables)]

    return Work(both_ways, sum(value.double().square().mean().item() for value in both_ways()))
