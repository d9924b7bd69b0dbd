"""Keywords, as options of the library's tables."""

import datetime as dt
import difflib
import inspect
import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _core

Namer = Callable[[Any], str]  # from a column's label to the library's name for it


class Option(NamedTuple):
    name: str
    value: str | None  # what its help calls the value; None for a switch
    help: str
    group: str
    choices: list[str]
    repeats: bool


Table = dict[str, Option]


def _table(rows: Iterable[Any], *left_out: str) -> Table:
    options = [Option(*row) for row in rows]
    return {each.name.replace("-", "_"): each for each in options if each.group not in left_out}


RECIPE = _table(_core.recipe_options)
READ = _table(_core.read_options)
SAMPLE = _table(_core.solve_options, "Density")
SCORE = _table(_core.solve_options, "Sampling")


def check_names(function: str, keywords: Iterable[str], *tables: Table) -> None:
    known = [name for table in tables for name in table]
    for name in keywords:
        if name not in known:
            hint = "".join(
                f"; did you mean {each}?" for each in difflib.get_close_matches(name, known, 1)
            )
            raise TypeError(f"{function}() has no option {name!r}{hint}")


def whole(name: str, value: Any, low: int = 0, high: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"`{name}` must be an integer, not {value!r}")
    if not low <= int(value) <= high:
        raise ValueError(f"`{name}` must be from {low} to {high}, not {value}")
    return int(value)


def thread_count(threads: int | None) -> int:
    return 0 if threads is None else whole("threads", threads, 1, 1024)


def cell_text(value: Any) -> str:
    """A value as the library reads it. None is an empty cell."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.char}8[us]").item()
    if value is None or str(value) in ("nan", "NaT", "<NA>"):
        return ""
    if isinstance(value, dt.timedelta):
        minutes, micros = divmod(abs(value) // dt.timedelta(microseconds=1), 60_000_000)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{micros / 1e6:09.6f}"
    if isinstance(value, dt.date | dt.time):
        return value.isoformat()
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def _is_several(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _columns(value: Any, name_of: Namer) -> str:
    return ",".join(map(name_of, value)) if _is_several(value) else name_of(value)


def _texts(option: Option, value: Any, name_of: Namer) -> list[str]:
    if isinstance(value, Mapping) and option.repeats:
        return [f"{_columns(key, name_of)}={cell_text(each)}" for key, each in value.items()]
    if isinstance(value, bool | np.bool_):
        pairs = [("off", "on"), ("no", "yes")]
        words = next((pair for pair in pairs if pair[1] in option.choices), None)
        return [words[bool(value)] if words else str(value if option.value else int(value))]
    if option.value == "COLUMN" or "," in (option.value or ""):
        is_many = option.repeats and _is_several(value) and all(map(_is_several, value))
        return [_columns(each, name_of) for each in (value if is_many else [value])]
    return [
        cell_text(each) for each in (value if option.repeats and _is_several(value) else [value])
    ]


def spell(table: Table, keywords: Mapping[str, Any], name_of: Namer = str) -> "_core.Options":
    """Those of the keywords that are in the table, and are not None."""
    return [
        (table[name].name, os.fsencode(text))
        for name, value in keywords.items()
        if name in table and value is not None
        for text in _texts(table[name], value, name_of)
    ]


def asked(keywords: Mapping[str, Any]) -> list[str]:
    return [name.replace("_", "-") for name, value in keywords.items() if value is not None]


def document(function: Any, *tables: Table) -> None:
    """Appends the tables' help to a function's own."""
    lines = [
        f"  {name}: {option.help}" + f" [{'|'.join(option.choices)}]" * bool(option.choices)
        for table in tables
        for name, option in table.items()
    ]
    function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Other options:", *lines])
