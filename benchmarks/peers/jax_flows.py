"""Training, sampling and log-densities in JAX, each as one jitted scan."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax_vision import image_field
from networks import Field, Library, Params, make_field
from protocol import TRAINING_ROWS, Request, Work, fixed_examples, wave
from safetensors.numpy import load_file


def layer_norm(x: Any, weight: Any, bias: Any) -> Any:
    return jax.nn.standardize(x, epsilon=1e-5) * weight + bias


def rounded_linear(x: Any, weight: Any, bias: Any) -> Any:
    return x.astype(jnp.bfloat16) @ weight.astype(jnp.bfloat16) + bias


def load_network(request: Request) -> tuple[Field, Params]:
    """Weights are transposed once, into the layout that JAX's libraries use."""
    library = Library(
        linear=rounded_linear if request.bfloat16 else lambda x, weight, bias: x @ weight + bias,
        layer_norm=layer_norm,
        concat=lambda a, b: jnp.concatenate([a, b], -1),
        sigmoid=jax.nn.sigmoid,
        activate=getattr(jax.nn, request.activation),
    )
    params = {name: jnp.array(value.T) for name, value in load_file(request.weights).items()}
    if len(request.sample) > 1:
        return partial(image_field, request), params
    return make_field(request, library), params


def train(request: Request) -> Work | None:
    if request.bfloat16 and len(request.sample) > 1:
        return None  # far behind PyTorch on images
    field, params = load_network(request)
    optimizer = optax.adam(1e-3)
    data = jnp.array(wave(1, TRAINING_ROWS, *request.sample))

    def loss(params: Params, t: Any, x: Any, u: Any) -> Any:
        return jnp.square(field(params, t, x) - u).sum() / request.batch

    def step(carry: Any, _: None) -> tuple[Any, None]:
        params, moments, key = carry
        key, row_key, noise_key, time_key = jax.random.split(key, 4)
        x1 = data[jax.random.randint(row_key, (request.batch,), 0, TRAINING_ROWS)]
        x0 = jax.random.normal(noise_key, x1.shape)
        t = jax.random.uniform(time_key, (request.batch, 1))
        x = x0 + t.reshape(-1, *[1] * len(request.sample)) * (x1 - x0)
        gradients = jax.grad(loss)(params, t, x, x1 - x0)
        updates, moments = optimizer.update(gradients, moments)
        return (optax.apply_updates(params, updates), moments, key), None

    value, gradients = jax.jit(jax.value_and_grad(loss))(params, *fixed_examples(request))
    check = float(value) * math.sqrt(sum(float(jnp.square(g).sum()) for g in gradients.values()))

    # Enough steps in a call, some 20 GFLOP, for Python's share to vanish.
    flops = 6 * request.batch * sum(p.size for p in params.values())
    repeats = 1 if len(request.sample) > 1 else max(1, min(200, int(2e10 / flops)))

    def steps(carry: Any) -> Any:
        """XLA's convolutions are many times slower inside a loop, so one step goes without."""
        return (
            step(carry, None)[0] if repeats == 1 else jax.lax.scan(step, carry, length=repeats)[0]
        )

    many_steps = jax.jit(steps, donate_argnums=0)
    state = [(params, optimizer.init(params), jax.random.key(0))]

    def call() -> None:
        state[0] = jax.block_until_ready(many_steps(state[0]))

    return Work(call, check, repeats)


def sample(request: Request) -> Work:
    field, params = load_network(request)
    shape, h = (request.batch, *request.sample), 1 / request.steps

    def midpoint(x: Any, start: Any) -> tuple[Any, None]:
        t = jnp.full((request.batch, 1), start)
        return x + h * field(params, t + h / 2, x + h / 2 * field(params, t, x)), None

    def solve(x: Any) -> Any:
        return jax.lax.scan(midpoint, x, h * jnp.arange(request.steps))[0]

    draw, key = jax.jit(lambda key: solve(jax.random.normal(key, shape))), jax.random.key(0)
    check = float(jnp.square(jax.jit(solve)(wave(1, *shape))).mean())
    return Work(lambda: draw(key).block_until_ready(), check)


def logp(request: Request) -> Work:
    field, params = load_network(request)
    (d,), h = request.sample, 1 / request.steps

    def midpoint(carry: Any, start: Any) -> tuple[Any, None]:
        x, change = carry
        t = jnp.full((request.batch, 1), start)
        middle = x - h / 2 * field(params, t, x)
        v, push = jax.linearize(lambda x: field(params, t - h / 2, x), middle)
        diagonal = jax.vmap(lambda unit: push(jnp.broadcast_to(unit, x.shape)) @ unit)(jnp.eye(d))
        return (x - h * v, change + h * diagonal.sum(0)), None

    @jax.jit
    def solve(x: Any) -> Any:
        times = 1 - h * jnp.arange(request.steps)
        (x, change), _ = jax.lax.scan(midpoint, (x, jnp.zeros(request.batch)), times)
        return -0.5 * (jnp.square(x).sum(1) + d * math.log(2 * math.pi)) - change

    data = jnp.array(wave(1, request.batch, d))
    return Work(lambda: solve(data).block_until_ready(), float(jnp.square(solve(data)).mean()))
