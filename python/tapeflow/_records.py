"""NumPy's structured arrays, which are the frames of somebody who has only NumPy."""

from typing import Any

import numpy as np

from . import _column
from ._column import Array, Column, Type


def labels(frame: Any) -> list[Any]:
    return list(frame.dtype.names)


def read(frame: Any, position: int) -> Column:
    return read_vector(frame[labels(frame)[position]], labels(frame)[position])


def read_vector(values: Array, label: Any) -> Column:
    kind, dtype = values.dtype.kind, values.dtype.str
    if values.ndim != 1:
        raise ValueError(f"{label} must have one axis, not the shape {values.shape}")
    if kind == "f":
        return _column.of_reals(Type(label, "real", dtype), values)
    if kind in "iu":
        return _column.of_integers(Type(label, "integer", dtype), values, False)
    if kind == "b":
        return _column.of_booleans(Type(label, "boolean", dtype), values, False)
    if kind in "Mm":
        return _column.of_times(Type(label, "date" if kind == "M" else "duration", dtype), values)
    texts = np.where(np.equal(values.astype(object), np.array(None)), "", values.astype(str))
    levels, codes = np.unique(texts, return_inverse=True)
    return Column(Type(label, "text", dtype), codes, levels.tolist())


def write(column: Column, can_be_empty: bool) -> Any:
    type = column.type
    if column.levels is not None:
        if type.kind == "text" and type.dtype != "|O":
            texts = np.array([*column.levels, ""], type.dtype and type.dtype[1])
            return texts.astype(np.promote_types(texts.dtype, type.dtype or "U"))[column.cells]
        values = column.objects()
        return values if can_be_empty else np.array(values.tolist(), type.dtype)
    if type.kind == "integer" and not can_be_empty:
        return column.integers(type.dtype or np.int64)
    values = column.cells if type.kind in ("real", "integer") else column.times()
    return values.astype(type.dtype or values.dtype)


def assemble(columns: list[tuple[Any, Any]]) -> Any:
    frame = np.empty(len(columns[0][1]), [(str(label), each.dtype) for label, each in columns])
    for label, values in columns:
        frame[str(label)] = values
    return frame


def repeat(frame: Any, times: int) -> Any:
    return np.repeat(frame, times)


def put(frame: Any, position: int, label: Any, drawn: Any, where: Array) -> Any:
    """A position of -1 appends the column."""
    columns = [(name, frame[name]) for name in labels(frame)]
    if position < 0:
        return assemble([*columns, (label, drawn)])
    name, own = columns[position]
    columns[position] = (name, drawn if where.all() else np.where(where, drawn, own))
    return assemble(columns)
