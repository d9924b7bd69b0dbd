"""Compares the values and gradients of every op and ready-made network with PyTorch's.

usage: python benchmarks/peers/agreement.py build/libtapeflow.so

PyTorch computes in float64, on the same inputs and weights. Each figure is the worst error of the
value or of any gradient, as a share of its norm. TAPEFLOW_TIER chooses the kernels.
"""

import ctypes as C
import re
import sys
from pathlib import Path
from typing import Any, Callable, NamedTuple

import binding
import torch
import torch.nn.functional as F
from binding import ConvOptions, Tape, shape
from torch import Tensor, nn
from torch_vision import FIELDS, Field, Network

TOLERANCES = {torch.float32: 1e-4, torch.float64: 1e-11}


class Case(NamedTuple):
    """An op, its arguments and its twin.

    A list stands for a random tensor of that shape, and a tuple of lists for an array of them.
    """

    name: str
    arguments: list[Any]
    twin: Callable[..., Tensor]


class Mask(NamedTuple):
    """Stands for an ad_attention_mask."""

    causal: bool
    visible: Tensor | None = None


def channels_first(function: Callable[..., Tensor], *options: Any) -> Callable[..., Tensor]:
    return lambda x, *others: function(x.movedim(-1, 1), *others, *options).movedim(1, -1)


def conv_case(x: list[int], weight: list[int], *options: Any) -> Case:
    twin = channels_first(F.conv1d if len(x) == 3 else F.conv2d, *options)
    return Case("conv", [x, weight, weight[:1], ConvOptions(*options)], twin)


def attention(*inputs: Tensor, **mask: Any) -> Tensor:
    by_head = [x.unflatten(-1, (3, -1)).transpose(1, 2) for x in inputs]
    return F.scaled_dot_product_attention(*by_head, **mask).transpose(1, 2).flatten(2)


def masked_attention(queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor) -> Tensor:
    return attention(queries, keys, values, attn_mask=visible[:, None] != 0)


def causal_self_attention(x: Tensor) -> Tensor:
    return attention(*x.chunk(3, -1), is_causal=True)


def cross_entropy(logits: Tensor, classes: Tensor) -> Tensor:
    return F.cross_entropy(logits.movedim(-1, 1), classes, reduction="none")[..., None]


X, ROW, IMAGE, SIGNAL = [3, 5, 37], [5, 1], [2, 13, 10, 21], [2, 23, 6]
POSITIVE = torch.linspace(0.1, 9, 111).reshape(3, 37)
CLASSES = torch.arange(15).reshape(3, 5) * 7 % 37
INDICES = torch.tensor([[4, 0, 4], [1, 1, 2]])
MASK = torch.arange(37) % 3
SEEDED = torch.Generator().manual_seed(0)
SQUARE = torch.linalg.qr(torch.randn(3, 1, 7, 7, generator=SEEDED)).Q.contiguous() * torch.arange(
    1, 8
)
QUERIES, KEYS = [2, 70, 33], [2, 150, 33]
VISIBLE = torch.randint(2, (2, 70, 150), generator=SEEDED) * (torch.arange(70) % 9)[:, None]

