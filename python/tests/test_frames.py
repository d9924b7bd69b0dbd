"""Data comes back as the same kind, with the same types."""

import datetime as dt
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import tapeflow
from conftest import QUICK, tool

pytestmark = pytest.mark.filterwarnings("ignore:no step did better")
ROWS = 400


def every_type():
    random = np.random.default_rng(1)
    numbers = lambda high: pd.Series(random.integers(0, high, ROWS))  # noqa: E731
    choice = lambda *values: pd.Series(random.choice(values, ROWS))  # noqa: E731
    gaps = lambda series: series.mask(random.random(ROWS) < 0.2)  # noqa: E731
    days = lambda: pd.Timestamp("2024-01-01") + pd.to_timedelta(numbers(300), "D")  # noqa: E731
    hours = pd.to_timedelta(9 * 60 + numbers(8 * 60), "min")
    grades = pd.CategoricalDtype(["low", "mid", "high", "top"], ordered=True)
    return pd.DataFrame(
        {
            "real": random.normal(size=ROWS),
            "single": (numbers(900) / 10).astype("float32"),
            "grams": gaps(25.0 * numbers(200)),
            "byte": numbers(256).astype("uint8"),
            "nullable": gaps(numbers(1000).astype("Int32")),
            "flag": choice(True, False),
            "maybe": gaps(choice(True, False).astype("boolean")),
            "region": gaps(choice("NA", "EU", "007")),
            "grade": choice("low", "mid", "high").astype(grades),
            "doors": choice(2, 4, 5).astype("category"),
            "band": pd.cut(numbers(90), [-1, 17, 65, 100]),
            "long": choice(2**60 + 1, 2**60 + 3),
            "day": gaps(days()),
            "opened": (days() + hours).dt.tz_localize("Asia/Tokyo"),
            "traded": days().dt.tz_localize("America/New_York"),
            "took": pd.to_timedelta(numbers(5000), "s"),
            "date": days().dt.date,
            "clock": (pd.Timestamp(0) + hours).dt.time,
            "price": numbers(9000).map(lambda cents: Decimal(cents) / 100),
            "written": days().dt.strftime("%Y-%m-%d"),
        }
    )


def check_values(samples):
    """What the owner of that table would look for."""
    assert set(samples.region.dropna()) == {"NA", "EU", "007"}
    assert set(samples.long) == {2**60 + 1, 2**60 + 3}
    assert (samples.grams.dropna() % 25 == 0).all()
    assert (samples.single == samples.single.astype(float).round(1).astype("float32")).all()
    assert samples.opened.dt.hour.between(9, 16).mean() > 0.9
    assert (samples.traded.dt.hour == 0).all() and samples.traded.dt.month.nunique() > 8
    assert samples.written.str.fullmatch(r"202\d-\d\d-\d\d").all()
    assert samples.written.nunique() > 100
    for name in ["grams", "nullable", "maybe", "region", "day"]:
        assert 0.1 < samples[name].isna().mean() < 0.3


@pytest.fixture(scope="module")
def typed():
    frame = every_type()
    return frame, tapeflow.fit(frame, **QUICK)


def test_pandas_types_come_back_also_from_a_file_and_a_pickle(typed):
    frame, model = typed
    samples = model.sample(500, seed=1)
    pd.testing.assert_series_equal(samples.dtypes, frame.dtypes)
    assert samples.iloc[0][-4:].map(type).tolist() == [dt.date, dt.time, Decimal, str]
    check_values(samples)
    model.save("m")
    for copy in [tapeflow.load("m"), pickle.loads(pickle.dumps(model))]:
        pd.testing.assert_frame_equal(copy.sample(500, seed=1), samples)
    assert np.isfinite(model.logp(samples)).all()
    pd.testing.assert_series_equal(model.sample(0).dtypes, frame.dtypes)


def test_arrow_types_come_back():
    frame = every_type().drop(columns=["band"]).convert_dtypes(dtype_backend="pyarrow")
    samples = tapeflow.fit(frame, **QUICK).sample(50)
    pd.testing.assert_series_equal(samples.dtypes, frame.dtypes)


