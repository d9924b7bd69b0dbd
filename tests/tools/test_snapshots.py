"""One flow through the snapshots of a population."""
import numpy as np
import pandas as pd
import pytest
from harness import SMALL, info, needs_cairo, run, table

DAYS = {0: 600, 1: 900, 2: 500, 5: 1200}
random = np.random.default_rng(0)


def population(day, count):
    """It drifts along x, and from day 1 on splits along y."""
    side = random.choice([-1, 1], count)
    x, y = 0.3 * random.standard_normal((2, count))
    return pd.DataFrame({"day": day, "x": x + day, "y": y + side * max(day - 1, 0)})


def write_snapshots(days=DAYS):
    rows = pd.concat(population(day, count) for day, count in days.items())
    rows.to_csv("cells.csv", index=False)
    rows[rows.day == 0].to_csv("first.csv", index=False)
    return rows


def summary(rows):
    return np.quantile([rows.x, rows.y.abs()], [0.2, 0.5, 0.8], axis=1)


def test_the_flow_meets_each_snapshot_and_the_days_between():
    write_snapshots()
    run("train cells.csv --time day -o m --width 32 --steps 1500 --lr 0.02")
    assert info("m")["recipe"]["coupling"] == "ot"
    for day in (1, 2, 3.5, 5):
        moved = table(f"sample m --from first.csv --until {day}")
        assert (moved.day == day).all()
        np.testing.assert_allclose(summary(moved), summary(population(day, 10**5)), atol=0.12)
    assert abs((moved.y > 0).mean() - 0.5) < 0.1

    pd.concat([population(0.5, 3), population(4, 3)]).to_csv("mixed.csv", index=False)
    mixed = pd.read_csv("mixed.csv")
    run("sample m --from mixed.csv --until 2 --steps 20 --trajectory way.npy -o two.csv")
    way = np.load("way.npy")
    np.testing.assert_allclose(way[:, :, 0], np.linspace(mixed.day, 2, 21))
    np.testing.assert_allclose(way[[0, -1]], [mixed, pd.read_csv("two.csv")], atol=1e-9)
    np.testing.assert_allclose(table("sample m --from two.csv --until 4")[3:], mixed[3:], atol=0.03)
    back = table("sample m --from cells.csv --where day=5 --start 5 --reverse")
    np.testing.assert_allclose(summary(back), summary(population(0, 10**5)), atol=0.12)


def test_each_kind_keeps_to_its_own_way_between_dates():
    dates = np.repeat(["2024-01-01", "2024-01-11", "2024-03-01"], 400)
    up = random.random(1200) < 0.5
    x = 0.3 * random.standard_normal(1200) + np.where(up, 1, -1) * np.repeat([-2, 2, 4], 400)
    rows = pd.DataFrame({"date": dates, "kind": np.where(up, "up", "down"), "x": x})
    rows.to_csv("rows.csv", index=False)
    run("train rows.csv --time date -o m --width 32 --steps 600", says="snapshots, date, 3 values")
    moved = table("sample m --from rows.csv --until 2024-02-05")
    assert (moved.kind == rows.kind).all() and (pd.to_datetime(moved.date) == "2024-02-05").all()
    np.testing.assert_allclose(moved.x.groupby(moved.kind).mean(), [-3, 3], atol=0.2)


def test_an_sde_has_fresh_noise_in_each_interval_and_a_run_resumes():
    rows = pd.DataFrame({"t": np.repeat([0.1, 0.2, 0.3], 200), "x": random.standard_normal(600)})
    rows.astype("f4").to_csv("rows.csv", index=False)
    train = f"train rows.csv --time t --coupling sinkhorn --score {SMALL} --checkpoint-every 5"
    run(f"{train} -o m --steps 10")
    run(f"{train} -o m --steps 20 --resume")
    run("train rows.csv -o m --resume", 1)
    run("gradcheck m")
    run("sample m --from rows.csv --sde 0.01 --steps 2 --seed 1 --trajectory way.npy")
    moves = np.diff(np.load("way.npy")[:, :200, 1], axis=0)
    assert abs(np.corrcoef(moves)[0, 1]) < 0.6


@needs_cairo
def test_the_plots_show_a_population():
    write_snapshots({0: 20, 1: 30, 3: 5})
    run(f"train cells.csv --time day -o m {SMALL} --steps 10 --coupling unbalanced --plot m.svg")
    run("sample m --from first.csv --until 2 --plot moved.png")


@pytest.mark.parametrize(
    "options, cause",
    [
        ("--time x", "fewer than 5 rows have the time"),
        ("--time day --where day=1", "no other role"),
        ("--time one", "every row has the same time"),
        ("--time gap", "row 3 has no time"),
        ("--time word", "times are numbers"),
        ("--time day --source moons", "neither a source"),
        ("--time day --path vp", "noise left at its ends"),
    ],
)
def test_what_is_no_series_of_snapshots_is_refused(options, cause):
    rows = write_snapshots({0: 20, 1: 30}).reset_index(drop=True)
    rows = rows.assign(one=1, gap=rows.day.mask(rows.index == 2), word=["a", "b"] * 25)
    rows.rename(columns={"y": "x2"}).assign(x1=rows.x).to_csv("cells.csv", index=False)
    run(f"train cells.csv --columns x1,x2 {options} -o m", 1, cause)


def test_rows_need_a_time_that_the_flow_knows():
    write_snapshots({0: 20, 2: 30})
    run(f"train cells.csv --time day -o m {SMALL} --steps 5")
    run("sample m", 2, "--from")
    run("sample m --from first.csv --until 3", 2, "knows day only from 0 to 2")
    run("sample m --from first.csv --columns x,y", 1, "--start must give its time")
    run("sample m --from cells.csv --start 0", 1, "row 21")
    run("sample m --from cells.csv --given day=2", 1, "cannot be given")
    population(7, 1).to_csv("late.csv", index=False)
    run("sample m --from late.csv", 1, "row 1")
    write_snapshots({0: 20, 1: 30})
    run("train cells.csv --init m -o other", 1, "other times")
