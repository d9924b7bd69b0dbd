"""polars' frames."""

import re
from typing import Any

import numpy as np
import polars as pl

from . import _column
from ._column import Array, Column, Type


def labels(frame: Any) -> list[Any]:
    return list(frame.columns)


def read(frame: Any, position: int) -> Column:
    series = frame.to_series(position)
    dtype = series.dtype
    type = Type(series.name, "text", str(dtype))
    if dtype.is_float() or dtype.is_decimal():
        type.kind = "real"
        return _column.of_reals(
            type, (series if dtype.is_float() else series.cast(float)).to_numpy()
        )
    if dtype.is_integer() or dtype == pl.Boolean:
        type.kind = "integer" if dtype.is_integer() else "boolean"
        of_values = _column.of_integers if dtype.is_integer() else _column.of_booleans
        return of_values(
            type, series.fill_null(strategy="zero").to_numpy(), series.is_null().to_numpy()
        )
    if dtype.is_temporal():
        type.kind = "time" if dtype == pl.Time else "duration" if dtype == pl.Duration else "date"
        type.zone = getattr(dtype, "time_zone", None)
        times = series.cast(pl.Duration("ns")) if dtype == pl.Time else series
        return _column.of_times(type, times.to_numpy())
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        series = pl.Series([None if each is None else str(each) for each in series.to_list()])
        type.dtype = None
    if dtype != pl.Enum:
        series = series.cast(pl.String)
        series = series.cast(pl.Enum(series.drop_nulls().unique(maintain_order=True)))
    levels = series.dtype.categories.to_list()
    if dtype in (pl.Enum, pl.Categorical):
        type = Type(type.label, "category", None, None, levels, dtype == pl.Enum)
    return Column(type, series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy(), levels)


def _dtype(text: str) -> Any:
    """From its name, such as Datetime(time_unit='us', time_zone=None)."""
    dtype = getattr(pl, text.partition("(")[0])
    if not issubclass(dtype, pl.DataType):
        raise ValueError(f"{text} is no type of polars")
    arguments = re.findall(r"(\w+)=(?:'([^']*)'|(\d+))", text)
    return dtype(**{name: word or int(number) for name, word, number in arguments})


def write(column: Column, can_be_empty: bool) -> Any:
    type = column.type
    dtype = _dtype(type.dtype) if type.dtype and type.dtype != "Null" else None
    if column.levels is not None:
        levels = pl.Series([*column.levels, None], strict=False)
        series = levels.gather(column.cells % len(levels))
        if type.kind == "category":
            dtype = pl.Enum(column.levels) if type.ordered else pl.Categorical
    elif type.kind == "date":
        series = pl.Series(column.times())
        if type.zone:
            zone = type.zone if type.zone[0] not in "+-" else "UTC"  # polars has no plain offsets
            series = series.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    elif type.kind in ("time", "duration"):
        series = pl.Series(column.times())
        if type.kind == "time":
            series = (series.dt.total_nanoseconds() % (_column.DAY * 10**9)).cast(pl.Time)
    elif type.kind == "integer":
        held = pl.Series([0], dtype=dtype or pl.Int64).to_numpy().dtype
        series = pl.Series(column.integers(held)).scatter(np.flatnonzero(column.empty()), None)
    else:
        series = pl.Series(column.cells, nan_to_null=True)
    return series if dtype is None else series.cast(dtype)


def assemble(columns: list[tuple[Any, Any]]) -> Any:
    return pl.DataFrame([series.alias(str(label)) for label, series in columns])


def repeat(frame: Any, times: int) -> Any:
    return frame[np.repeat(np.arange(len(frame)), times)]


def put(frame: Any, position: int, label: Any, drawn: Any, where: Array) -> Any:
    """A position of -1 appends the column."""
    if position < 0:
        return frame.with_columns(drawn.alias(str(label)))
    own = frame.to_series(position)
    if not where.all():
        same = own if own.dtype == drawn.dtype else own.cast(pl.String).cast(drawn.dtype)
        drawn = drawn.zip_with(pl.Series(where), same)
    return frame.with_columns(drawn.alias(own.name))
