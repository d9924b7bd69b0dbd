"""The suite's networks for tables, written once for any array library."""

from dataclasses import dataclass
from typing import Any, Callable

from protocol import Request

Params = dict[str, Any]
Field = Callable[[Params, Any, Any], Any]


@dataclass
class Library:
    """The calls that the networks need, as one peer spells them."""

    linear: Callable[[Any, Any, Any], Any]
    layer_norm: Callable[[Any, Any, Any], Any]
    concat: Callable[[Any, Any], Any]
    sigmoid: Callable[[Any], Any]
    activate: Callable[[Any], Any]


def make_field(request: Request, lib: Library) -> Field:
    """The velocity as a function of parameters, t and x."""

    def linear(params: Params, name: str, x: Any) -> Any:
        return lib.linear(x, params[name + ".weight"], params[name + ".bias"])

    def mlp(params: Params, t: Any, x: Any) -> Any:
        h = lib.concat(x, t)
        for i in range(request.depth):
            h = lib.activate(linear(params, f"layer{i}", h))
        return linear(params, "out", h)

    def residual(params: Params, t: Any, x: Any) -> Any:
        h = linear(params, "in", lib.concat(x, t))
        for block in (f"block{i}." for i in range(request.depth)):
            normed = lib.layer_norm(h, params[block + "norm.weight"], params[block + "norm.bias"])
            if request.subject == "gated":
                gate = lib.sigmoid(linear(params, block + "gate", normed))
                h = h + gate * lib.activate(linear(params, block + "mix", normed))
            else:
                up = lib.activate(linear(params, block + "up", normed))
                h = h + linear(params, block + "down", up)
        return linear(params, "out", h)

    return mlp if request.subject == "mlp" else residual


def runs_of(channels: int, least: int) -> int:
    """How many groups or heads the networks for images split their channels into."""
    fitting = [n for n in range(2, 33) if channels % n == 0 and channels // n >= least]
    return max(fitting, default=1)
