"""The kind of data that a model learnt from, and its columns' types, as its file keeps them."""

import json
from dataclasses import asdict, dataclass, field
from importlib.util import find_spec
from typing import Any

import numpy as np

from . import _column
from ._column import Modelled, Type
from ._data import FRAMES, Data


@dataclass
class Schema:
    form: str  # one of FRAMES, or "array"
    types: dict[str, Type] = field(default_factory=dict)  # by the model's names
    dtype: str | None = None  # of an array
    is_vector: bool = False

    def type_of(self, column: Modelled) -> Type:
        return self.types.get(column.name) or _column.usual_type(column)


def of_data(data: Data, columns: list[Modelled]) -> Schema | None:
    if data.form == "array":
        return Schema("array", {}, data.content.dtype.str, data.content.ndim == 1)
    if data.form not in FRAMES:
        return None
    own = [each for each in columns if each.number < len(data.columns)]
    types = {each.name: _column.storable(data.columns[each.number].type, each) for each in own}
    return Schema(data.form, types)


def usual(columns: list[Modelled], has_images: bool) -> Schema:
    """For a model that was trained on a file."""
    is_plain = all(each.name == f"x{each.number + 1}" and not each.categories for each in columns)
    if has_images or is_plain:
        return Schema("array")
    return Schema(next((form for form in ("pandas", "polars") if find_spec(form)), "records"))


def _plain(value: Any) -> Any:
    """Labels and categories can be anything. What JSON cannot hold comes back as text."""
    if isinstance(value, np.generic):
        return value.item()
    if type(value).__name__ == "Interval" and isinstance(value.left, int | float | np.number):
        return {"interval": [value.left, value.right, value.closed]}
    return str(value)


def _restore(value: Any) -> Any:
    if isinstance(value, dict):
        from pandas import Interval

        return Interval(*value["interval"])
    return tuple(value) if isinstance(value, list) else value


def to_json(schema: Schema) -> str:
    return json.dumps({"python": asdict(schema)}, default=_plain, separators=(",", ":"))


def from_json(text: str | None, form: str | None = None) -> Schema | None:
    """None if the annotation is another program's. `form` replaces the one that is stored."""
    if not (text or "").startswith('{"python":'):
        return None
    schema = Schema(**json.loads(text or "")["python"])
    stored: dict[str, Any] = schema.types
    if schema.form not in (*FRAMES, "array"):
        raise ValueError(f"the model's annotation names the unknown frame {schema.form!r}")
    if not form and schema.form in ("pandas", "polars") and not find_spec(schema.form):
        form = "records"
    is_foreign = form not in (None, schema.form)
    schema = Schema(form or schema.form, {}, schema.dtype, schema.is_vector)
    for name, members in stored.items():
        type = schema.types[name] = Type(**members)
        type.label = _restore(type.label)
        if is_foreign:
            type.dtype, type.categories = None, []
            type.kind = "text" if type.kind == "category" else type.kind
        type.categories = [_restore(each) for each in type.categories]
    return schema
