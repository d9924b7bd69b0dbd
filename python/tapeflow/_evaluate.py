"""Judging samples."""

import json
from typing import Any

from . import _core, _options
from ._data import Data

READ = {
    name: option
    for name, option in _options.READ.items()
    if option.group == "Text" or name in ("columns", "type", "sphere")
}


def evaluate(
    samples: Any,
    reference: Any,
    *,
    train: Any = None,
    rows: int | None = None,
    seed: int = 0,
    quiet: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """How close the samples are to real rows, as `tapeflow-eval --json` reports it.

    Each figure has a `floor`, which is what real rows score. Use a `reference` that the model was
    not trained on, and pass the rows that it was trained on as `train` to see if it repeats them.
    `rows` is how many whole rows are compared at once.
    """
    _options.check_names("evaluate", options, READ)
    seed = _options.whole("seed", seed, 0, 2**64 - 1)
    real, _ = Data(reference).table(options, quiet, builtin_seed=1)
    codec = _core.codec(real)
    text = {name: value for name, value in options.items() if READ[name].group == "Text"}
    drawn, _ = Data(samples).table(text, quiet, codec, builtin_seed=2)
    learnt = None if train is None else Data(train).table(text, quiet, codec)[0]
    count = 0 if rows is None else _options.whole("rows", rows, 2)
    report: dict[str, Any] = json.loads(_core.evaluate(drawn, real, learnt, codec, count, seed))
    return report


_options.document(evaluate, READ)