def test_polars_types_come_back():
    frame = pl.from_pandas(every_type().drop(columns=["band", "doors"])).with_columns(
        pl.col("grade").cast(pl.String).cast(pl.Enum(["low", "mid", "high", "top"])),
        shade=pl.col("flag").cast(pl.String).replace({"true": "red"}).cast(pl.Categorical),
    )
    model = tapeflow.fit(frame, **QUICK)
    samples = model.sample(500, seed=1)
    assert samples.schema == frame.schema
    check_values(samples.to_pandas())
    filled = model.fill(frame)
    assert filled.schema == frame.schema and filled.null_count().sum_horizontal()[0] == 0
    assert filled.filter(frame["day"].is_not_null())["day"].equals(frame["day"].drop_nulls())


def test_filling_keeps_every_other_cell_the_index_and_the_types(typed):
    frame, model = typed
    gappy = frame.set_axis(np.arange(ROWS) // 2).assign(note="kept")
    for name in ["grade", "opened", "took", "single", "date"]:
        gappy[name] = gappy[name].mask(np.arange(ROWS) % 3 == 0)
    before = gappy.copy()
    filled = model.fill(gappy, seed=1)
    pd.testing.assert_frame_equal(gappy, before)
    pd.testing.assert_series_equal(filled.dtypes, gappy.dtypes)
    assert filled.notna().all().all() and filled.index.equals(gappy.index)
    for name in gappy:
        known = gappy[name].notna().to_numpy()
        assert filled[name][known].tolist() == gappy[name][known].tolist()


def test_filling_draws_what_the_row_implies(model):
    gaps = pd.DataFrame({"Kind": [np.nan, np.nan], "mass": [4.9, 31.0]})
    filled = model.fill(gaps, 3)
    assert filled.Kind.tolist() == ["cat"] * 3 + ["dog"] * 3 and filled.age.dtype == "int64"
    gaps = pl.DataFrame({"kind": ["dog"], "age": [40], "mass": [None]})
    assert model.fill(gaps, best=True)["mass"][0] == pytest.approx(32, abs=1)


def test_values_of_any_type_can_be_given(typed):
    frame, model = typed
    given = frame.dropna().iloc[0].to_dict()
    pd.testing.assert_frame_equal(
        model.sample(given=given), frame.dropna().iloc[:1].reset_index(drop=True)
    )
    ranges = {"day": (np.datetime64("2024-06-01"), None), "took": (None, dt.timedelta(minutes=9))}
    samples = model.sample(50, given=ranges | {"region": None})
    assert samples.day.min() >= pd.Timestamp("2024-06-01") and samples.region.isna().all()
    assert samples.took.max() <= pd.Timedelta("9min")


def test_dates_that_are_digits_stay_dates(pets):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(600) % 300, "D")
    frame = pets.assign(day=days.strftime("%Y%m%d").astype(int))
    model = tapeflow.fit(frame, **QUICK)
    samples = model.sample(500, given={"day": (20240215, None)})
    assert samples.day.dtype == "int64" and np.isfinite(model.logp(samples)).all()
    assert pd.to_datetime(samples.day.astype(str)).min() >= pd.Timestamp("2024-02-15")
    filled = model.fill(frame.assign(day=frame.day.where(frame.age > 9)))
    assert pd.to_datetime(filled.day.astype(int).astype(str)).dt.year.between(2023, 2025).all()


def test_rare_and_unused_categories_stay_out_of_the_file(pets):
    breeds = ["Unusedname", "pug", "Rarename", "collie"]
    frame = pets.assign(
        breed=pd.Categorical(["Rarename"] + ["pug", "collie"] * 299 + ["pug"], breeds, True),
        ward=pd.Categorical(["a", "b"] * 300, ["b", "a", "Othername"]),
        rabid=np.arange(600) == 7,
        code=[9] + [1] * 599,
    )
    model = tapeflow.fit(frame, type={"code": "category"}, **QUICK)
    model.save("m")
    assert b"name\\" not in Path("m").read_bytes().replace(b'\\"name\\', b"")
    samples = model.sample(5000, seed=1)
    assert list(samples.breed.cat.categories) == ["pug", "collie", "(other)"]
    assert list(samples.ward.cat.categories) == ["b", "a"]
    assert samples.rabid.dtype == bool and 0 < samples.rabid.mean() < 0.02
    assert set(samples.code) == {"1", "(other)"}