CASES = [
    *(Case(n, [X, ROW], getattr(torch, n)) for n in "add sub mul div maximum minimum".split()),
    Case("atan2", [X, ROW], torch.atan2),
    Case("floor", [X], torch.floor),
    *(Case(n, [X], getattr(torch, n)) for n in "neg square exp sin cos abs tanh sigmoid".split()),
    Case("erf", [X], torch.erf),
    Case("acos", [POSITIVE / 5 - 0.9], torch.acos),
    *(Case(n, [X], getattr(F, n)) for n in "softplus silu gelu elu selu relu".split()),
    *(Case(n, [POSITIVE], getattr(torch, n)) for n in ["log", "log1p", "sqrt"]),
    Case("pow", [POSITIVE, -1.3], lambda x: x**-1.3),
    Case("mul_add", [X, ROW, [37]], lambda a, b, c: a * b + c),
    Case("scale", [X, 1.5], lambda x: 1.5 * x),
    Case("shift", [X, 1.5], lambda x: 1.5 + x),
    Case("greater", [X, ROW], lambda a, b: (a > b).double()),
    Case("where", [MASK, X, ROW], lambda mask, a, b: torch.where(mask != 0, a, b)),
    Case("clamp", [X, -0.5, 0.7], lambda x: x.clamp(-0.5, 0.7)),
    Case("matmul", [[2, 1, 19, 37], [3, 37, 23]], torch.matmul),
    Case("matmul_transposed", [[37, 19], True, [23, 37], True], lambda a, b: a.T @ b.T),
    Case("linear", [[2, 70, 300], [41, 300], [41]], F.linear),
    Case("solve", [SQUARE, [5, 7, 2]], torch.linalg.solve),
    Case("cholesky", [SQUARE @ SQUARE.mT], lambda a: torch.linalg.cholesky((a + a.mT) / 2)),
    Case("logdet", [SQUARE], lambda a: torch.linalg.slogdet(a).logabsdet[..., None, None]),
    Case("sum", [X, 1], lambda x: x.sum(1, keepdim=True)),
    Case("mean", [X, -1], lambda x: x.mean(-1, keepdim=True)),
    Case("max", [X, 0], lambda x: x.amax(0, keepdim=True)),
    Case("min", [X, -1], lambda x: x.amin(-1, keepdim=True)),
    Case("argmax", [X, 1], lambda x: x.argmax(1, keepdim=True).double()),
    Case("logsumexp", [X, 1], lambda x: x.logsumexp(1, keepdim=True)),
    Case("sum_to", [X, shape(*ROW)], lambda x: x.sum_to_size(ROW)),
    Case("mean_to", [X, shape(*ROW)], lambda x: x.mean((0, 2))[:, None]),
    Case("sum_all", [X], torch.sum),
    Case("mean_all", [X], torch.mean),
    Case("cumsum", [X, 1], lambda x: x.cumsum(1)),
    Case("layer_norm", [X, 1e-3], lambda x: F.layer_norm(x, [37], eps=1e-3)),
    Case("rms_norm", [X, 1e-3], lambda x: F.rms_norm(x, [37], eps=1e-3)),
    Case("softmax", [X], lambda x: x.softmax(-1)),
    Case("log_softmax", [X], lambda x: x.log_softmax(-1)),
    Case("one_hot", [CLASSES, 37], lambda classes: F.one_hot(classes, 37).double()),
    Case("pick", [X, CLASSES], lambda x, classes: x.gather(-1, classes[..., None])),
    Case("cross_entropy", [X, CLASSES], cross_entropy),
    Case("reshape", [X, shape(37, -1)], lambda x: x.reshape(37, -1)),
    Case("flatten", [X], lambda x: x.flatten(1)),
    Case("squeeze", [ROW, -1], lambda x: x.squeeze(-1)),
    Case("unsqueeze", [X, -2], lambda x: x.unsqueeze(-2)),
    Case("broadcast", [ROW, shape(*X)], lambda x: x.expand(X)),
    Case("transpose", [X, 0, -1], lambda x: x.transpose(0, -1)),
    Case("permute", [X, (C.c_int * 3)(2, 0, 1)], lambda x: x.permute(2, 0, 1)),
    Case("slice", [X, -1, 3, 20], lambda x: x[..., 3:23]),
    Case("pad", [X, 1, 2, 1], lambda x: F.pad(x, (0, 0, 2, 1))),
    Case("concat", [X, [3, 2, 37], 1], lambda a, b: torch.cat([a, b], 1)),
    Case("concat_all", [3, (X, [3, 2, 37], X), 1], lambda *parts: torch.cat(parts, 1)),
    Case("stack", [5, (X,) * 5, -2], lambda *parts: torch.stack(parts, -2)),
    Case("gather", [X, 1, INDICES], lambda x, indices: x[:, indices]),
    Case("stop_gradient", [X], torch.detach),
    conv_case(IMAGE, [9, 7, 3, 2], (2, 1), (1, 2), (1, 3), 3),
    conv_case(IMAGE, [21, 1, 5, 5], (1, 1), (2, 2), (1, 1), 21),
    conv_case(IMAGE, [33, 21, 3, 3], (1, 1), (1, 1), (1, 1), 1),
    conv_case([2, 30, 27, 64], [48, 64, 3, 3], (1, 1), (1, 1), (1, 1), 1),
    conv_case(SIGNAL, [4, 3, 5], (2,), (3,), (2,), 2),
    Case("avg_pool", [IMAGE, 3, 2, 1], channels_first(F.avg_pool2d, 3, 2, 1)),
    Case("avg_pool", [SIGNAL, 2, 2, 0], channels_first(F.avg_pool1d, 2, 2, 0)),
    Case("max_pool", [IMAGE, 3, 2, 1], channels_first(F.max_pool2d, 3, 2, 1)),
    Case("max_pool", [SIGNAL, 4, 3, 2], channels_first(F.max_pool1d, 4, 3, 2)),
    Case("upsample", [IMAGE, 3], channels_first(F.interpolate, None, 3)),
    Case("upsample", [SIGNAL, 2], channels_first(F.interpolate, None, 2)),
    Case("group_norm", [IMAGE, 3, 1e-3], channels_first(F.group_norm, 3, None, None, 1e-3)),
    Case("attention", [QUERIES, KEYS, KEYS, 3], attention),
    Case("self_attention", [[2, 70, 99], 3], lambda x: attention(*x.chunk(3, -1))),
    Case("masked_attention", [QUERIES, KEYS, KEYS, 3, Mask(False, VISIBLE)], masked_attention),
    Case("masked_self_attention", [[2, 300, 99], 3, Mask(True)], causal_self_attention),
]


