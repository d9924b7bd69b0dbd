from collections.abc import Callable
from typing import Any, NewType

import numpy as np
from numpy.typing import NDArray

Table = NewType("Table", object)
Codec = NewType("Codec", object)
Model = NewType("Model", Codec)

# A name, a type, cells, the texts that the cells index, and seconds east of UTC.
Column = tuple[str, str | None, NDArray[Any], list[str] | None, int | None]
Options = list[tuple[str, bytes]]
# The data, the source, the teacher, the model to fine-tune, and the path of a plug-in.
Task = tuple[Table, Table | None, Model | None, Model | None, bytes | None]
# Options, the names of all that were asked for, a seed and threads.
Solve = tuple[Options, list[str], int, int]
Show = Callable[[int, int], None]
# A name, what its help calls the value, that help, its group, its choices, and if it repeats.
_Option = tuple[str, str | None, str, str, list[str], bool]

version: str
recipe_options: list[_Option]
read_options: list[_Option]
solve_options: list[_Option]

def table(
    data: bytes | list[Column] | NDArray[np.generic],
    options: Options,
    like: Codec | None,
    labels: Column | None,
    builtin_seed: int,
    is_to_fill: bool,
    /,
) -> tuple[Table, int, str]: ...
def codec(table: Table, /) -> Codec: ...
def columns(
    codec: Codec, /
) -> list[tuple[int, str, str, int, list[str], list[float], bool, int | None, int, int]]: ...
def cells(codec: Codec, place: int, doubles: bytes, /) -> list[str]: ...
def find_columns(codec: Codec, table: Table, /) -> list[int]: ...
def evaluate(
    samples: Table, reference: Table, train: Table | None, codec: Codec, rows: int, seed: int, /
) -> str: ...
def create(task: Task, recipe: Options, asked: list[str], resumed: Model | None, /) -> Model: ...
def train(
    model: Model, task: Task, path: bytes | None, every: int, threads: int, show: Show, /
) -> bool: ...
def load(source: bytes, is_path: bool, plugin: bytes | None, /) -> Model: ...
def save(model: Model, path: bytes, /) -> None: ...
def to_bytes(model: Model, /) -> bytes: ...
def annotate(model: Model, text: str, /) -> None: ...
def describe(
    model: Model, /
) -> tuple[
    str, str | None, list[int], str, list[tuple[str, str]], list[tuple[int, float, float, float]]
]: ...
def generate(
    model: Model,
    count: int,
    solve: Solve,
    given: list[str],
    given_table: Table | None,
    rows_per_given: int,
    fill: bool,
    best: bool,
    exact: bool,
    moved: Table | None,
    start: str | None,
    until: str | None,
    show: Show,
    /,
) -> tuple[bytearray, str]: ...
def score(
    model: Model, table: Table, solve: Solve, draws: int, show: Show, /
) -> tuple[bytearray, str]: ...
