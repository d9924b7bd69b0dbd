"""The package against the tools, and as a citizen of a Python program."""

import io
import json
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import threading
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tapeflow
from conftest import QUICK, ROOT, tool

pytestmark = pytest.mark.filterwarnings("ignore:no step did better")
FLAGS = "--steps 30 --width 32 --depth 1 --threads 1"


def rows_of(command):
    return pd.read_csv(io.StringIO(tool(command)))


def test_python_and_the_tools_train_sample_fill_score_and_judge_alike(pets):
    pets.to_csv("pets.csv", index=False)
    tool(f"train pets.csv -o theirs {FLAGS} --seed 3 --condition kind")
    model = tapeflow.fit(pets, seed=3, condition=["kind"], **QUICK)
    model.save("ours")
    samples = model.sample(200, given={"age": (30, 40)}, seed=1)
    assert samples.age.between(30, 40).all()
    for name in ["ours", "theirs"]:
        drawn = rows_of(f"sample {name} -n 200 --given age=30..40 --seed 1")
        pd.testing.assert_frame_equal(drawn, samples)
    theirs = tapeflow.load("theirs")
    pd.testing.assert_frame_equal(theirs.sample(200, given={"age": (30, 40)}, seed=1), samples)
    pd.testing.assert_frame_equal(
        model.sample(9, seed=2, solver="heun", steps=3),
        rows_of("sample theirs -n 9 --seed 2 --solver heun --steps 3"),
    )
    np.testing.assert_allclose(model.logp(pets), rows_of("logp theirs pets.csv").logp, rtol=1e-9)

    gaps = pets.assign(mass=pets.mass.where(pets.age > 20))
    gaps.to_csv("gaps.csv", index=False)
    pd.testing.assert_frame_equal(
        model.fill(gaps, seed=4), rows_of("sample ours --fill gaps.csv --seed 4")
    )
    samples.to_csv("samples.csv", index=False)
    report = json.loads(tool("eval samples.csv pets.csv --json --train pets.csv"))
    ours = tapeflow.evaluate(samples, pets, train=pets)
    assert ours.keys() == report.keys()
    assert ours["detection"]["auc"] == pytest.approx(report["detection"]["auc"], abs=1e-5)


def test_every_option_of_the_tool_is_a_keyword():
    names = set(re.findall(r"^ +(?:-\w, )?--([a-z-]+)", tool("train --help"), re.MULTILINE))
    names -= {"help", "man", "version", "log", "plot", "size"}
    assert len(names) > 60
    for name in names:
        with pytest.raises(TypeError, match="no option 'nonsense'"):
            tapeflow.fit("moons", **{name.replace("-", "_"): None, "nonsense": 1})
    assert "keep_rare: store rare texts" in tapeflow.fit.__doc__


def test_options_reach_the_library(pets):
    Path("t.csv").write_bytes("é;b\n1,234;2\n5,678;3\n".encode("latin1"))
    model = tapeflow.fit("t.csv", encoding="latin1", decimal=",", header=True, **QUICK)
    assert "é" in repr(model) and model.sample(9)["é"].abs().max() < 100
    frame = pets.rename(columns={"age": "age, years"}).assign(extra=1.5)
    options = {"where": {"kind": "dog"}, "columns": ["age, years", "mass"], "antithetic": True}
    model = tapeflow.fit(frame, type={"age, years": "real"}, **options, **QUICK)
    samples = model.sample(200)
    assert list(samples) == ["age, years", "mass"] and samples.mass.mean() > 28
    assert (samples["age, years"] % 1).any()
    assert model.options["antithetic"] is True and model.history["step"][-1] == 30


def test_a_bridge_moves_rows_there_and_back():
    random = np.random.default_rng(0)
    source, target = random.normal(-3, 1, (500, 2)), random.normal(3, 1, (500, 2))
    model = tapeflow.fit(target, source=source, arch="mlp", **QUICK | {"steps": 300, "lr": 0.02})
    moved = model.move(source)
    assert moved.mean() == pytest.approx(3, abs=0.4)
    np.testing.assert_allclose(model.move(moved, start=1, until=0), source, atol=0.02)


