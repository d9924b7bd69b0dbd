"""What every peer shares: the request, the inputs of the checks, and timing."""

import time
from dataclasses import dataclass
from typing import Any, Callable

import numpy as np

TRAINING_ROWS = 1024


@dataclass
class Request:
    """One measurement. The fields are those of `workload` in benchmarks/suite/suite.h."""

    peer: str
    kind: str
    subject: str
    sample: list[int]
    depth: int
    width: int
    batch: int
    activation: str
    steps: int
    classes: int
    patch: int
    attention_level: int
    bfloat16: bool
    seconds: float
    threads: int
    weights: str


@dataclass
class Work:
    """A call to time, which does the work `repeats` times, and the number to agree on."""

    call: Callable[[], Any]
    check: float
    repeats: int = 1


def wave(which: int, *shape: int) -> Any:
    """Input number `which` of the checks, by the formula in benchmarks/suite/measure.c."""
    index = np.arange(np.prod(shape), dtype=np.float64)
    return np.sin((0.7 + 0.13 * which) * index + which + 0.3).astype(np.float32).reshape(shape)


def fixed_examples(request: Request) -> tuple[Any, Any, Any]:
    """The t, x and u on which the loss and its gradient are compared."""
    shape = (request.batch, *request.sample)
    return wave(0, request.batch, 1) ** 2, wave(1, *shape), wave(2, *shape)


def time_calls(work: Work, seconds: float) -> list[float]:
    """The sorted times of the work, after a call to warm up."""
    work.call()
    times: list[float] = []
    start = last = time.perf_counter()
    while len(times) < 3 or last - start < seconds:
        work.call()
        now = time.perf_counter()
        times.append((now - last) / work.repeats)
        last = now
    return sorted(times)
