"""A trained model, and what it does."""

import datetime as dt
import math
import os
import secrets
from collections.abc import Mapping
from typing import Any, Generic, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _column, _core, _messages, _options, _schema
from ._column import Array, Modelled
from ._data import FRAMES, Data, library

Path = str | os.PathLike[str]
Frame = TypeVar("Frame")
Other = TypeVar("Other")

# The options of reading that apply to a second table.
READ = {
    name: option
    for name, option in _options.READ.items()
    if option.group == "Text" or name in ("columns", "where", "labels")
}
HISTORY = [
    ("step", "i8"),
    ("training_loss", "f8"),
    ("validation_loss", "f8"),
    ("learning_rate", "f8"),
]


def plugin_path(arch: Path | None) -> bytes | None:
    return None if arch is None else os.fsencode(os.path.abspath(arch))


def _solve(
    table: _options.Table, options: Mapping[str, Any], seed: int, threads: int | None
) -> "_core.Solve":
    seed = _options.whole("seed", seed, 0, 2**64 - 1)
    return (
        _options.spell(table, options),
        _options.asked(options),
        seed,
        _options.thread_count(threads),
    )


class Model(Generic[Frame]):
    """What fit() and load() return. It never changes, so threads may share it."""

    def __init__(self, handle: "_core.Model", arch: Path | None, form: str | None = None) -> None:
        self._handle, self._form = handle, form
        self._arch = None if arch is None else os.path.abspath(arch)
        self._text, annotation, self._item, self._element, recipe, points = _core.describe(handle)
        self._columns = _column.modelled(handle)
        self._schema = _schema.from_json(annotation, form) or (
            _schema.Schema(form) if form else _schema.usual(self._columns, len(self._item) > 1)
        )
        if self._schema.form != "array" and len(self._item) > 1:
            raise ValueError("a model of images gives arrays, and no frames")
        self.options: dict[str, Any] = {
            name.replace("-", "_"): _value(text) for name, text in recipe
        }
        """The options that it was trained with, the chosen ones too."""
        self.history = np.array(points, HISTORY)
        """The losses at each validation, as a structured array."""

    def __repr__(self) -> str:
        return f"<tapeflow.Model>\n{_messages.reword(self._text)}"

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (_core.to_bytes(self._handle), self._arch, self._form)

    def __copy__(self) -> "Model[Frame]":
        return _from_bytes(*self.__reduce__()[1])

    def save(self, path: Path) -> None:
        """Writes a file for load() or the tools. It replaces an old one only when it is whole."""
        _core.save(self._handle, os.fsencode(path))

    def sample(
        self,
        n: int = 1,
        *,
        given: Any = None,
        best: bool = False,
        seed: int | None = None,
        exact: bool = False,
        threads: int | None = None,
        quiet: bool = False,
        **options: Any,
    ) -> Frame:
        """Draws n rows, with the kind and the column types of the data.

        `given` is a dict that fixes columns, each to a value or to a range (low, high), of which
        either end may be None. It may also be a table: then there are n rows for each of its rows,
        in turn. `best` gives one best guess in place of a draw. Without a `seed`, calls differ.
        `exact` does without mixed precision.
        """
        _options.check_names("sample", options, _options.SAMPLE, READ)
        is_table = given is not None and not isinstance(given, Mapping)
        if not is_table:
            _options.check_names("sample", options, _options.SAMPLE)
        table, rows = Data(given).table(options, quiet, self._handle) if is_table else (None, 1)
        settings = None if is_table else given
        values = self._draw(
            n, rows, settings, options, seed, threads, quiet, exact, table, best=best
        )
        frame: Frame = self._frame(values, is_rounded=options.get("until") is None)
        return frame

    def fill(
        self,
        data: Other,
        n: int = 1,
        *,
        given: Mapping[Any, Any] | None = None,
        best: bool = False,
        seed: int | None = None,
        exact: bool = False,
        threads: int | None = None,
        quiet: bool = False,
    ) -> Other:
        """A copy of a frame or array with its empty cells drawn, and the others as they were.

        Each row comes n times in turn, with other draws. `best` gives one best guess instead.
        `given` applies to the empty cells. Columns that the data lacks are appended.
        """
        rows = Data(data)
        if rows.form == "file":
            raise TypeError("fill() takes a frame or an array; tapeflow-sample --fill takes a file")
        table, count = rows.table({}, quiet, self._handle, is_to_fill=True)
        values = self._draw(
            n, count, given, {}, seed, threads, quiet, exact, table, fill=True, best=best
        )
        positions = _core.find_columns(self._handle, table)
        fill = self._fill_array if rows.form == "array" else self._fill_frame
        filled: Other = fill(rows, n, positions, values)
        return filled

    def move(
        self,
        data: Any,
        *,
        given: Mapping[Any, Any] | None = None,
        seed: int | None = None,
        exact: bool = False,
        threads: int | None = None,
        quiet: bool = False,
        **options: Any,
    ) -> Frame:
        """Moves each row along the flow, from the time `start` to the time `until`.

        By default the rows are draws of the source, and arrive at the data. With start=1 and
        until=0 they go back. If the model was fitted with `time`, times are in that column's units.
        """
        _options.check_names("move", options, _options.SAMPLE, READ)
        table, rows = Data(data).table(options, quiet, self._handle)
        values = self._draw(1, rows, given, options, seed, threads, quiet, exact, moved=table)
        frame: Frame = self._frame(values, is_rounded=options.get("until") is None)
        return frame

    def logp(
        self,
        data: Any,
        *,
        draws: int | None = None,
        seed: int = 0,
        threads: int | None = None,
        quiet: bool = False,
        **options: Any,
    ) -> NDArray[np.float64]:
        """The natural log-density of each row, in the data's units, or -inf with a warning."""
        _options.check_names("logp", options, _options.SCORE, READ)
        table, _ = Data(data).table(options, quiet, self._handle, builtin_seed=2)
        solve = _solve(_options.SCORE, options, seed, threads)
        draws = 0 if draws is None else _options.whole("draws", draws, 1, 10000)
        with _messages.progress("rows", quiet) as show:
            scores, notes = _core.score(self._handle, table, solve, draws, show)
        _messages.warn(notes)
        return np.frombuffer(scores)

    def _draw(
        self,
        n: int,
        rows: int,
        given: Mapping[Any, Any] | None,
        options: Mapping[str, Any],
        seed: int | None,
        threads: int | None,
        quiet: bool,
        exact: bool,
        table: "_core.Table | None" = None,
        fill: bool = False,
        best: bool = False,
        moved: "_core.Table | None" = None,
    ) -> Array:
        """Decoded rows: n for each of `rows`."""
        n = _options.whole("n", n, 0, 2**40)
        if best and n != 1:
            raise ValueError("best=True gives one guess, so `n` must be 1")
        seed = seed if seed is not None else 0 if best else secrets.randbits(64)
        times = {name: options.get(name) for name in ("start", "until")}
        start, until = (None if time is None else self._cell(None, time) for time in times.values())
        rest = {name: value for name, value in options.items() if name not in times}
        solve = _solve(_options.SAMPLE, rest, seed, threads)
        settings = [self._setting(label, value) for label, value in (given or {}).items()]
        with _messages.progress("rows", quiet) as show:
            values, notes = _core.generate(
                self._handle,
                n * rows,
                solve,
                settings,
                table,
                n or 1,
                fill,
                best,
                exact,
                moved,
                start,
                until,
                show,
            )
        _messages.warn(notes, stacklevel=4)
        pixels = math.prod(self._item) if len(self._item) > 1 else 0
        places = sum(1 + each.letter_count for each in self._columns)
        return np.frombuffer(values).reshape(n * rows, pixels + places)

    def _setting(self, label: Any, value: Any) -> str:
        found = [each for each in self._columns if self._schema.type_of(each).label == label]
        column = next(iter(found or [each for each in self._columns if each.number == label]), None)
        if isinstance(value, list | set | range | np.ndarray) or (
            isinstance(value, tuple) and len(value) != 2
        ):
            raise TypeError(f"{label} takes one value, or a tuple (low, high), not {value!r}")
        ends = value if isinstance(value, tuple) else (value,)
        return f"{column.name if column else label}=" + "..".join(
            self._cell(column, end) for end in ends
        )

    def _cell(self, column: Modelled | None, value: Any) -> str:
        if isinstance(value, bool | np.bool_):
            return _column.truth_text(bool(value), column)
        if column and isinstance(value, dt.datetime):
            zone = self._schema.type_of(column).zone
            if column.utc_offset is None:
                value = value.replace(tzinfo=None)
            elif zone and not value.tzinfo:
                value = value.replace(tzinfo=_column.zone_of(zone))
        return _options.cell_text(value)

    def _frame(self, values: Array, is_rounded: bool) -> Any:
        schema = self._schema
        if schema.form == "array":
            items = values[:, : math.prod(self._item)]
            items = items.reshape(len(values), *([] if schema.is_vector else self._item))
            dtype = np.dtype(schema.dtype or self._element)
            if dtype.kind in "iu" and is_rounded:
                return _column.Column(_column.Type(None, "integer"), items).integers(dtype)
            return np.ascontiguousarray(items, dtype if is_rounded or dtype.kind == "f" else float)
        frames, made = library(schema.form), []
        for each in self._columns:
            type = schema.type_of(each)
            column = _column.from_core(self._handle, each, type, values)
            made.append((type.label, frames.write(column, each.can_be_empty)))
        return frames.assemble(made)

    def _fill_array(self, rows: Data, n: int, positions: list[int], values: Array) -> Any:
        filled = np.repeat(rows.content, n, axis=0)
        if len(self._item) > 1:
            return values[:, : math.prod(self._item)].reshape(filled.shape).astype(filled.dtype)
        table = filled.reshape(len(filled), -1)
        for each in self._columns:
            if positions[each.place] >= 0:
                cells = table[:, positions[each.place]]
                empty = np.isnan(cells)
                cells[empty] = values[empty, each.place]
        lacking = values[:, [each.place for each in self._columns if positions[each.place] < 0]]
        return np.hstack([table, lacking]) if lacking.size else filled

    def _fill_frame(self, rows: Data, n: int, positions: list[int], values: Array) -> Any:
        frames = library(rows.form)
        filled = frames.repeat(rows.content, n)
        for each in self._columns:
            position = positions[each.place]
            own = rows.columns[position] if position >= 0 else None
            empty = np.repeat(own.empty(), n) if own else np.full(len(values), True)
            if not empty.any():
                continue
            # A column with nothing in it has no type that means anything.
            usual = (
                self._schema.type_of(each)
                if rows.form == self._schema.form
                else _column.usual_type(each)
            )
            type = own.type if own and not empty.all() else usual
            column = _column.from_core(self._handle, each, type, values)
            filled = frames.put(filled, position, type.label, frames.write(column, False), empty)
        return filled


def _value(text: str) -> Any:
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            pass
    return {"on": True, "off": False, "": None}.get(text, text)


def _from_bytes(content: bytes, arch: Path | None, form: str | None) -> Model[Any]:
    return Model(_core.load(content, False, plugin_path(arch)), arch, form)


def load(
    path: Path,
    *,
    arch: Path | None = None,
    frame: Literal["pandas", "polars", "records", "array"] | None = None,
) -> Model[Any]:
    """Reads a model that save() or tapeflow-train wrote. `arch` is its plug-in, if it has one.

    Samples are of the kind that Python trained it on. A model of a file with named columns gives
    pandas' frames, or else polars', or else structured arrays. `frame` chooses another kind.
    """
    if frame not in (None, "array", *FRAMES):
        raise ValueError(f"`frame` takes pandas, polars, records or array, not {frame!r}")
    return Model(_core.load(os.fsencode(path), True, plugin_path(arch)), arch, frame)


_options.document(Model.sample, _options.SAMPLE)
_options.document(Model.move, _options.SAMPLE, READ)
_options.document(Model.logp, _options.SCORE, READ)
