"""Training."""

import os
from typing import Any, TypeVar, overload

from . import _column, _core, _messages, _options, _schema
from ._data import Data, is_path
from ._model import Model, Path, load, plugin_path

Frame = TypeVar("Frame")
ELSEWHERE = {"log": "`model.history` has the losses", "plot": "plot `model.sample()` instead"}


def _is_choice(name: str, value: Any) -> bool:
    """`arch` and `source` may also name a file, for which the recipe has a choice of its own."""
    choices = set(_options.RECIPE[name].choices) - {"own", "data"}
    return value is None or (isinstance(value, str) and value in choices)


def _handle(model: "Model[Any] | None") -> "_core.Model | None":
    return model._handle if model else None


def _open(model: "Model[Any] | Path | None", arch: Path | None) -> "Model[Any] | None":
    if model is None or isinstance(model, Model):
        return model
    try:
        return load(model)
    except ValueError:  # a plug-in may learn from a built-in network, or from its own
        return load(model, arch=arch)


def _resumed(
    resume: "Model[Any] | bool", output: Path | None, force: bool, arch: Path | None
) -> "Model[Any] | None":
    exists = output is not None and os.path.isfile(output)
    if resume is True and (output is None or force):
        raise ValueError("resume=True needs `output`, and cannot go with `force`")
    if exists and not resume and not force:
        raise FileExistsError(
            f"{output} exists: resume=True goes on with it, and force=True replaces it"
        )
    if isinstance(resume, Model):
        return resume.__copy__()
    return load(output, arch=arch) if resume and exists and output else None


@overload
def fit(data: Path, **options: Any) -> Model[Any]:
    ...


@overload
def fit(data: Frame, **options: Any) -> Model[Frame]:
    ...


def fit(
    data: Any,
    *,
    source_where: Any = None,
    init: Model[Any] | Path | None = None,
    reflow: Model[Any] | Path | None = None,
    output: Path | None = None,
    resume: Model[Any] | bool = False,
    force: bool = False,
    checkpoint_every: int | None = None,
    threads: int | None = None,
    quiet: bool = False,
    **options: Any,
) -> Model[Any]:
    """Learns a model of a DataFrame, an array or a file. Whatever is not given is chosen to suit.

    The keywords are the options of tapeflow-train, with _ for -. A list of columns is a list,
    and `type` and `where` are dicts. `source` may be data, `labels` an array, `arch` the path of a
    plug-in, and `init` and `reflow` models or their paths.

    With `output`, the model is saved there as it goes, and resume=True goes on with that file.
    After Ctrl-C, the KeyboardInterrupt has the unfinished `model`, which `resume` also takes.
    """
    for name in ELSEWHERE.keys() & options:
        raise TypeError(f"fit() has no option {name!r}: {ELSEWHERE[name]}")
    _options.check_names("fit", options, _options.READ, _options.RECIPE)
    asked = _options.asked({**options, "init": init, "reflow": reflow})
    source, arch = (
        None if _is_choice(name, options.get(name)) else options.pop(name)
        for name in ("source", "arch")
    )
    if arch is not None and not (is_path(arch) and {".", "/"} & set(os.fspath(arch))):
        raise ValueError(f"`arch` takes mlp, resmlp, unet, dit or a plug-in's path, not {arch!r}")
    if source_where is not None and source is None:
        raise ValueError("`source_where` needs `source` to be data")
    if checkpoint_every is not None and output is None:
        raise ValueError("`checkpoint_every` needs `output`")
    every = (
        0 if checkpoint_every is None else _options.whole("checkpoint_every", checkpoint_every, 1)
    )
    threads = _options.thread_count(threads)
    for given in filter(is_path, (data, source, arch, init, reflow, options.get("labels"))):
        if (
            output
            and os.path.exists(output)
            and os.path.exists(given)
            and os.path.samefile(output, given)
        ):
            raise ValueError(f"{output} is an input, so it cannot be the `output`")
    resumed = _resumed(resume, output, force, arch)
    if resumed and options.get("seed") is None:
        options["seed"] = resumed.options["seed"]
    teacher, tuned = _open(reflow, arch), _open(init, arch)
    earlier = tuned or teacher
    for model in (resumed, tuned):
        arch = arch or (model._arch if model else None)

    like = _handle(earlier)
    rows = Data(data)
    table, count = rows.table(options, quiet, like)
    start = None
    if source is not None:
        reading = {"where": source_where, "missing": options.get("missing")}
        reading["columns"] = options.get("columns") if source is data else None
        start, _ = Data(source).table(reading, quiet, like or _core.codec(table), builtin_seed=1)
    task = (table, start, _handle(teacher), _handle(tuned), plugin_path(arch))
    recipe = _options.spell(_options.RECIPE, options)
    handle = _core.create(task, recipe, asked, _handle(resumed))
    schema = earlier._schema if earlier else _schema.of_data(rows, _column.modelled(handle))
    if schema:
        _core.annotate(handle, _schema.to_json(schema))
    del rows
    _messages.note(f"The data has {count} rows:\n{_core.describe(handle)[0]}", quiet)

    try:
        with _messages.progress("steps", quiet) as show:
            path = None if output is None else os.fsencode(output)
            has_learnt = _core.train(handle, task, path, every, threads, show)
    except KeyboardInterrupt as interrupt:
        interrupt.model = Model(handle, arch)  # type: ignore[attr-defined]
        raise
    if not has_learnt:
        _messages.warn(
            "no step did better than the first weights, which the model keeps. That is right if "
            "the columns are unrelated; otherwise try more rows, more `steps` or another `lr`"
        )
    return Model(handle, arch)


_options.document(fit, _options.READ, _options.RECIPE)
