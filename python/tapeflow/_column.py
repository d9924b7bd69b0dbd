"""A column that belongs to no library of frames, on its way into a model and out of one."""

import datetime as dt
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from . import _core

DAY = 86400
OTHER = "(other)"  # the library's category for all rare ones
TRUTHS = {"false": False, "0": False, "true": True, "1": True}

Kind = Literal["real", "integer", "boolean", "text", "category", "date", "time", "duration"]
Array = NDArray[Any]


@dataclass
class Type:
    """What brings a column back as it came. A model's file keeps it, as JSON."""

    label: Any
    kind: Kind
    dtype: str | None = None  # as its library spells it; None is that library's usual one
    zone: str | None = None  # of dates: a name, or an offset such as +0900
    categories: list[Any] = field(default_factory=list)
    ordered: bool = False


@dataclass
class Column:
    """Cells are numbers or seconds, with NaN for empty; or else index `levels`, with -1."""

    type: Type
    cells: Array
    levels: list[Any] | None = None

    def empty(self) -> NDArray[np.bool_]:
        if self.levels is None:
            return np.asarray(np.isnan(self.cells))
        return np.array([not str(level).strip() for level in self.levels] + [True])[self.cells]

    def objects(self) -> NDArray[np.object_]:
        """Of a column with levels. An empty cell is None."""
        assert self.levels is not None
        return np.fromiter([*self.levels, None], object)[self.cells]

    def integers(self, dtype: Any) -> Array:
        """Numbers, kept within what an integer type can hold. An empty cell is 0."""
        limits = np.iinfo(dtype)
        highest = np.nextafter(limits.max + 1.0, 0)
        whole: Array = np.nan_to_num(self.cells).clip(limits.min, highest).astype(dtype)
        return whole

    def times(self) -> Array:
        """Dates or durations, to the microsecond."""
        times: Array = np.round(self.cells * 1e6)
        return times.astype("M8[us]" if self.type.kind == "date" else "m8[us]")


class Modelled(NamedTuple):
    """One of a model's columns: see flow_column_info."""

    place: int
    name: str
    type: str
    number: int
    categories: list[str]
    category_values: list[float]
    can_be_empty: bool
    utc_offset: int | None
    first_letter: int
    letter_count: int


def modelled(codec: "_core.Codec") -> list[Modelled]:
    return [Modelled(*each) for each in _core.columns(codec)]


def key(text: Any) -> str:
    """Equal for names and categories that the library does not tell apart."""
    return " ".join(unicodedata.normalize("NFC", str(text)).split())


# ---- From a library's values ----


def of_times(type: Type, times: Array) -> Column:
    seconds = times.astype(f"{times.dtype.kind}8[us]").view(np.int64) / 1e6
    return Column(type, np.where(np.isnat(times), np.nan, seconds))


def of_integers(type: Type, values: Array, empty: Array | bool) -> Column:
    """Those that a double would round become texts, as they do in a file."""
    if values.size and max(int(values.max()), -int(values.min())) > 2**53:
        levels, codes = np.unique(values, return_inverse=True)
        return Column(type, np.where(empty, -1, codes), levels.tolist())
    return Column(type, np.where(empty, np.nan, values))


def of_booleans(type: Type, values: Array, empty: Array | bool) -> Column:
    return Column(type, np.where(empty, -1, values.astype(np.int32)), [False, True])


def of_reals(type: Type, values: Array) -> Column:
    return Column(
        type, values.astype(np.float32 if values.itemsize <= 4 else np.float64, copy=False)
    )


# ---- Time zones ----


def zone_name(zone: dt.tzinfo, example: dt.datetime) -> str:
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)  # zoneinfo's, or pytz's
    return name or ("UTC" if zone == dt.UTC else example.strftime("%z"))


def zone_of(name: str) -> dt.tzinfo:
    if name == "UTC" or name[0] in "+-":
        return dt.datetime.strptime(name.replace("UTC", "Z"), "%z").tzinfo or dt.UTC
    return ZoneInfo(name)


