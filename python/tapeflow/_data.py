"""What users pass as data, and the library's tables of it."""

import os
import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Any, Protocol, TypeGuard

import numpy as np

from . import _column, _core, _messages, _options, _records
from ._column import Array, Column


class Library(Protocol):
    """A module that reads and makes one kind of frame."""

    def labels(self, frame: Any) -> list[Any]:
        ...

    def read(self, frame: Any, position: int) -> Column:
        ...

    def write(self, column: Column, can_be_empty: bool) -> Any:
        ...

    def assemble(self, columns: list[tuple[Any, Any]]) -> Any:
        ...

    def repeat(self, frame: Any, times: int) -> Any:
        ...

    def put(self, frame: Any, position: int, label: Any, drawn: Any, where: Array) -> Any:
        ...


FRAMES = ("pandas", "polars", "records")


def library(form: str) -> Library:
    return import_module(f"tapeflow._{form}")


def is_path(data: Any) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(data, str | os.PathLike)


def _classify(data: Any) -> tuple[str, Any]:
    """A library that has not been imported cannot have made the data."""
    if is_path(data):
        return "file", os.fsencode(data)
    for form in ("pandas", "polars"):
        module = sys.modules.get(form)
        if module and isinstance(data, module.DataFrame | module.Series):
            return form, data.to_frame() if isinstance(data, module.Series) else data
    array = np.ma.filled(data.astype(float), np.nan) if np.ma.is_masked(data) else np.asarray(data)
    if array.dtype.names:
        return "records", array
    if array.dtype.kind not in "fiub" or not array.ndim:
        raise TypeError(
            "data must be a pandas or polars DataFrame, a structured array, an array of numbers "
            f"or a path, not {type(data).__name__} (which NumPy reads as {array.dtype})"
        )
    return "array", array


class Data:
    """A file, an array, or a frame with its columns."""

    def __init__(self, data: Any) -> None:
        self.form, self.content = _classify(data)
        self.columns: list[Column] = []
        if self.form in FRAMES:
            frames = library(self.form)
            count = len(frames.labels(self.content))
            self.columns = [frames.read(self.content, position) for position in range(count)]

    def name_of(self, label: Any) -> str:
        """A label, or else an integer position, as an option names that column."""
        labels = [column.type.label for column in self.columns]
        if label in labels:  # a list of columns has no way to quote a comma
            return str(labels.index(label) + 1 if "," in str(label) else label)
        return str(label + 1 if isinstance(label, int | np.integer) else label)

    def _for_core(self, like: "_core.Codec | None") -> Any:
        if self.form == "file":
            return self.content
        if 0 in self.content.shape:
            raise ValueError(f"the data is empty: its shape is {self.content.shape}")
        if self.form == "array":
            dtype = self.content.dtype
            if (
                dtype.kind in "iu"
                and max(int(self.content.max()), -int(self.content.min())) > 2**53
            ):
                raise ValueError("the array has integers past 2**53; pass floats to round them")
            held = "u1" if dtype.char in "B?" else "f4" if dtype.char in "ef" else "f8"
            return np.ascontiguousarray(self.content, held)
        known = {_column.key(each.name): each for each in _column.modelled(like)} if like else {}
        return [
            _column.to_core(each, str(each.type.label), known.get(_column.key(each.type.label)))
            for each in self.columns
        ]

    def table(
        self,
        options: Mapping[str, Any],
        quiet: bool,
        like: "_core.Codec | None" = None,
        builtin_seed: int = 0,
        is_to_fill: bool = False,
    ) -> tuple["_core.Table", int]:
        """The table, and its rows. Keywords that are no options of reading are passed over."""
        labels = None
        if options.get("labels") is not None and not is_path(options["labels"]):
            vector = _records.read_vector(np.asarray(options["labels"]), "labels")
            labels, options = _column.to_core(vector, "labels", None), {**options, "labels": None}
        spelled = _options.spell(_options.READ, options, self.name_of)
        table, rows, notes = _core.table(
            self._for_core(like), spelled, like, labels, builtin_seed, is_to_fill
        )
        # A model's description says which columns are left out.
        lines = [line for line in notes.splitlines() if " is left out: " not in line]
        _messages.note("\n".join(lines), quiet)
        return table, rows
