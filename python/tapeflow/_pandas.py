"""pandas' frames."""

import datetime as dt
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from . import _column
from ._column import Array, Column, Type


def labels(frame: Any) -> list[Any]:
    return list(frame.columns)


def _read_dates(series: Any, type: Type) -> Column:
    if series.dtype == "object" and getattr(series.dropna().iloc[0], "tzinfo", None):
        zone = series.dropna().iloc[0].tzinfo
        series = pd.to_datetime(series, utc=True).dt.tz_convert(zone)
    dates = pd.DatetimeIndex(series)
    if dates.tz:
        example = next(iter(dates.dropna()), dt.datetime.now(dates.tz))
        type.zone = _column.zone_name(dates.tz, example)
        type.dtype = type.dtype and type.dtype.replace(str(dates.tz), type.zone)
        dates = dates.tz_convert(None)
    return _column.of_times(type, dates.to_numpy())


def read(frame: Any, position: int) -> Column:
    series, label = frame.iloc[:, position], frame.columns[position]
    dtype = series.dtype
    type = Type(label, "text", str(dtype))
    if type.dtype == "string[pyarrow]":  # which pandas would read as another type
        type.dtype = "utf8[pyarrow]"
    if isinstance(dtype, pd.CategoricalDtype):
        type = Type(label, "category", None, None, dtype.categories.tolist(), bool(dtype.ordered))
        return Column(type, series.cat.codes.to_numpy(), type.categories)
    held = {"f": "floating", "i": "integer", "u": "integer", "b": "boolean"}.get(dtype.kind)
    held = held or {"M": "datetime", "m": "timedelta"}.get(dtype.kind)
    if not held and (dtype == "object" or not pd.api.types.is_string_dtype(dtype)):
        series = series.astype(object)
        held = pd.api.types.infer_dtype(series, skipna=True)
        if held in ("date", "decimal") and dtype == "object":
            type.dtype = held
    if held in ("floating", "mixed-integer-float", "decimal"):
        type.kind = "real"
        is_narrow = dtype.kind == "f" and dtype.itemsize <= 4
        return Column(type, series.to_numpy("f4" if is_narrow else "f8", na_value=np.nan))
    if held == "integer":
        type.kind = "integer"
        values = series.to_numpy("u8" if dtype.kind == "u" else "i8", na_value=0)
        return _column.of_integers(type, values, series.isna().to_numpy())
    if held == "boolean":
        type.kind = "boolean"
        values = series.to_numpy(bool, na_value=False)
        return _column.of_booleans(type, values, series.isna().to_numpy())
    if held in ("datetime", "datetime64", "date"):
        type.kind = "date"
        return _read_dates(series, type)
    if held in ("timedelta", "timedelta64", "time"):
        type.kind = "time" if held == "time" else "duration"
        series = series.map(str, na_action="ignore") if held == "time" else series
        return _column.of_times(type, pd.TimedeltaIndex(series).to_numpy())
    if held not in (None, "string", "empty"):
        series = series.map(str, na_action="ignore")
        type.dtype = type.dtype if held == "period" else "object"
    codes, levels = pd.factorize(series)
    return Column(type, codes, levels.tolist())


def _write_dates(column: Column) -> Any:
    dates = pd.Series(column.times())
    if zone := column.type.zone:  # by its name, so that pandas chooses between pytz and zoneinfo
        return dates.dt.tz_localize("UTC").dt.tz_convert(
            zone if "/" in zone else _column.zone_of(zone)
        )
    return dates.dt.date if column.type.dtype == "date" else dates


def _write_integers(column: Column, can_be_empty: bool) -> Any:
    dtype = pd.api.types.pandas_dtype(column.type.dtype or "int64")
    held = getattr(dtype, "numpy_dtype", dtype) if dtype.kind in "iu" else np.int64
    values, empty = column.integers(held), column.empty()
    return pd.Series(
        pd.arrays.IntegerArray(values, empty) if can_be_empty or empty.any() else values
    )


def _write_levels(column: Column, can_be_empty: bool) -> Any:
    type = column.type
    if type.kind == "category":
        return pd.Series(pd.Categorical.from_codes(column.cells, column.levels, type.ordered))
    usual = {"boolean": "boolean", "integer": "Int64", "real": "float64"}.get(type.kind)
    if type.kind in ("boolean", "integer") and not can_be_empty:
        usual = None
    levels = pd.Series(column.levels, dtype=type.dtype if type.kind == "text" else usual)
    return pd.Series(levels.array.take(column.cells, allow_fill=True))


def write(column: Column, can_be_empty: bool) -> Any:
    type = column.type
    if column.levels is not None:
        series = _write_levels(column, can_be_empty)
    elif type.kind == "date":
        series = _write_dates(column)
    elif type.kind == "time":
        series = (pd.Timestamp(0) + pd.Series(column.times())).dt.time
    elif type.kind == "duration":
        series = pd.Series(column.times())
    elif type.kind == "integer":
        series = _write_integers(column, can_be_empty)
    else:
        series = pd.Series(column.cells)
    if type.dtype == "decimal":
        series = series.map(lambda number: Decimal(repr(number)), na_action="ignore").astype(object)
    elif type.zone and (type.dtype or "").startswith("datetime64["):
        unit = (type.dtype or "").removeprefix("datetime64[").partition(",")[0]
        series = series.astype(pd.DatetimeTZDtype(unit, series.dt.tz))
    elif type.dtype and type.dtype != "date":
        with suppress(TypeError, ValueError, NotImplementedError):  # such as (other) among periods
            series = series.astype(type.dtype)
    return series.rename(None)


def assemble(columns: list[tuple[Any, Any]]) -> Any:
    frame = pd.concat([series for _, series in columns], axis=1, ignore_index=True)
    frame.columns = pd.Index([label for label, _ in columns])
    return frame


def repeat(frame: Any, times: int) -> Any:
    return frame.iloc[np.repeat(np.arange(len(frame)), times)].copy()


def put(frame: Any, position: int, label: Any, drawn: Any, where: Array) -> Any:
    """Changes the frame, which is a copy. A position of -1 appends the column."""
    if position < 0:
        frame.insert(frame.shape[1], label, drawn.array, allow_duplicates=True)
        return frame
    own = frame.iloc[:, position].reset_index(drop=True)
    if isinstance(drawn.dtype, pd.CategoricalDtype) and not where.all():
        own = own.cat.set_categories(drawn.cat.categories)
    elif all(isinstance(each.dtype, pd.DatetimeTZDtype) for each in (own, drawn)):
        drawn = drawn.astype(own.dtype)
    elif own.dtype != drawn.dtype:
        own = own.astype(object)
    frame.isetitem(position, (drawn if where.all() else own.mask(where, drawn)).array)
    return frame
