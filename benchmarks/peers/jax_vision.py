"""nn_unet and nn_dit in JAX, as the suite runs them. Each parameter has its axes reversed."""

from typing import Any

import jax
import jax.numpy as jnp
from networks import Params, runs_of
from protocol import Request


class ImageNetwork:
    def __init__(self, request: Request, params: Params, t: Any):
        self.request, self.params = request, params
        self.activate = getattr(jax.nn, request.activation)
        if request.classes:
            t = jnp.concatenate([t, jnp.tile(params["label.weight"][:, 1], (len(t), 1))], -1)
        hidden = self.activate(self.linear("context0", t))
        self.context = self.activate(self.linear("context1", hidden))[:, None, None]

    def linear(self, name: str, x: Any, dot: str = ".") -> Any:
        return x @ self.params[name + dot + "weight"] + self.params[name + dot + "bias"]

    def conv(self, name: str, x: Any, stride: int = 1) -> Any:
        weight, axes = self.params[name + ".weight"].swapaxes(0, 1), ("NHWC", "HWIO", "NHWC")
        y = jax.lax.conv_general_dilated(x, weight, [stride] * 2, [(1, 1)] * 2, None, None, axes)
        return y + self.params[name + ".bias"]

    def group_norm(self, name: str, x: Any) -> Any:
        groups = x.reshape(*x.shape[:3], runs_of(x.shape[3], 4), -1)
        normed = jax.nn.standardize(groups, (1, 2, 4), epsilon=1e-5).reshape(x.shape)
        return normed * self.params[name + ".weight"] + self.params[name + ".bias"]

    def attention(self, name: str, x: Any, least_depth: int) -> Any:
        heads = runs_of(x.shape[3], least_depth)
        parts = self.linear(name + ".in_proj", x, "_")
        parts = parts.reshape(len(x), -1, 3, heads, x.shape[3] // heads)
        mixed = jax.nn.dot_product_attention(*jnp.unstack(parts, axis=2))
        return self.linear(name + ".out_proj", mixed.reshape(x.shape))

    def residual_block(self, name: str, x: Any) -> Any:
        h = self.conv(name + "conv0", self.activate(self.group_norm(name + "norm0", x)))
        h += self.linear(name + "context", self.context)
        h = self.conv(name + "conv1", self.activate(self.group_norm(name + "norm1", h)))
        h += x if x.shape == h.shape else self.linear(name + "skip", x)
        if name + "norm2.weight" in self.params:
            h += self.attention(name + "attention", self.group_norm(name + "norm2", h), 64)
        return h

    def level(self, number: int, x: Any) -> Any:
        name, skips = f"level{number}.", [x]
        for i in range(self.request.depth):
            x = self.residual_block(f"{name}down{i}.", x)
            skips.append(x)
        if name + "shrink.weight" in self.params:
            below = self.level(number + 1, self.conv(name + "shrink", x, 2))
            x = self.conv(
                name + "grow", below.repeat(2, 1).repeat(2, 2)[:, : x.shape[1], : x.shape[2]]
            )
        else:
            x = self.residual_block("middle1.", self.residual_block("middle0.", x))
        for i in range(self.request.depth + 1):
            x = self.residual_block(f"{name}up{i}.", jnp.concatenate([x, skips.pop()], -1))
        return x

    def unet(self, x: Any) -> Any:
        h = self.level(1, self.conv("in", x))
        return self.conv("out", self.activate(self.group_norm("norm", h)))

    def adaptive_norm(self, name: str, x: Any) -> Any:
        scale, shift = jnp.split(self.linear(name, self.context), 2, -1)
        return jax.nn.standardize(x, epsilon=1e-5) * (1 + scale) + shift

    def dit(self, x: Any) -> Any:
        (rows, height, width, _), side, position = (
            x.shape,
            self.request.patch,
            self.params["position"].T,
        )
        down, across, _ = position.shape
        x = jnp.pad(x, [(0, 0), (0, -height % side), (0, -width % side), (0, 0)])
        patches = x.reshape(rows, down, side, across, -1).swapaxes(2, 3)
        h = self.linear("in", patches.reshape(rows, down, across, -1)) + position
        for name in (f"block{i}." for i in range(self.request.depth)):
            branch = self.attention(name + "attention", self.adaptive_norm(name + "norm0", h), 32)
            h += branch * self.linear(name + "gate0", self.context)
            branch = self.activate(self.linear(name + "up", self.adaptive_norm(name + "norm1", h)))
            h += self.linear(name + "down", branch) * self.linear(name + "gate1", self.context)
        h = self.linear("out", self.adaptive_norm("norm", h)).reshape(rows, down, across, side, -1)
        return h.swapaxes(2, 3).reshape(x.shape)[:, :height, :width]


def image_field(request: Request, params: Params, t: Any, x: Any) -> Any:
    return getattr(ImageNetwork(request, params, t), request.subject)(x)
