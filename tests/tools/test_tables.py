"""What the owner of a table would check in its samples, and giving or filling any cell."""
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import info, read_safetensors, run, table

QUICK = "--width 32 --depth 1 --batch 128"
ROWS = 1000


@pytest.fixture
def random():
    return np.random.default_rng(0)


def train(frame, options="", steps=600):
    frame.to_csv("data.csv", index=False)
    return run(f"train data.csv -o m --force --steps {steps} {QUICK} {options}").stderr


def sample(options="", count=4000):
    return table(f"sample m --seed 1 -n {count} {options}")


def fill(frame, options=""):
    frame.to_csv("gaps.csv", index=False)
    return table(f"sample m --seed 1 --fill gaps.csv {options}")


def moments(seconds):
    return pd.Timestamp("2021-03-01") + pd.to_timedelta(np.round(seconds), unit="s")


def minutes(frame):
    return (pd.to_datetime(frame.landed) - pd.to_datetime(frame.left)).dt.total_seconds() / 60


def test_round_numbers_are_no_detail_that_needs_an_atlas(random):
    hours = random.normal(40, 12, 20 * ROWS)
    is_round = random.random(len(hours)) < 0.9
    frame = pd.DataFrame({"hours": np.where(is_round, 5 * (hours / 5).round(), hours.round())})
    train(frame.assign(weight=random.lognormal(0, 0.5, len(hours)).round(4)), steps=0)
    assert "atlases" not in read_safetensors("m")[0]["__metadata__"]["codec"]


def test_an_easy_table_stops_early_unless_its_steps_are_given():
    rows = np.random.default_rng(0).standard_normal((10000, 2))
    pd.DataFrame(rows, columns=["a", "b"]).to_csv("easy.csv", index=False)
    small = "--masked-depth 1 --masked-components 4 --width 8 --batch 64"
    run(f"train easy.csv -o open {small}")
    steps = info("open")["training"]["steps"]
    assert 1000 <= steps < info("open")["recipe"]["steps"] / 3
    run(f"train easy.csv -o fixed {small} --steps {steps + 500}")
    assert info("fixed")["training"]["steps"] == steps + 500


def test_a_trip_ends_after_it_starts_whichever_end_is_given(random):
    start, length = random.uniform(0, 3e7, ROWS), random.gamma(3, 2000, ROWS)
    frame = pd.DataFrame({"landed": moments(start + length), "left": moments(start)})
    assert "in every row, landed >= left" in train(frame)
    for given in ["", "--given 'left=2021-07-01 10:00:00'", "--given 'landed=2021-07-01 10:00:00'"]:
        lengths = minutes(sample(given))
        assert lengths.min() > 0
        shares = [0.1, 0.5, 0.9]
        np.testing.assert_allclose(lengths.quantile(shares), minutes(frame).quantile(shares), 0.15)
    within = sample("--given 'left=2021-07-01 10:00:00..2021-07-01 10:30:00'", 200)
    assert within.left.between("2021-07-01 10:00:00", "2021-07-01 10:30:00").all()
    assert minutes(within).min() > 0
    frame.rename(columns={"left": "landed", "landed": "left"}).to_csv("back.csv", index=False)
    assert np.isinf(table("logp m back.csv", says="breaks a rule").logp).all()
    assert np.isfinite(table("logp m data.csv").logp).all()


def test_a_sum_is_exact_whichever_terms_are_given(random):
    frame = pd.DataFrame({"gross": random.lognormal(5, 0.4, ROWS).round(2)})
    frame["tax"] = (frame.gross * random.uniform(0.1, 0.3, ROWS)).round(2)
    frame["net"] = 0
    frame["fee"] = random.choice([0, 2.5, 7], ROWS)
    frame["net"] = (frame.gross - frame.tax - frame.fee).round(2)
    train(frame)
    gaps = frame.mask(random.random(frame.shape) < 0.5)
    drawn = [sample(), sample("--given net=100"), sample("--given gross=90..95")]
    for rows in drawn + [fill(gaps), fill(gaps, "--best")]:
        np.testing.assert_allclose(rows.gross, rows.net + rows.tax + rows.fee, atol=1e-9)
        assert (rows >= 0).all().all() and set(rows.fee) == {0, 2.5, 7}
    train(frame, "--numbers continuous")
    rows = sample(count=300)
    np.testing.assert_allclose(rows.gross, rows.net + rows.tax + rows.fee, atol=1e-9)


