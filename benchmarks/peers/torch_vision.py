"""nn_unet and nn_dit as PyTorch modules, whose state_dict has tapeflow's names and shapes."""

import math
from dataclasses import dataclass
from typing import Any, Callable

import torch
import torch.nn.functional as F
from networks import runs_of
from torch import Tensor, nn

SHORT_SIDE = 8
LABEL_FEATURES = 16


@dataclass
class Network:
    """The members of nn_network and nn_settings."""

    sample: list[int]
    width: int
    depth: int
    activate: Callable[[Tensor], Tensor] = F.silu
    time_features: int = 0
    patch: int = 0
    attention_level: int = 0
    conditions: int = 0
    classes: int = 0
    outputs: int = 1
    has_end_time: bool = False


class Field(nn.Module):
    """Takes t, x and, where the network has them, `condition`, `label` and `end_time`."""

    def __init__(self, net: Network, features: int = 0):
        super().__init__()
        self.net = net
        if net.classes:
            self.label = nn.Embedding(net.classes + 1, LABEL_FEATURES)
        times = (1 + net.time_features) * (1 + net.has_end_time)
        self.context_size = times + net.conditions + (LABEL_FEATURES if net.classes else 0)
        if features:
            self.context0 = nn.Linear(self.context_size, features)
            self.context1 = nn.Linear(features, features)

    def context(self, t: Tensor, given: dict[str, Tensor]) -> Tensor:
        """nn_context()"""
        rates = 30 ** torch.linspace(0, 1, self.net.time_features // 2, dtype=t.dtype)
        times = [t, given["end_time"] - t] if self.net.has_end_time else [t]
        parts = [part for s in times for part in (s, (s * rates).sin(), (s * rates).cos())]
        parts += [given["condition"]] if self.net.conditions else []
        parts += [self.label(given["label"])] if self.net.classes else []
        return torch.cat(parts, -1)

    def embed(self, t: Tensor, given: dict[str, Tensor]) -> Tensor:
        hidden = self.net.activate(self.context0(self.context(t, given)))
        return self.net.activate(self.context1(hidden))

    def numbered(self, name: str) -> list[Any]:
        return [child for key, child in self.named_children() if key.startswith(name)]


def self_attention(layer: nn.MultiheadAttention, x: Tensor) -> Tensor:
    """Among the positions of x [rows, height, width, features], by PyTorch's fused kernel."""
    tokens = x.flatten(1, 2)
    return layer(tokens, tokens, tokens, need_weights=False)[0].reshape(x.shape)


def group_norm(channels: int) -> nn.GroupNorm:
    return nn.GroupNorm(runs_of(channels, 4), channels)


def conv(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, 1)


class ResidualBlock(nn.Module):
    def __init__(self, net: Network, inputs: int, channels: int, attends: bool):
        super().__init__()
        self.activate, self.attends = net.activate, attends
        self.norm0, self.conv0 = group_norm(inputs), conv(inputs, channels)
        self.context = nn.Linear(4 * net.width, channels)
        self.norm1, self.conv1 = group_norm(channels), conv(channels, channels)
        self.skip = nn.Linear(inputs, channels) if inputs != channels else None
        if attends:
            self.norm2 = group_norm(channels)
            self.attention = nn.MultiheadAttention(
                channels, runs_of(channels, 64), batch_first=True
            )

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        h = self.conv0(self.activate(self.norm0(x))) + self.context(context)[:, :, None, None]
        h = self.conv1(self.activate(self.norm1(h)))
        if self.skip is not None:
            x = F.conv2d(x, self.skip.weight[:, :, None, None], self.skip.bias)
        h = h + x
        if self.attends:
            h = h + self_attention(self.attention, self.norm2(h).movedim(1, -1)).movedim(-1, 1)
        return h


def grid_of(net: Network) -> list[int]:
    return [math.ceil(side / max(net.patch, 1)) for side in net.sample[:2]]


def patches_of(net: Network, x: Tensor) -> Tensor:
    if net.patch <= 1:
        return x
    (height, width, _), (down, across), side = net.sample, grid_of(net), net.patch
    x = F.pad(x, (0, 0, 0, across * side - width, 0, down * side - height))
    return x.reshape(len(x), down, side, across, -1).transpose(2, 3).flatten(3)


def pixels_of(net: Network, patches: Tensor) -> Tensor:
    if net.patch <= 1:
        return patches
    (height, width, _), (down, across), side = net.sample, grid_of(net), net.patch
    lines = patches.unflatten(-1, (side, -1)).transpose(2, 3)
    return lines.reshape(len(patches), down * side, across * side, -1)[:, :height, :width]


class UNet(Field):
    def __init__(self, net: Network):
        super().__init__(net, 4 * net.width)
        width, values = net.width, max(net.patch, 1) ** 2 * net.sample[2]
        self.add_module("in", conv(values, width))
        levels = 1 + max(0, math.ceil(math.log2(max(grid_of(net)) / SHORT_SIDE)))
        sizes = [width, width] + [2 * width] * (levels - 1)
        for number in range(1, levels + 1):
            inputs, channels = sizes[number - 1 : number + 1]
            below, attends = sizes[min(number + 1, levels)], number == net.attention_level
            level = nn.ModuleDict()
            for i in range(net.depth):
                given = channels if i else inputs
                level[f"down{i}"] = ResidualBlock(net, given, channels, attends)
            for i in range(net.depth + 1):
                given = (channels if i else below) + (channels if i < net.depth else inputs)
                level[f"up{i}"] = ResidualBlock(net, given, channels, attends)
            if number < levels:
                level["shrink"], level["grow"] = conv(channels, channels, 2), conv(below, below)
            self.add_module(f"level{number}", level)
        self.middle0 = ResidualBlock(net, sizes[-1], sizes[-1], True)
        self.middle1 = ResidualBlock(net, sizes[-1], sizes[-1], False)
        self.norm, self.out = group_norm(width), conv(width, values * net.outputs)

    def descend(self, levels: list[Any], x: Tensor, context: Tensor) -> Tensor:
        level, skips = levels[0], [x]
        for i in range(self.net.depth):
            x = level[f"down{i}"](x, context)
            skips.append(x)
        if len(levels) > 1:
            below = self.descend(levels[1:], level["shrink"](x), context)
            below = F.interpolate(below, scale_factor=2)
            x = level["grow"](below[:, :, : x.shape[2], : x.shape[3]])
        else:
            x = self.middle1(self.middle0(x, context), context)
        for i in range(self.net.depth + 1):
            x = level[f"up{i}"](torch.cat([x, skips.pop()], 1), context)
        return x

    def forward(self, t: Tensor, x: Tensor, **given: Tensor) -> Tensor:
        x = patches_of(self.net, x)
        h = getattr(self, "in")(x.movedim(-1, 1)).contiguous()  # a tenth quicker than channels-last
        h = self.descend(self.numbered("level"), h, self.embed(t, given))
        return pixels_of(self.net, self.out(self.net.activate(self.norm(h))).movedim(1, -1))


def adaptive_norm(layer: nn.Module, x: Tensor, context: Tensor) -> Tensor:
    scale, shift = layer(context).chunk(2, -1)
    return torch.addcmul(shift, F.layer_norm(x, x.shape[-1:]), 1 + scale)


class TransformerBlock(nn.Module):
    def __init__(self, net: Network):
        super().__init__()
        width, self.activate = net.width, net.activate
        self.norm0, self.gate0 = nn.Linear(width, 2 * width), nn.Linear(width, width)
        self.norm1, self.gate1 = nn.Linear(width, 2 * width), nn.Linear(width, width)
        self.attention = nn.MultiheadAttention(width, runs_of(width, 32), batch_first=True)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        h = self_attention(self.attention, adaptive_norm(self.norm0, x, context))
        x = torch.addcmul(x, h, self.gate0(context))
        h = self.down(self.activate(self.up(adaptive_norm(self.norm1, x, context))))
        return torch.addcmul(x, h, self.gate1(context))


class DiT(Field):
    """`patch` must be given."""

    def __init__(self, net: Network):
        super().__init__(net, net.width)
        values = net.patch**2 * net.sample[2]
        self.add_module("in", nn.Linear(values, net.width))
        self.position = nn.Parameter(torch.zeros(*grid_of(net), net.width))
        for i in range(net.depth):
            self.add_module(f"block{i}", TransformerBlock(net))
        self.norm = nn.Linear(net.width, 2 * net.width)
        self.out = nn.Linear(net.width, values * net.outputs)

    def forward(self, t: Tensor, x: Tensor, **given: Tensor) -> Tensor:
        context = self.embed(t, given)[:, None, None]
        h = getattr(self, "in")(patches_of(self.net, x)) + self.position
        for block in self.numbered("block"):
            h = block(h, context)
        return pixels_of(self.net, self.out(adaptive_norm(self.norm, h, context)))


FIELDS: dict[str, Callable[[Network], Field]] = {"unet": UNet, "dit": DiT}
