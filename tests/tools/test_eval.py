"""tapeflow-eval, on sets whose distances are known."""
import json
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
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


def compared(samples, reference, train=None):
    for name, columns in {"samples": samples, "reference": reference, "train": train}.items():
        pd.DataFrame(columns).to_csv(f"{name}.csv", index=False)
    option = "" if train is None else "--train train.csv"
    return json.loads(run(f"eval samples.csv reference.csv --json --rows 20 {option}").stdout)


def test_whole_rows_are_compared_in_blocks_unless_their_number_is_given():
    random = np.random.default_rng(0)
    np.save("reference.npy", random.standard_normal((2400, 2)))
    np.save("samples.npy", random.standard_normal((1200, 2)) + [3, 4])
    for option, block in [("", 400), ("--rows 1200", 1200)]:
        found = json.loads(run(f"eval samples.npy reference.npy --json {option}").stdout)
        assert (found["joint_rows"], found["block_rows"]) == (1200, block)
        assert found["joint"]["wasserstein_2"]["distance"] == approx(5, abs=0.15)


def test_a_category_that_is_missing_is_refused():
    frame = pd.DataFrame({"size": np.arange(40) / 3, "kind": ["cat", "dog"] * 20})
    frame.to_csv("whole.csv", index=False)
    frame[["size"]].to_csv("part.csv", index=False)
    run("eval part.csv whole.csv", 1, "column kind")
    run("eval whole.csv whole.csv --train part.csv", 1, "column kind")


def shifted(random, rows, is_sample):
    return {"x": random.normal(is_sample, 1, rows).round(1)}


def other_shares(random, rows, is_sample):
    """Every other one of 40 levels is favoured, so their order does not help."""
    level = 2 * random.integers(0, 20, rows) + (random.random(rows) < (0.8 if is_sample else 0.2))
    return {"kind": [f"k{k:02}" for k in level]}


def more_empty(random, rows, is_sample):
    x = np.where(random.random(rows) < 0.1 + 0.4 * is_sample, np.nan, random.integers(0, 9, rows))
    return {"x": x, "constant": 1}


def same_margins(random, rows, is_sample):
    a, b = random.integers(0, 2, (2, rows))
    return {"a": a, "b": b if is_sample else a}


@pytest.mark.parametrize(
    "law, best",
    [
        (shifted, NormalDist().cdf(0.5**0.5)),
        (other_shares, 0.8),
        (more_empty, 0.7),
        (same_margins, 0.75),
    ],
)
def test_detection_reaches_the_auc_of_the_likelihood_ratio(law, best):
    random = np.random.default_rng(1)
    found = compared(law(random, 4000, True), law(random, 5000, False))["detection"]
    assert found["rows"] == 4000
    assert found["auc"] == approx({"distance": best, "floor": 0.5}, abs=0.025)


def test_too_few_rows_get_no_detection_and_one_column_no_pairs():
    found = compared({"x": np.arange(30) + 100.5}, {"x": np.arange(30) + 0.5})
    assert found["detection"]["auc"] == {"distance": None, "floor": None}
    assert found["pairs"] == {"mean": {"distance": None, "floor": None}, "worst": []}


def test_a_lost_dependence_is_blamed_on_its_pair_and_a_wrong_margin_is_not():
    random = np.random.default_rng(2)
    x, y, z, other = random.random((4, 8000))
    reference = {"x": x, "side": np.where(x < 0.5, "left", "right"), "z": z}
    pairs = compared({**reference, "x": y, "z": other / 2}, reference)["pairs"]
    worst, *others = pairs["worst"]
    # Deciles of both sets together have an edge at the median of x.
    assert worst["columns"] == ["x", "side"]
    assert worst["distance"] == approx(0.5, abs=0.03)
    assert len(others) == 2 and all(pair["distance"] < 0.09 for pair in others)
    for figure in ["distance", "floor"]:
        mean = np.mean([pair[figure] for pair in pairs["worst"]])
        assert pairs["mean"][figure] == approx(mean, rel=1e-4)


def test_nearness_and_copies_agree_with_brute_force():
    random = np.random.default_rng(3)

    def draw(rows):
        x, y = random.normal(0, [[1], [50]], (2, rows)).round(4)
        kind = random.choice(["cat", "dog", "eel"], rows)
        return pd.DataFrame({"x": x, "y": np.where(x > 1, np.nan, y), "kind": kind})

    train, reference = draw(300), draw(300)
    samples = pd.concat([train[:50], train[50:100].assign(x=train.x[50:100] + 1e-3), draw(100)])

    def distances(a, b):
        numbers = reference[["x", "y"]]
        u, v = (((t[["x", "y"]] - numbers.mean()) / numbers.std(ddof=0)).fillna(0) for t in (a, b))
        gaps = abs(u.values[:, None] - v.values).sum(2)
        return gaps + (a.kind.values[:, None] != b.kind.values)

    found = compared(samples, reference, train)["nearness"]
    nearer = distances(samples, train).min(1) < distances(samples, reference).min(1)
    others = distances(reference, reference) + np.diag([np.inf] * 300)
    floor = distances(reference, train).min(1) < others.min(1)
    assert found["nearer"]["distance"] == approx(nearer.mean()) and nearer.mean() > 0.7
    assert found["nearer"]["floor"] == approx(floor.mean(), abs=0.01)
    assert found["copies"] == {"distance": 0.25, "floor": 0}
    assert "copies" in run("eval samples.csv reference.csv --train train.csv --rows 20").stdout


