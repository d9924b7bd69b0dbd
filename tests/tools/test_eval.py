"""tapeflow-eval, on sets whose distances are known."""
import json
from pathlib import Path

import numpy as np
import pandas as pd
from harness import needs_cairo, run
from pytest import approx


def report(arguments):
    return json.loads(run(f"eval {arguments} --json --rows 500").stdout)


def test_a_shift_is_measured_in_both_units_and_columns_match_by_name():
    random = np.random.default_rng(0)
    reference = pd.DataFrame(random.standard_normal((8000, 2)) * [1, 100], columns=["a", "b"])
    reference.to_csv("reference.csv", index=False)
    samples = pd.DataFrame(random.normal([3, 0], [1, 100], (4000, 2)), columns=["a", "b"])
    samples[["b", "a"]].to_csv("samples.csv", index=False)
    found = report("samples.csv reference.csv")
    assert (found["joint_rows"], found["column_rows"]) == (500, 4000)
    scaled, a, b = found["standardised"], found["columns"]["a"], found["columns"]["b"]
    assert scaled["wasserstein_2"]["distance"] == approx(3, abs=0.2)
    assert scaled["sliced_wasserstein"]["distance"] == approx(3 / 2**0.5, abs=0.25)
    assert all(pair["distance"] > 5 * pair["floor"] for pair in scaled.values())
    assert a["wasserstein_1"]["distance"] == approx(3, abs=0.1)
    assert a["kolmogorov_smirnov"]["distance"] == approx(0.8664, abs=0.02)  # P(|z| < 1.5)
    assert b["kolmogorov_smirnov"]["distance"] < 0.05
    only_b = report("samples.csv reference.csv --columns b")["joint"]["wasserstein_2"]
    assert 3 < only_b["distance"] < 25


def test_the_same_law_scores_its_floor_and_another_does_not():
    same, other = (report(f"{name} moons")["joint"] for name in ("moons", "spirals"))
    assert same["wasserstein_2"]["distance"] == approx(same["wasserstein_2"]["floor"], rel=0.6)
    assert other["wasserstein_2"]["distance"] > 2 * other["wasserstein_2"]["floor"]
    assert report("moons moons --seed 1") != report("moons moons") == report("moons moons")


def test_categories_empty_cells_and_constants_are_compared():
    rows = np.arange(4000)
    reference = {"kind": np.where(rows % 2, "cat", "dog"), "size": rows % 7 + 0.5, "legs": 4}
    pd.DataFrame(reference).to_csv("reference.csv", index=False)
    samples = pd.DataFrame({**reference, "legs": 3})
    samples.loc[rows % 10 < 3, "kind"] = "eel"
    samples.loc[rows % 4 == 0, "size"] = np.nan
    samples.to_csv("samples.csv", index=False)
    columns = report("samples.csv reference.csv")["columns"]
    assert columns["kind"]["total_variation"]["distance"] == approx(0.3, abs=0.04)
    assert columns["size"]["empty_share"] == approx({"distance": 0.25, "floor": 0}, abs=0.04)
    assert columns["legs"]["wasserstein_1"] == {"distance": 1, "floor": 0}
    assert "total_variation" in run("eval samples.csv reference.csv --rows 50").stdout


def test_images_are_compared_as_points():
    np.save("dark.npy", np.zeros((20, 4, 4), np.uint8) + np.eye(4, dtype=np.uint8))
    np.save("light.npy", np.load("dark.npy") + 10)
    found = report("light.npy dark.npy")
    assert found["joint"]["wasserstein_2"] == approx({"distance": 40, "floor": 0})
    assert "columns" not in found


def test_sets_that_cannot_be_compared_are_refused():
    frame = pd.DataFrame({"width": [1.5, 2, 3, 2.5], "depth": [4.5, 5, 7, 1]})
    frame.to_csv("whole.csv", index=False)
    frame.head(3).to_csv("few.csv", index=False)
    frame.rename(columns={"depth": "age"}).to_csv("other.csv", index=False)
    run("eval whole.csv few.csv", 1, "4 rows of reference")
    run("eval other.csv whole.csv", 1, "depth")
    run("eval moons moons --rows 20000", 2, "--rows")


@needs_cairo
def test_the_plot_is_a_picture():
    run("eval spirals moons --rows 100 --plot both.png")
    assert Path("both.png").read_bytes().startswith(b"\x89PNG")
