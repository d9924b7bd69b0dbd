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


def attention(x: Any, y: Any) -> Any:
    heads = 1 if x.shape[1] % 2 else 2
    x, y = (z.flatten(2).mT.unflatten(-1, (heads, -1)).transpose(1, 2) for z in (x, y))
    return F.scaled_dot_product_attention(x, y, x)


# Images are [rows, channels, height, width], and channels-last in memory.
OPS |= {
    "conv": ("xwb", lambda x, w, b: F.conv2d(x, w, b, 1, 1)),
    "strided": ("xwb", lambda x, w, b: F.conv2d(x, w, b, 2, 1)),
    "depthwise": ("xwb", lambda x, w, b: F.conv2d(x, w[:, :1], b, 1, 1, groups=len(b))),
    "avg_pool": ("x", lambda x: F.avg_pool2d(x, 2)),
    "max_pool": ("x", lambda x: F.max_pool2d(x, 3, 2, 1)),
    "upsample": ("x", lambda x: F.interpolate(x, scale_factor=2)),
    "group_norm": ("x", lambda x: F.group_norm(x, 3 if x.shape[1] % 2 else 8)),
    "attention": ("xy", attention),
}


def op(request: Request) -> Work:
    rows, (*sides, cols) = request.batch, request.sample
    initials, function = OPS[request.subject]
    makers = {
        "x": lambda: torch.tensor(wave(0, rows, *sides, cols)).movedim(-1, 1).requires_grad_(),
        "y": lambda: torch.tensor(wave(1, rows, *sides, cols) + 1.5)
        .movedim(-1, 1)
        .requires_grad_(),
        "b": lambda: torch.tensor(wave(2, cols), requires_grad=True),
        "w": lambda: torch.tensor(wave(3, cols, cols, *[3 for _ in sides]), requires_grad=True),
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