@pytest.mark.parametrize(
    "shape, dtype",
    [((), "f8"), ((3,), "f4"), ((3,), ">i2"), ((3,), "?"), ((8, 8), "u1"), ((8, 8, 3), "f4")],
)
def test_arrays_keep_their_shape_and_type(shape, dtype):
    array = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 50, (60, *shape))
    array = array.astype(dtype)[::-1]
    samples = tapeflow.fit(array, **QUICK | {"steps": 2, "batch": 8, "width": 8}).sample(40)
    assert samples.shape == (40, *shape) and samples.dtype == dtype and samples.std() > 0


def test_an_arrays_columns_count_from_0(pets):
    array = pets[["age", "mass"]].to_numpy()
    model = tapeflow.fit(array, condition=[0], **QUICK)
    assert (model.sample(5, given={0: 7})[:, 0] == 7).all()
    filled = model.fill(np.array([[3, np.nan], [np.nan, 4.123456]]))
    assert filled[0, 0] == 3 and filled[1, 1] == 4.123456 and np.isfinite(filled).all()


def test_images_take_an_array_of_labels():
    labels = np.array(["dark", "light"] * 20)
    images = np.where(labels == "dark", 10, 240).astype("u1")[:, None, None].repeat(6, 1)
    model = tapeflow.fit(images, labels=labels, arch="mlp", **QUICK | {"steps": 300, "lr": 0.02})
    assert model.sample(9, given={"label": "dark"}, seed=1).mean() < 60
    assert model.sample(9, given={"label": "light"}, seed=1).mean() > 190
    halves = np.where(np.arange(6)[:, None] < 3, images[:4], np.nan)
    filled = model.fill(halves, seed=1)
    assert np.array_equal(filled[:, :3], images[:4, :3]) and not np.isnan(filled).any()
    with pytest.raises(ValueError, match="labels has 3 rows, but the data has 40"):
        tapeflow.fit(images, labels=labels[:3])


def test_structured_arrays_come_back(pets):
    records = np.array(list(pets.itertuples(index=False)), "U5, i2, f4")
    model = tapeflow.fit(records, **QUICK)
    assert model.sample(5).dtype == records.dtype
    records["f2"][0] = np.nan
    assert np.isfinite(model.fill(records)["f2"]).all()


def test_a_model_of_a_file_gives_typed_frames():
    frame = every_type()[["nullable", "byte", "flag", "opened", "region"]]
    frame.assign(flag=frame.flag.map({True: "TRUE", False: "FALSE"})).to_csv("t.csv", index=False)
    tool("train t.csv -o m --steps 5")
    model = tapeflow.load("m")
    samples = model.sample(50, seed=1)
    assert [str(dtype) for dtype in samples.dtypes[:3]] == ["Int64", "int64", "bool"]
    assert samples.opened[0].utcoffset() == dt.timedelta(hours=9)
    rows = frame.assign(region="EU")
    assert np.isfinite(model.logp(rows)).all()
    naive = rows.assign(opened=rows.opened.dt.tz_localize(None))
    np.testing.assert_array_equal(model.logp(naive), model.logp(rows))
    other = tapeflow.load("m", frame="polars").sample(50, seed=1)
    assert other["opened"].to_list() == samples.opened.tolist()
    assert tapeflow.load("m", frame="records").sample(50, seed=1)["byte"].tolist() == list(
        samples.byte
    )


def test_sequences_and_places_come_back_as_text_and_numbers():
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("ACéT"), random.integers(3, 9))) for _ in range(ROWS)]
    frame = pd.DataFrame({"seq": words, "lat": random.normal(50, 1, ROWS), "lon": 7.5})
    model = tapeflow.fit(frame, type={"seq": "sequence"}, sphere="lat,lon", **QUICK)
    drawn = model.sample(50)
    assert drawn.dtypes.equals(frame.dtypes) and drawn.seq.str.fullmatch("[ACéT]{3,8}").all()
    assert drawn.seq.nunique() > 40 and np.isfinite(model.logp(drawn)).all()
    filled = model.fill(frame.assign(seq=frame.seq.mask(frame.index == 1))[:3])
    assert filled.seq[0] == words[0] and filled.seq.str.fullmatch("[ACéT]{3,8}").all()