def worst_error(ours: list[Tensor], theirs: list[Tensor]) -> float:
    """NaN counts as infinite."""
    errors = []
    for a, b in zip(ours, theirs, strict=True):
        assert a.shape == b.shape, f"shape {a.shape} should be {b.shape}"
        errors.append((a - b).norm() / b.norm().clamp(min=1e-300))
    return torch.stack(errors).max().nan_to_num(torch.inf).item()


def gradients(y: Tensor, cotangent: Tensor, inputs: list[Tensor]) -> list[Tensor]:
    if not y.requires_grad:
        return [torch.zeros_like(x) for x in inputs]
    return list(torch.autograd.grad(y, inputs, cotangent.double(), materialize_grads=True))


class Inputs:
    """Tensors that both sides are given. Whole numbers have no gradient."""

    def __init__(self, tape: Tape):
        self.tape = tape
        self.shared: list[Tensor] = []
        self.theirs: list[Tensor] = []
        self.our_gradients: list[Tensor] = []

    def add(self, start: Tensor | list[int]) -> binding.Handle:
        start = torch.randn(start) if isinstance(start, list) else start
        self.shared.append(start.to(self.tape.dtype))
        if not start.is_floating_point():
            self.theirs.append(start)
            return self.tape.share(self.shared[-1])
        self.theirs.append(start.double().requires_grad_())
        self.our_gradients.append(torch.full_like(self.shared[-1], torch.nan))
        return self.tape.share(self.shared[-1], self.our_gradients[-1])

    def argument(self, given: Any) -> Any:
        if isinstance(given, Mask):
            visible = binding.Handle() if given.visible is None else self.add(given.visible)
            return binding.AttentionMask(given.causal, visible)
        if isinstance(given, tuple):
            return (binding.Handle * len(given))(*map(self.add, given))
        return self.add(given) if isinstance(given, (list, Tensor)) else given

    def compare(self, y: binding.Handle, twin: Tensor, weights: list[tuple[Tensor, Any]]) -> float:
        """`weights` pairs our other gradients with the twin's parameters."""
        value, cotangent = self.tape.read(y), torch.randn(twin.shape).to(self.tape.dtype)
        self.tape.backward(y, cotangent)
        variables = [x for x in self.theirs if x.requires_grad] + [w for _, w in weights]
        ours = [value, *self.our_gradients, *(gradient for gradient, _ in weights)]
        return worst_error(ours, [twin.detach(), *gradients(twin, cotangent, variables)])


def compare_op(tape: Tape, case: Case) -> float:
    inputs = Inputs(tape)
    arguments = [inputs.argument(given) for given in case.arguments]
    return inputs.compare(tape.call("ad_" + case.name, *arguments), case.twin(*inputs.theirs), [])


FOURIER_FEATURES = 12