def test_shares_that_add_up_to_a_constant_do_so(random):
    frame = pd.DataFrame(random.multinomial(100, random.dirichlet([2] * 5, ROWS))).add_prefix("p")
    train(frame)
    rows = sample()
    assert (rows.sum(axis=1) == 100).all() and (rows >= 0).all().all()


def test_codes_exist_and_agree_with_their_labels(random):
    codes = random.choice(np.arange(10000, 99999), 70, replace=False)
    prices = random.uniform(1, 99, 70).round(2)
    which = random.integers(0, 70, 2 * ROWS)
    frame = pd.DataFrame({"depot": codes[which], "region": [f"R{i % 9}" for i in which]})
    frame["item"] = [f"item{i}" for i in which // 2]
    frame["price"] = prices[which // 2]
    assert "in every row, depot settles region" in train(frame)
    pairs = set(frame.itertuples(index=False))
    assert set(sample().itertuples(index=False)) == pairs
    assert set(sample("--given region=R3", 500).itertuples(index=False)) <= pairs
    frame.assign(depot=12345).to_csv("new.csv", index=False)
    assert np.isfinite(table("logp m new.csv").logp).all()


def test_times_keep_to_local_hours_and_weekdays(random):
    days = 7 * random.integers(0, 60, ROWS) + random.integers(1, 6, ROWS)  # Tuesday to Saturday
    local = moments(86400 * days + random.uniform(6 * 3600, 13 * 3600, ROWS))
    train(pd.DataFrame({"at": local.strftime("%Y-%m-%dT%H:%M:%S-08:00"), "y": np.sin(days)}))
    written = sample()["at"]
    assert written.str.endswith("-08:00").all()
    drawn = pd.to_datetime(written.str[:19])
    assert set(drawn.dt.weekday) == {1, 2, 3, 4, 5}
    assert drawn.dt.hour.between(6, 12).mean() > 0.99


def test_flags_keep_their_shares_and_go_together(random):
    cause = random.normal(size=(ROWS, 1))
    frame = pd.DataFrame(cause + random.normal(size=(ROWS, 12)) > 1.2).astype(int).add_prefix("f")
    train(frame)
    rows = sample(count=20000)
    np.testing.assert_allclose(rows.mean(), frame.mean(), atol=0.015)
    assert (rows.corr().sum().sum() - 12) / (frame.corr().sum().sum() - 12) > 0.85


def test_round_numbers_keep_their_share(random):
    weight = random.normal(70, 12, 3 * ROWS)
    weight = np.where(random.random(3 * ROWS) < 0.08, weight.round(1), weight.round())
    train(pd.DataFrame({"weight": weight}))
    assert abs((sample().weight % 1 != 0).mean() - (weight % 1 != 0).mean()) < 0.02


@pytest.mark.parametrize("spread", [1, 1e-4])
def test_clusters_stay_apart_and_with_their_labels(random, spread):
    kind = random.integers(0, 3, ROWS)
    frame = pd.DataFrame({"kind": np.array(list("abc"))[kind]})
    frame["x"] = 500 * kind + spread * random.normal(size=ROWS)
    train(frame)
    rows = sample()
    offsets = (rows.x - rows.kind.map({"a": 0, "b": 500, "c": 1000})) / spread
    assert (offsets.abs() > 6).mean() < 0.01
    real = ((frame.x - 500 * kind) / spread).std()
    assert abs(offsets[offsets.abs() < 6].std() / real - 1) < 0.12
    assert rows.x.value_counts().max() == 1


def test_tails_are_the_datas_and_only_a_sign_is_a_bound(random):
    frame = pd.DataFrame({"peaked": random.laplace(0, 1, 2 * ROWS).clip(-6, 6).round(4)})
    frame["skewed"] = random.lognormal(0, 1, 2 * ROWS).round(4)
    train(frame)
    rows = sample(count=20000)
    assert rows.peaked.abs().max() < 12 and 0 < rows.skewed.min() and rows.skewed.max() < 150
    fresh = pd.DataFrame({"peaked": [90, -90, 0, 0], "skewed": [1e-5, 1e4, 1, -1e-3]})
    fresh.to_csv("fresh.csv", index=False)
    assert list(np.isfinite(table("logp m fresh.csv").logp)) == [True, True, True, False]


@pytest.mark.parametrize("options", ["", "--columns 1,2"])
def test_one_wild_cell_spoils_no_column_of_a_wide_table(random, options):
    cells = random.normal(size=(200, 300)).round(3)
    cells[7, 0] = 1e12
    pd.DataFrame(cells).add_prefix("c").to_csv("data.csv", index=False)
    run(f"train data.csv -o m --steps 0 --width 8 {options}")
    assert 0.7 < sample(count=500).c0.std() < 1.3


def test_few_rows_are_not_copied(random):
    frame = pd.DataFrame(random.normal(size=(30, 4)).round(2)).add_prefix("c")
    train(frame)
    assert sample().merge(frame).empty


def test_many_categories_keep_their_shares_and_links(random):
    which = np.r_[np.arange(6 * 6000) % 6000, np.zeros(9000, int)]
    train(pd.DataFrame({"zone": which // 1000, "part": [f"p{i}" for i in which]}), steps=30)
    for rows in [sample(), sample("--given zone=3", 50)]:
        assert (rows.part.str[1:].astype(int) // 1000 == rows.zone).all()
    assert abs((sample().part == "p0").mean() - 0.2) < 0.03


def correlated(random, rows):
    """b given a is normal, with mean 0.8 a and deviation 0.6; and so is a given b."""
    a = random.normal(size=rows)
    return pd.DataFrame({"a": a, "b": 0.8 * a + 0.6 * random.normal(size=rows)}).round(4)


def test_any_number_can_be_given_or_kept_in_a_range(random):
    train(correlated(random, 4 * ROWS))
    for given, other in ["ab", "ba"]:
        rows = sample(f"--given {given}=1")
        assert (rows[given] == 1).all()
        np.testing.assert_allclose([rows[other].mean(), rows[other].std()], [0.8, 0.6], atol=0.07)
    truth = correlated(random, 400000).query("a <= 0 and 0.5 <= b <= 2")
    rows = sample("--given a=..0 --given b=0.5..2", 1000)
    assert rows.a.max() <= 0 and rows.b.between(0.5, 2).all()
    np.testing.assert_allclose(rows.mean(), truth.mean(), atol=0.1)
    Path("given.csv").write_text("b\n-1\n1\n")
    means = sample("--given-file given.csv", 1000).groupby("given_row").a.mean()
    np.testing.assert_allclose(means, [-0.8, 0.8], atol=0.1)
    run("sample m --given a=2..1", 1, "LOW..HIGH")
    run("sample m --given a=1 --solver euler", 1, "a cannot be given")


def test_filling_keeps_every_cell_and_guesses_the_median(random):
    frame = correlated(random, 4 * ROWS)
    train(frame.mask(random.random(frame.shape) < 0.3).dropna(how="all"), steps=2000)
    Path("gaps.csv").write_text("note,b,a\n007,1.50,\nx,,-1\ny,2,0.10\nz,,\n")
    lines = run("sample m --fill gaps.csv --best").stdout.splitlines()
    assert lines[1].startswith("007,1.50,") and lines[3] == "y,2,0.10"
    best = pd.read_csv(io.StringIO("\n".join(lines)))
    np.testing.assert_allclose([best.a[0], best.b[1], best.a[3]], [1.2, -0.8, 0], atol=0.12)
    drawn = table("sample m --fill gaps.csv -n 2000 --seed 1")
    assert list(drawn) == ["given_row", "note", "b", "a"] and drawn.notna().all().all()
    np.testing.assert_allclose(drawn.groupby("given_row").a.std(), [0.6, 0, 0, 1], atol=0.08)
    run("sample m --best", 2, "needs --fill")
    train(frame, "--numbers continuous", 1)
    run("sample m --fill gaps.csv", 1, "cannot be filled")


@pytest.mark.parametrize("numbers", ["masked", "continuous"])
def test_a_row_counts_by_its_weight(random, numbers):
    frame = correlated(random, 2 * ROWS)
    frame["kind"] = random.choice(["u", "v"], 2 * ROWS)
    frame["w"] = np.exp(frame.a / 2) * np.where(frame.kind == "u", 3, 1)  # which shifts a by 1/2
    train(frame, f"--weights w --numbers {numbers}")
    rows = sample()
    assert list(rows) == ["a", "b", "kind"]
    found = [rows.a.mean(), rows.b.mean(), (rows.kind == "u").mean()]
    np.testing.assert_allclose(found, [0.5, 0.4, 0.75], atol=0.08)
    run("train data.csv -o m --resume --steps 601 --columns a,b,kind", 1, "cannot resume")


def test_fine_tuning_takes_the_new_shares_and_keeps_what_was_learnt(random):
    train(correlated(random, 2 * ROWS).assign(kind=random.choice(["u", "v"], 2 * ROWS)))
    new = (correlated(random, 400) + [2, 1.6]).assign(kind=["u"] * 360 + ["v"] * 40).round(4)
    new.to_csv("new.csv", index=False)
    run("train new.csv --init m -o start --steps 0")
    start = table("sample start -n 4000 --seed 1")
    assert abs((start.kind == "u").mean() - 0.9) < 0.03 and start.a.corr(start.b) > 0.7
    run("train new.csv --init m -o tuned --steps 400")
    run("train new.csv --init m -o tuned --resume --steps 600")
    assert info("tuned")["recipe"]["masked-width"] == 32
    assert abs(table("sample tuned -n 4000 --seed 1").a.mean() - 2) < 0.2
    new.assign(kind="w").to_csv("other.csv", index=False)
    run("train other.csv --init m -o other", 1, 'kind is never "w"')
    run("train new.csv --init m -o other --width 64", 1, "width")


def test_a_run_with_two_networks_resumes_to_the_same_bytes(random):
    frame = correlated(random, 300).assign(kind=random.choice(["u", "v"], 300))
    options = "--schedule constant --val-fraction 0 --masked-orders 2 --masked-octaves 2"
    options += " --masked-components 5"
    options += " --masked-width 8 --masked-depth 2 --masked-dropout 0.3 --masked-decay 0.5"
    train(frame, options, 60)
    Path("m").rename("whole")
    train(frame, options, 25)
    run("train data.csv -o m --resume --steps 60")
    assert run("sample m --seed 1").stdout == run("sample whole --seed 1").stdout


def test_the_continuous_flow_of_a_default_model_takes_rows_there_and_back(random):
    frame = correlated(random, 300).assign(stars=random.integers(1, 6, 300))
    train(frame)
    run("sample m --from data.csv --reverse -o latent.csv")
    np.testing.assert_allclose(table("sample m --from latent.csv"), frame, atol=0.01)
    rows = sample("--solver heun --steps 20", 1000)
    assert abs(rows.a.corr(rows.b) - 0.8) < 0.1


@pytest.mark.parametrize("dtype, decimals", [("f8", 15), ("f4", 15), ("f4", 2)])
def test_sums_copies_and_sentinels_hold_in_any_precision(random, dtype, decimals):
    a, b = random.normal(size=(2, ROWS)).round(decimals)
    counts = np.where(random.random(ROWS) < 0.1, -999.9, random.poisson(200, ROWS))
    np.save("data.npy", np.c_[a, b, a + b, a, counts].astype(dtype))
    run(f"train data.npy -o m --steps 50 {QUICK}")
    assert np.isfinite(table("logp m data.npy").logp).all()
    rows = sample()
    np.testing.assert_allclose(rows.x3, rows.x1 + rows.x2, atol=1e-3)
    np.testing.assert_allclose(rows.x4, rows.x1, atol=1e-3)
    assert abs((rows.x5 == -999.9).mean() - 0.1) < 0.03


def test_daily_stamps_keep_their_weekdays_and_gaps_get_ordinary_dates(random):
    days = 7 * random.integers(0, 80, ROWS) + random.integers(0, 5, ROWS)
    stamps = pd.Series(moments(86400 * days + 16 * 3600).astype(str))
    kind = random.random(ROWS)
    stamps = stamps.mask(kind < 0.05, "2099-12-31 16:00:00").mask(kind > 0.5)
    frame = pd.DataFrame({"closed": stamps, "y": np.sin(days)})
    train(frame)
    filled = pd.to_datetime(fill(frame, "-n 4").closed[np.repeat(kind > 0.5, 4)])
    assert abs((filled.dt.year == 2099).mean() - 0.1) < 0.05
    ordinary = filled[filled.dt.year < 2099]
    assert set(ordinary.dt.weekday) == {0, 1, 2, 3, 4} and set(ordinary.dt.hour) == {16}


def test_a_range_does_not_reach_into_a_gap(random):
    train(pd.DataFrame({"x": random.normal(size=ROWS) + 1000 * (np.arange(ROWS) % 2)}).round(3))
    assert (sample("--given x=400..2000", 500).x > 990).mean() > 0.99


def test_what_is_left_beside_a_pile_tells_no_one_persons_amount():
    bonus = np.repeat([5200, 13750] + [0] * 98, 12)
    frame = pd.DataFrame({"employee_id": np.repeat(range(100, 200), 12), "bonus": bonus})
    train(frame.assign(y=np.sin(range(1200))), steps=1)
    header = Path("m").read_bytes()[:20000]
    assert not any(f":{amount}.0".encode() in header for amount in [5200, 13750, 8550])


def test_sums_that_overlap_hold_together(random):
    frame = pd.DataFrame(random.integers(100, 900, (ROWS, 3)), columns=["tax", "parts", "work"])
    frame["net"] = frame.parts + frame.work
    frame["gross"] = frame.net + frame.tax
    train(frame, steps=200)
    for rows in [sample(), fill(frame.mask(random.random(frame.shape) < 0.6))]:
        assert (rows.net == rows.parts + rows.work).all()
        assert (rows.gross == rows.net + rows.tax).all()
    assert np.isfinite(table("logp m data.csv").logp).all()


def test_zeros_keep_their_share_beside_round_amounts(random):
    paid = random.lognormal(6.5, 1, 3 * ROWS)
    paid = np.where(random.random(3 * ROWS) < 0.6, np.ceil(paid / 1000) * 1000, np.ceil(paid))
    train(pd.DataFrame({"paid": paid * (random.random(3 * ROWS) < 0.7)}).astype(int), steps=1500)
    assert abs((sample(count=20000).paid == 0).mean() - 0.3) < 0.02


def test_a_date_lies_in_its_own_season_on_a_working_day(random):
    season = random.integers(0, 3, ROWS)
    days = 364 * season + 7 * random.integers(0, 5, ROWS) + random.integers(0, 5, ROWS)
    seen = moments(86400 * days + random.integers(8 * 3600, 16 * 3600, ROWS))
    train(pd.DataFrame({"survey": [f"S{i}" for i in season], "seen": seen}))
    rows = sample()
    seen = pd.to_datetime(rows.seen)
    assert (seen.dt.year - 2021 != rows.survey.str[1].astype(int)).mean() < 0.01
    assert seen.dt.weekday.max() == 4 and np.isfinite(table("logp m data.csv").logp).all()


def test_the_most_columns_fit_in_a_model_file(random):
    np.save("data.npy", random.lognormal(size=(20, 65536)).astype("f4"))
    run("train data.npy -o m --steps 0 --arch mlp --width 1 --depth 1 --val-fraction 0")
    assert len(table("sample m -n 1 --steps 1").columns) == 65536