def test_copies_are_sought_in_all_the_training_rows():
    random = np.random.default_rng(4)
    train, reference = ({"x": random.random(rows)} for rows in (5000, 100))
    found = compared({"x": train["x"][-200:]}, reference, train)["nearness"]
    assert (found["rows"], found["copies"]["distance"]) == (100, 1)


def orders(seed, rows):
    """A table with one rule of each kind."""
    random = np.random.default_rng(seed)
    days = 7 * random.integers(0, 50, rows) + random.integers(0, 5, rows)
    seconds = days * 86400 + random.integers(9 * 3600, 17 * 3600, rows)
    placed = pd.Timestamp("1969-06-02") + pd.to_timedelta(seconds, "s")
    net, tax, rebate = random.lognormal(3, 1, (3, rows)).round(2)
    product = random.integers(0, 12, rows)
    return pd.DataFrame(
        {
            "total": (net + tax - rebate).round(2),
            "net": net,
            "tax": np.where(random.random(rows) < 0.2, np.nan, tax),
            "rebate": rebate,
            "placed": placed,
            "sent": placed + pd.to_timedelta(random.integers(1, 9e5, rows), "s"),
            "product": [f"item{k}" for k in product],
            "shelf": product // 3,
            "depot": random.choice([1200, 3400, 5600], rows),
            "balance": random.exponential(10, rows).round(),
        }
    )


WEEK = pd.Timedelta(days=7)
FAULTS = {
    "total + rebate = net + tax": ("total", lambda t: t.total + 0.01),
    "balance is never negative": ("balance", lambda t: -1 - t.balance),
    "sent is always after placed": ("sent", lambda t: t.placed - WEEK),
    "product determines shelf": ("shelf", lambda t: (t.shelf + 1) % 4),
    "depot has only the reference's 3 values": ("depot", lambda t: t.depot + 1),
    "placed never falls on a Saturday or Sunday": (
        "placed",
        lambda t: t.placed - (t.placed.dt.weekday + 1) * WEEK / 7,
    ),
    "placed is never from 17:00 to 08:59": ("placed", lambda t: t.placed - pd.Timedelta(hours=8)),
}


@pytest.mark.parametrize("rule", FAULTS)
def test_a_broken_rule_is_named_with_its_share_though_the_reference_has_a_bad_row(rule):
    column, spoil = FAULTS[rule]
    samples, reference = orders(5, 1000), orders(6, 1500)
    spoilt = samples.index[samples.tax.notna()][:100]
    samples.loc[spoilt, column] = spoil(samples)[spoilt]
    is_learnt = "only" in rule or column == "placed"  # a bad row would add to such a list
    bad = reference.index[reference.tax.notna()][: 0 if is_learnt else 1]
    reference.loc[bad, column] = spoil(reference)[bad]
    found = {entry["rule"]: entry for entry in compared(samples, reference)["broken_rules"]}
    assert found[rule]["share"] == 0.1 and column in found[rule]["columns"]
    assert found[rule]["floor"] == approx(len(bad) / 1500, rel=1e-4)
    assert all(column in entry["columns"] for entry in found.values())
    assert rule in run("eval samples.csv reference.csv --rows 20").stdout


def test_shares_that_make_a_whole_are_a_rule():
    parts = np.random.default_rng(7).multinomial(100, [0.2, 0.3, 0.5], 600)
    reference = pd.DataFrame(parts, columns=["sand", "silt", "clay"])
    rules = compared(reference.assign(clay=parts[::-1, 2]), reference)["broken_rules"]
    assert [entry["rule"] for entry in rules] == ["sand + silt + clay = 100"]
    assert rules[0]["share"] == approx((parts[::-1, 2] != parts[:, 2]).mean(), rel=1e-4)


@pytest.mark.parametrize("samples, reference", [(1000, 1000), (3000, 12), (3000, 60), (20, 2000)])
def test_rows_of_the_same_law_break_no_rule(samples, reference):
    assert compared(orders(8, samples), orders(9, reference))["broken_rules"] == []


def test_ranges_that_lie_apart_are_no_order():
    low, high = np.random.default_rng(10).random((2, 500)) + [[1], [5]]
    assert compared({"a": high, "b": low}, {"a": low, "b": high})["broken_rules"] == []


def test_a_wide_table_says_which_columns_were_examined():
    np.save("wide.npy", np.random.default_rng(11).random((20, 130)))
    found = report("wide.npy wide.npy")
    assert (len(found["columns"]), found["examined_columns"]) == (130, 128)
    assert "first 128 columns" in run("eval wide.npy wide.npy").stdout