class TableField(Field):
    """nn_mlp, or nn_resmlp."""

    def __init__(self, net: Network, residual: bool):
        super().__init__(net)
        (d,), width = net.sample, net.width
        inputs = d + FOURIER_FEATURES + self.context_size
        self.fourier = nn.Module()
        self.fourier.register_buffer("frequencies", torch.zeros(FOURIER_FEATURES // 2, d + 1))
        self.add_module("in" if residual else "layer0", nn.Linear(inputs, width))
        for i in range(net.depth):
            if residual:
                layers = {name: nn.Linear(width, width) for name in ("up", "down")}
                self.add_module(f"block{i}", nn.ModuleDict({"norm": nn.LayerNorm(width), **layers}))
            elif i:
                self.add_module(f"layer{i}", nn.Linear(width, width))
        self.out = nn.Linear(width, d * net.outputs)

    def forward(self, t: Tensor, x: Tensor, **given: Tensor) -> Tensor:
        angles = torch.cat([x, t], -1) @ self.get_buffer("fourier.frequencies").T
        h = torch.cat([x, angles.sin(), angles.cos(), self.context(t, given)], -1)
        for layer in self.numbered("in"):
            h = layer(h)
        for layer in self.numbered("layer"):
            h = self.net.activate(layer(h))
        for block in self.numbered("block"):
            h = h + block["down"](self.net.activate(block["up"](block["norm"](h))))
        return self.out(h)


EVERY_INPUT: dict[str, Any] = dict(conditions=2, classes=4, outputs=2, has_end_time=True)
NETWORKS = [
    ("mlp", Network([5], 67, 3, time_features=8, **EVERY_INPUT)),
    ("resmlp", Network([5], 67, 3, time_features=8, **EVERY_INPUT)),
    ("unet", Network([28, 28, 1], 32, 1, time_features=32, attention_level=1)),
    ("unet", Network([19, 11, 3], 20, 2, time_features=8, attention_level=2, **EVERY_INPUT)),
    ("unet", Network([19, 11, 3], 24, 1, time_features=8, patch=2, **EVERY_INPUT)),
    ("dit", Network([28, 28, 1], 128, 4, time_features=32, patch=4)),
    ("dit", Network([19, 11, 3], 70, 2, time_features=8, patch=3, **EVERY_INPUT)),
]


def describe(tape: Tape, name: str, net: Network) -> binding.Network:
    field = C.cast(getattr(tape.library, "nn_" + name), C.c_void_p)
    settings = binding.Settings(net.width, net.depth, 0, net.time_features, FOURIER_FEATURES, 1)
    settings.patch, settings.attention_level = net.patch, net.attention_level
    counts = net.conditions, net.classes, net.outputs
    return binding.Network(field, shape(*net.sample), *counts, net.has_end_time, settings)


def compare_network(tape: Tape, name: str, net: Network) -> float:
    network = C.byref(describe(tape, name, net))
    params = tape.create("nn_network_init", network, tape.code, 0)
    tape.call("nn_params_randomise", params, 0, result=None)
    gradient = torch.zeros(tape.call("nn_params_size", params, result=C.c_int64), dtype=tape.dtype)
    scope = tape.call("nn_bind", params, tape.pointer, gradient, result=binding.Pointer)
    handles = tape.call("nn_tensors", scope, result=C.POINTER(binding.Handle))
    state, our_gradients = {}, {}
    for i in range(tape.call("nn_params_count", params, result=C.c_int)):
        entry = tape.call("nn_params_entry", params, i, result=C.POINTER(binding.Entry)).contents
        state[entry.name.decode()] = values = tape.read(handles[i])
        part = gradient[entry.offset : entry.offset + values.numel()]
        our_gradients[entry.name.decode()] = part.view(values.shape)
    twin = (FIELDS[name](net) if name in FIELDS else TableField(net, name == "resmlp")).double()
    twin.load_state_dict(state)

    rows, inputs = 3, Inputs(tape)
    given = {"t": torch.rand(rows, 1), "x": torch.randn(rows, *net.sample)}
    given |= {"condition": torch.randn(rows, net.conditions)} if net.conditions else {}
    given |= {"label": torch.tensor([0, 2, net.classes])} if net.classes else {}
    given |= {"end_time": torch.rand(rows, 1)} if net.has_end_time else {}
    field_input = binding.FieldInput(**{key: inputs.add(value) for key, value in given.items()})
    error = inputs.compare(
        tape.call("nn_network_apply", network, scope, field_input),
        twin(**dict(zip(given, inputs.theirs))),
        [(our_gradients[key], weight) for key, weight in twin.named_parameters()],
    )
    tape.call("nn_params_free", params, result=None)
    return error


def ops_without_a_case() -> set[str]:
    headers = Path(__file__).parents[2] / "include/tapeflow/ad"
    text = (headers / "ops.h").read_text() + (headers / "vision.h").read_text()
    declared = re.findall(r"^(?:ad_tensor ad_| +X\(\w+, )(\w+)", text, re.M)
    return set(declared) - {case.name for case in CASES}


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    torch.manual_seed(0)
    library = C.CDLL(str(Path(sys.argv[1]).resolve()))
    tapes = [Tape(library, dtype) for dtype in TOLERANCES]
    rows = [(case.name, [compare_op(tape, case) for tape in tapes]) for case in CASES]
    rows += [(n, [compare_network(tape, n, net) for tape in tapes]) for n, net in NETWORKS]
    print(f"{'':21} {'float32':>8} {'float64':>8}")
    failed = [f"{name} (no case)" for name in sorted(ops_without_a_case())]
    for name, errors in rows:
        print(f"{name:21} {errors[0]:8.1e} {errors[1]:8.1e}")
        failed += [name] * any(e > most for e, most in zip(errors, TOLERANCES.values()))
    if failed:
        sys.exit("These do not agree with PyTorch: " + ", ".join(failed))
    print(f"All {len(rows)} cases agree with PyTorch {torch.__version__}.")


if __name__ == "__main__":
    main()