def _offsets(seconds: Array, zone: str, are_local: bool = False) -> Array:
    """The zone's offset at each time. It is asked once for each quarter of an hour."""
    quarters, where = np.unique(np.nan_to_num(seconds) // 900, return_inverse=True)
    tzinfo, offsets = zone_of(zone), []
    for quarter in quarters:
        time = dt.datetime.fromtimestamp(900 * quarter, dt.UTC)
        time = time.replace(tzinfo=tzinfo) if are_local else time.astimezone(tzinfo)
        offsets.append((time.utcoffset() or dt.timedelta()).total_seconds())
    return np.array(offsets)[where]


def _dates(column: Column, like: Modelled | None) -> tuple[Array, int | None]:
    """Dates in a zone are instants, but those that are all local midnights are days."""
    seconds, zone = column.cells, column.type.zone
    if like and not zone:
        return seconds - (like.utc_offset or 0), like.utc_offset
    if not zone:
        return seconds, None
    if like and like.utc_offset is not None:
        return seconds, like.utc_offset
    some = seconds[~np.isnan(seconds)]
    some = some[:: len(some) // 1000 + 1]
    offsets = _offsets(some, zone)
    if like or not np.any((some + offsets) % DAY):
        local = seconds + _offsets(seconds, zone)
        if like or not np.any(np.nan_to_num(local) % DAY):
            return local, None
    values, counts = np.unique(offsets, return_counts=True)
    return seconds, int(values[counts.argmax()])


# ---- Into the library ----


def truth_text(value: bool, like: Modelled | None) -> str:
    """A file may have spelled it TRUE or 1."""
    known = like.categories if like else []
    usual = str(int(value)) if like and like.type != "category" else str(value)
    return next((text for text in known if TRUTHS.get(text.lower()) == value), usual)


def to_core(column: Column, name: str, like: Modelled | None) -> "_core.Column":
    kind, cells, offset = column.type.kind, column.cells, None
    if like and like.type == "date" and kind in ("integer", "real") and column.levels is None:
        values, codes = np.unique(cells, return_inverse=True)  # dates such as 20240131
        column = Column(
            column.type, codes, ["" if np.isnan(each) else f"{each:.0f}" for each in values]
        )
    if column.levels is not None:
        cells, texts = column.cells, column.levels
        if kind != "text":
            texts = [truth_text(each, like) if kind == "boolean" else str(each) for each in texts]
        type = "category" if kind == "category" and not like else None
        return name, type, np.ascontiguousarray(cells, np.int32), texts, None
    if kind == "date":
        cells, offset = _dates(column, like)
    # Numbers without a type would be taken for the places of a model's categories.
    type = kind if kind in ("date", "time", "duration") else "real" if like else None
    return name, type, np.ascontiguousarray(cells), None, offset


# ---- Out of it ----


def usual_type(column: Modelled) -> Type:
    """For a model that Python did not train."""
    kinds: dict[str, Kind] = {"category": "text", "sequence": "text", "integer": "integer"}
    kinds |= {"date": "date", "time": "time", "duration": "duration"}
    type = Type(column.name, kinds.get(column.type, "real"))
    if column.categories and {text.lower() for text in column.categories} <= {"true", "false"}:
        type.kind = "boolean"
    if column.utc_offset is not None:
        zone = dt.timezone(dt.timedelta(seconds=column.utc_offset))
        type.zone = zone_name(zone, dt.datetime.now(zone))
    return type


def storable(type: Type, column: Modelled) -> Type:
    """A category that the model lacks may be somebody's name, unless it is a step of a scale."""
    if OTHER not in column.categories and type.ordered and column.categories:
        return type
    known = set(map(key, column.categories))
    return replace(type, categories=[each for each in type.categories if key(each) in known])


def _truths(texts: list[str]) -> list[bool]:
    """Beside one truth value, the rare one can only be the other."""
    known = [TRUTHS[text.lower()] for text in texts if text != OTHER]
    return [not known[0] if text == OTHER else TRUTHS[text.lower()] for text in texts]


def _with_levels(type: Type, codes: Array, texts: list[str]) -> Column:
    """Texts become values of the type if they all can."""
    if type.kind == "category":
        places = {key(each): place for place, each in reversed(list(enumerate(type.categories)))}
        levels = type.categories + [text for text in texts if key(text) not in places]
        places = {key(each): place for place, each in enumerate(levels)} | places
        return Column(type, np.array([places[key(text)] for text in texts] + [-1])[codes], levels)
    readers: dict[str, Callable[[list[str]], list[Any]]] = {
        "text": list,
        "boolean": _truths,
        "integer": lambda texts: list(map(int, texts)),
        "real": lambda texts: list(map(float, texts)),
    }
    try:
        return Column(type, codes, readers[type.kind](texts))
    except (LookupError, ValueError):
        return Column(Type(type.label, "text"), codes, texts)


def from_core(codec: "_core.Codec", column: Modelled, type: Type, rows: Array) -> Column:
    decoded = rows[:, column.place].copy()
    if column.letter_count:
        points = rows[:, column.first_letter :][:, : column.letter_count].astype(np.uint32, "C")
        found, codes = np.unique(points.view(f"U{column.letter_count}")[:, 0], return_inverse=True)
        return _with_levels(
            Type(type.label, "text"), np.where(np.isnan(decoded), -1, codes), found.tolist()
        )
    is_digits = column.type == "date" and type.kind in ("integer", "real")
    if column.type == "category" or type.kind in ("text", "category", "boolean") or is_digits:
        empty = np.isnan(decoded)
        values = (
            np.array(column.category_values) if column.categories else np.unique(decoded[~empty])
        )
        texts = column.categories or _core.cells(codec, column.place, values.tobytes())
        return _with_levels(type, np.where(empty, -1, np.searchsorted(values, decoded)), texts)
    if type.kind == "integer" and np.any(np.nan_to_num(decoded) % 1):
        type = Type(type.label, "real")
    if type.zone and column.utc_offset is None:
        decoded = decoded - _offsets(decoded, type.zone, are_local=True)
    return Column(type, decoded)