def test_snapshots_are_moved_in_their_own_units():
    days = np.repeat([10, 20, 40], 200)
    rows = np.c_[days, days / 10 + np.random.default_rng(0).normal(0, 0.1, 600)]
    model = tapeflow.fit(rows, time="x1", arch="mlp", **QUICK | {"steps": 300, "lr": 0.02})
    np.testing.assert_allclose(model.move(rows, until=30).mean(axis=0), [30, 3], atol=0.1)


def test_fine_tuning_keeps_the_types(pets):
    frame = pets.astype({"kind": "category", "age": "int8"})
    tuned = tapeflow.fit(frame[:300], init=tapeflow.fit(frame, **QUICK), steps=5, quiet=True)
    pd.testing.assert_series_equal(tuned.sample(5).dtypes, frame.dtypes)


@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda m, df: tapeflow.fit(df, stps=3), TypeError, "did you mean steps"),
        (lambda m, df: tapeflow.fit(df, lr=-1), ValueError, "`lr` takes a number"),
        (lambda m, df: tapeflow.fit(df, steps=True), ValueError, "`steps` takes a whole"),
        (lambda m, df: tapeflow.fit(df, ot_batch=8), ValueError, '`ot_batch` needs coupling="ot"'),
        (lambda m, df: tapeflow.fit(df, arch="cnn"), ValueError, "takes mlp"),
        (
            lambda m, df: tapeflow.fit(df, init=m, columns="age"),
            ValueError,
            "cannot go with `init`",
        ),
        (lambda m, df: tapeflow.fit(df.assign(mass=np.inf)), ValueError, "row [0], column [2]"),
        (lambda m, df: tapeflow.fit(df[:0]), ValueError, "empty"),
        (lambda m, df: tapeflow.fit({"a": [1]}), TypeError, "not dict"),
        (lambda m, df: tapeflow.fit(df, type={"mass": "integer"}), ValueError, "row [0], column"),
        (lambda m, df: tapeflow.fit(df, type={"kind": "date"}), ValueError, "row [0], column kind"),
        (lambda m, df: tapeflow.fit(df, output="no/m"), FileNotFoundError, "no/m"),
        (lambda m, df: tapeflow.fit(df, lr=1e6, clip=0, **QUICK), FloatingPointError, "diverged"),
        (lambda m, df: tapeflow.load("absent"), FileNotFoundError, "absent"),
        (lambda m, df: tapeflow.load(__file__), ValueError, "test_models.py"),
        (lambda m, df: m.sample(given={"kind": "emu"}), ValueError, "its categories are: cat"),
        (lambda m, df: m.sample(given={"age": [1, 2]}), TypeError, "tuple (low, high)"),
        (lambda m, df: m.sample(-1), ValueError, "`n` must be from 0"),
        (lambda m, df: m.sample(solver="euler", rtol=1), ValueError, 'needs solver="dopri5"'),
        (lambda m, df: m.logp(df[["age"]]), ValueError, "has no column kind"),
    ],
)
def test_errors_are_ordinary_and_name_the_cause(model, pets, call, error, words):
    with pytest.raises(error, match=re.escape(words)):
        call(model, pets)


def test_an_input_is_not_overwritten(pets):
    pets.to_csv("pets.csv")
    with pytest.raises(ValueError, match="is an input"):
        tapeflow.fit("pets.csv", output="./pets.csv", force=True)
    assert len(pd.read_csv("pets.csv")) == len(pets)


def test_an_impossible_row_is_named_by_its_position(model, pets):
    with pytest.warns(UserWarning, match=r"row \[1\]"):
        scores = model.logp(pets[:2].assign(kind=["cat", "emu"]))
    assert np.isfinite(scores[0]) and scores[1] == -np.inf


class Screen(io.StringIO):
    """A terminal whose user presses Ctrl-C on seeing a bar."""

    def isatty(self):
        return True

    def write(self, text):
        if " left" in text:
            os.kill(os.getpid(), signal.SIGINT)
        return super().write(text)


def test_ctrl_c_stops_training_in_a_state_that_resumes(pets, monkeypatch):
    monkeypatch.setattr(sys, "stderr", Screen())
    options = QUICK | {"steps": 10**7, "quiet": False, "output": "m"}
    with pytest.raises(KeyboardInterrupt) as caught:
        tapeflow.fit(pets, **options)
    assert "The data has 600 rows" in sys.stderr.getvalue()
    assert caught.value.model.sample(3, seed=1).equals(tapeflow.load("m").sample(3, seed=1))
    step = json.loads(tool("info m --json"))["training"]["steps"]
    with pytest.raises(FileExistsError):
        tapeflow.fit(pets, **options)
    with pytest.raises(KeyboardInterrupt):
        tapeflow.fit(pets, resume=True, **options)
    assert json.loads(tool("info m --json"))["training"]["steps"] > step > 0


def test_resuming_a_model_leaves_it_as_it_was(pets):
    first = tapeflow.fit(pets, seed=5, **QUICK)
    before = first.sample(9, seed=1)
    longer = tapeflow.fit(pets, resume=first, **QUICK | {"steps": 40})
    assert longer.history["step"][-1] == 40 and first.sample(9, seed=1).equals(before)


@pytest.mark.parametrize("job", ["sample", "logp"])
def test_a_notebook_sees_progress_and_can_interrupt(pets, monkeypatch, job):
    slow = tapeflow.fit(pets, numbers="continuous", **QUICK)
    notebook = Screen()
    notebook.isatty, notebook.pub_thread = lambda: False, types.SimpleNamespace()
    monkeypatch.setattr(sys, "stdout", notebook)
    many = 10**7 if job == "sample" else pd.concat([pets] * 2000)
    with pytest.raises(KeyboardInterrupt):
        getattr(slow, job)(many, steps=20)


def test_other_threads_run_during_training(pets):
    """The other thread can only get its turn while the GIL is released."""
    worker = threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT])
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        worker.start()
        with pytest.raises(KeyboardInterrupt):
            tapeflow.fit(pets, **QUICK | {"steps": 100000})
    finally:
        sys.setswitchinterval(usual)


def draw(model, seed):
    return model.sample(3000, seed=seed, threads=2)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_models_work_in_other_processes(model, method):
    expected = draw(model, 1)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(draw, (model, 1)).get(600).equals(expected)


def test_a_plugin_builds_against_the_package(pets):
    flags = f"$({sys.executable} -m tapeflow)"
    source = ROOT / "examples/gated_plugin.c"
    subprocess.run(f"cc -shared -fPIC {source} -o gated.so {flags}", shell=True, check=True)
    model = tapeflow.fit(pets, arch="./gated.so", output="m", **QUICK)
    samples = model.sample(5, seed=1)
    assert samples.equals(rows_of("sample m --arch ./gated.so -n 5 --seed 1"))
    assert samples.equals(tapeflow.load("m", arch="gated.so").__copy__().sample(5, seed=1))
    with pytest.raises(ValueError, match="`arch`"):
        tapeflow.load("m")


def test_numpy_is_enough(model):
    model.save("m")
    script = """import sys
sys.modules.update(pandas=None, polars=None)
import tapeflow
print(tapeflow.load("m").sample(2).dtype.names)"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output == "('kind', 'age', 'mass')\n"


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=str)
def test_the_manuals_python_runs(page):
    names = {}
    Path("examples").symlink_to(ROOT / "examples")
    for code in re.findall(r"^```python\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL):
        exec(code, names)
