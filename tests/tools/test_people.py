"""What a model file and its samples may hold about the people in a table."""
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import SMALL, info, read_safetensors, run, table, weights

SYLLABLES = ["ka", "lo", "mi", "ru", "to", "va", "ze", "ni"]


def word(number):
    return "".join(SYLLABLES[number // 8**place % 8] for place in range(4)).title()


def full_name(number):
    return f"{word(number)} {word(3 * number + 1)}"


def card_number(number):
    body = f"4{number * 7919:014d}"
    doubled = [int(digit) * (2 - place % 2) for place, digit in enumerate(reversed(body))]
    return body + str(-sum(value // 10 + value % 10 for value in doubled) % 10)


def fit(data, options=""):
    """Trains for a step, and returns the model's codec with its columns by name."""
    if isinstance(data, pd.DataFrame):
        data.to_csv("data.csv", index=False)
        data = "data.csv"
    run(f"train {data} -o m --force --steps 1 {SMALL} {options}")
    codec = json.loads(read_safetensors("m")[0]["__metadata__"]["codec"])
    return {**codec, "columns": {column["name"]: column for column in codec["columns"]}}


def left_out(makers):
    """Of a table in which each of 40 cells stands 10 times."""
    frame = pd.DataFrame(
        {name: [make(i % 40) for i in range(400)] for name, make in makers.items()}
    )
    columns = fit(frame.assign(y=np.sin(np.arange(400))))["columns"]
    return {name for name, column in columns.items() if column["type"] == "ignore"}


def test_columns_that_name_or_reach_a_person_are_left_out():
    names = "name,Full Name,firstName,LAST_NAME,patientname,Name of patient,Nachname,Prénom"
    names += ",apellidos,nombre_cliente,Фамилия,姓名,billing.contact.name,doctor,created_by"
    names += ",winner,umpire,x3,billing_name,customer name (billing),project_lead"
    makers = {name: full_name for name in names.split(",")}
    makers |= {
        "a": lambda i: f"{word(i)}@example.org",
        "b": lambda i: f"(202) 555-01{i:02d}",
        "c": lambda i: f"900-00-{1000 + i}",
        "d": card_number,
        "e": lambda i: f"{i + 1} {word(i)} Street",
        "f": lambda i: f"{word(i)}straße {i + 1}",
        "g": lambda i: f"XX00 0000 0000 0000 00{i:02d}",
        "h": lambda i: f"Dr. {word(i)}",
        "Phone number": lambda i: 2025550100 + i,
        "Teléfono": lambda i: f"555-01{i:02d}",
        "SSN": lambda i: 900001000 + i,
        "address_line_1": lambda i: f"{word(i)} {i}",
        "first": word,
        "last": word,
        "user_login": lambda i: word(i).lower(),
        "phone_home": lambda i: 2025550100 + i,
        "patient": lambda i: i,
        "Subject": lambda i: f"S{i}",
        "customer no": lambda i: 100 + i,
    }
    assert left_out(makers) == set(makers)


def test_places_products_and_look_alike_columns_stay():
    makers = {name: full_name for name in ["city", "product_name", "grade_name", "Company Name"]}
    makers["primary_diagnosis"] = full_name
    makers |= {
        "subject": word,
        "passenger_num": lambda i: i % 6,
        "user_agent": word,
        "parent": word,
        "provider": lambda i: full_name(i % 3),
        "course subject": lambda i: f"{word(i)[:4].upper()}{100 + i}",
        "salutation": lambda i: ["Mr", "Mrs", "Ms", "Dr"][i % 4],
        "manufacturer": lambda i: f"John {word(i % 6)}",
        "upc": lambda i: f"0{i:02d}00000000{-(i // 10 + 3 * (i % 10)) % 10}",
        "mobile": lambda i: 3000000 + 977 * i,
        "staff": lambda i: i,
        "card": lambda i: f"{word(i)} 1080",
        "email": lambda i: 10.5 * i,
        "phone": lambda i: ["yes", "no"][i % 2],
        "Street": lambda i: ["Paved", "Gravel"][i % 2],
        "owner": lambda i: ["First Owner", "Second Owner", "Third Owner"][i % 3],
        "customer": lambda i: ["Retail", "Trade", "Home Office"][i % 3],
        "number of patients": lambda i: i,
        "band": lambda i: f"{10000 * i}-{10000 * i + 9999}",
        "drive": lambda i: ["2 Wheel Drive", "4 Wheel Drive"][i % 2],
        "finish": lambda i: f"{4 + i % 5}th Place",
        "stamp": lambda i: 1700000000000 + 977 * i,
        "revenue": lambda i: 2000000 + 977 * i,
    }
    assert left_out(makers) == set()


def test_a_type_brings_a_personal_column_back_whole():
    frame = pd.DataFrame({"name": [word(i % 30) for i in range(90)], "y": np.sin(range(90))})
    frame["email"] = frame.name + "@example.org"
    fit(frame)
    assert word(3).encode() not in Path("m").read_bytes()
    assert set(fit(frame, "--type name=category")["columns"]["name"]["levels"]) == set(frame.name)


def test_rare_texts_are_pooled_and_rare_spellings_folded():
    kinds = ["red ant"] * 600 + ["bee"] * 385 + ["fly"] * 5 + ["moth"] * 4 + ["wasp", "bee."]
    frame = pd.DataFrame({"kind": kinds + ["BEE", "BEE", "Red  Ant", "redant"]})
    frame["y"] = np.sin(range(1000))
    codec = fit(frame)
    assert codec["columns"]["kind"]["levels"] == ["(other)", "bee", "fly", "red ant"]
    np.testing.assert_allclose(
        codec["columns"]["kind"]["shares"], [0.006, 0.387, 0.005, 0.602], 1e-3
    )

    rows = pd.DataFrame({"kind": ["bee", "Bee", "(other)", "moth", "gnat"], "y": 0.5})
    rows.to_csv("rows.csv", index=False)
    scores = table("logp m rows.csv", says="3 of the rows have a rare or unknown text").logp
    assert np.isfinite(scores).all() and scores[0] == scores[1] != scores[2] == scores[3]
    given = table("sample m --given-file rows.csv --columns kind").kind
    assert list(given) == ["bee", "bee"] + ["(other)"] * 3
    assert set(table("sample m --given kind=BEE").kind) == {"bee"}
    run("sample m --given kind=moth", 1, "rare texts in (other)")
    run("sample m --seed 1 -o samples.csv")
    report = json.loads(run("eval samples.csv data.csv --json").stdout)["columns"]["kind"]
    assert all(figure["distance"] < 0.1 for figure in report.values())
    assert len(fit(frame, "--keep-rare")["columns"]["kind"]["levels"]) == 9


def test_pooled_numbers_stay_numbers():
    cells = np.c_[[4] * 50 + [6] * 48 + [5, 12], np.sin(range(100))]
    np.save("data.npy", cells)
    assert fit("data.npy", "--type x1=category")["columns"]["x1"]["levels"] == ["4", "6", "(other)"]
    run("sample m --seed 1 -o samples.npy")
    assert set(np.load("samples.npy")[:, 0]) == {4, 6, 7}
    assert np.isfinite(table("logp m data.npy").logp).all()


def test_entities_are_counted_and_not_rows():
    """Each of 300 patients has 10 rows. Two columns are unrelated but for those repeats."""
    random = np.random.default_rng(0)
    people = pd.DataFrame(random.integers(0, 20, (300, 2)), columns=["a", "b"]).apply(
        np.vectorize(word)
    )
    people["illness"] = ["common"] * 298 + ["rare"] * 2
    frame = people.loc[people.index.repeat(10)].reset_index(names="patient_id")
    codec = fit(frame.assign(y=np.sin(range(3000))))
    assert codec["columns"]["illness"]["levels"] == ["(other)", "common"]
    assert not codec["links"]


def levels(codec, name):
    return set(codec["columns"][name]["levels"])


ROWS = np.arange(600)
NOISE = np.sin(ROWS).round(3)


@pytest.mark.parametrize(
    "key, column",
    [("shop_id", "town"), ("ItemID", "name"), ("kiln_id", "glaze"), ("id", "city")],
)
def test_what_describes_a_thing_stays_and_is_trained_on(key, column):
    texts = [word(5 * i) for i in ROWS % 14]
    codec = fit(pd.DataFrame({key: ROWS % 14 + 3, column: texts, "y": NOISE}))
    assert levels(codec, column) == set(texts)
    assert "entity" not in codec["columns"][key]


def test_a_few_staff_do_not_make_everything_rare():
    frame = pd.DataFrame({"nurse": [full_name(i) for i in ROWS % 3], "y": NOISE, "year": 1999})
    frame["wing"], frame["age"] = [word(i) for i in ROWS % 3], 20 + ROWS * 7 % 53
    frame["score"] = 40 + ROWS % 7
    codec = fit(frame, "--condition age")
    columns = codec["columns"]
    assert columns["nurse"]["type"] == "ignore" and levels(codec, "wing") == set(frame.wing)
    assert columns["year"]["constant"] == 1999 and columns["score"]["notable"][-1] == 46
    assert abs(table("sample m -n 2000 --seed 1").age.std() / frame.age.std() - 1) < 0.1


def patients(key, count):
    """The first alone has gout."""
    who = ROWS % count
    wages = np.random.default_rng(0).uniform(20000, 80000, count).round(2)
    illness = np.where(who, "cold", "gout")
    return pd.DataFrame({key: who + 11, "illness": illness, "wage": wages[who], "y": NOISE})


def assert_no_wage_is_stored(frame, codec):
    for key, value in stored_numbers(codec["columns"]["wage"]):
        assert abs(frame.wage - value).min() > 0.02, key


@pytest.mark.parametrize(
    "key, count, options",
    [(key, 40, "") for key in ["employee", "pid", "USUBJID", "subj", "mrn", "ID_number", "id"]]
    + [("id", 6, ""), ("patient_id", 3, ""), ("member", 40, "--columns illness,y")]
    + [("patient_id", 40, option) for option in ["--type 1=category", "--entity visit_id"]]
    + [("patient_id", 40, "--condition patient_id,wage")],
)
def test_a_person_is_counted_beside_other_identifiers(key, count, options):
    frame = patients(key, count).assign(nurse_id=ROWS % 97, visit_id=ROWS // 2, shop_id=ROWS % 101)
    codec = fit(frame, options if "--condition" in options else f"--condition wage {options}")
    assert levels(codec, "illness") == {"(other)", "cold"}
    assert_no_wage_is_stored(frame, codec)
    assert table("sample m -n 500 --seed 1").wage.std() > frame.wage.std() / 2


@pytest.mark.parametrize("options", ["", "--condition wage"])
def test_sparse_numbers_are_safe_without_an_identifier(options):
    frame = patients("who", 30)[["wage", "y"]]
    assert_no_wage_is_stored(frame, fit(frame, options))


@pytest.mark.parametrize("nobody, share", [(0, 3), ("Guest", 3), (1, 9)])
def test_a_placeholder_is_no_person(nobody, share):
    is_nobody = ROWS < 60 * share
    frame = pd.DataFrame({"client_id": np.where(is_nobody, nobody, 5 + ROWS % 20), "y": NOISE})
    frame["pays"] = np.where(is_nobody, "coins", np.where(ROWS % 20, "bill", "barter"))
    assert levels(fit(frame), "pays") == {"coins", "bill", "(other)"}


def test_a_table_of_one_person_stores_no_constant_of_theirs():
    frame = pd.DataFrame({"patient_id": 7, "illness": "gout", "height": 171.5, "y": NOISE})
    codec = fit(frame)
    assert levels(codec, "illness") == {"(other)"}
    assert codec["columns"]["height"]["type"] == "ignore"


def test_a_short_scale_keeps_an_end_that_few_chose():
    frame = pd.DataFrame({"rating": [2, 3, 3, 4, 5] * 14 + [1, 7], "y": NOISE[:72]})
    fit(frame)
    assert table("sample m -n 5000 --seed 1").rating.max() == 7


def test_a_named_column_that_would_be_lost_is_refused():
    frame = pd.DataFrame({"dose": [25, 75, 50, 10], "year": 1999, "y": NOISE[:4]})
    for option in ["--type dose=category", "--condition year"]:
        fit(frame, f"{option} --keep-rare")
        run(f"train data.csv -o n {option}", 1, "--keep-rare allows")


def test_a_bare_name_of_things_stays_without_its_rare_texts():
    kinds = ["Ant-red", "Ant-black", "Ant-wood"]
    for texts in [kinds, ["KLM", "RUTO", "VZ"], [f"Lamp {word(i)}" for i in range(20)]]:
        cells = [texts[i % len(texts)] for i in ROWS[1:]] + [texts[0] + "X"]
        assert levels(fit(pd.DataFrame({"Name": cells})), "Name") == {*texts, "(other)"}


def test_more_entities_than_a_category_may_have():
    frame = pd.DataFrame({"customer_id": [f"c{i // 2}" for i in range(10000)]})
    frame["y"] = np.sin(range(10000))
    assert fit(frame)["columns"]["customer_id"]["entity"] == 1
    frame.rename(columns={"customer_id": "nest"}).to_csv("nests.csv", index=False)
    run(f"train nests.csv -o n --steps 1 {SMALL} --entity nest", says="there are 5000")
    assert info("n")["training"] == info("m")["training"]


def test_many_texts_that_repeat_are_entities_under_any_name():
    """Each address stands twice, in two spellings, and the second time after the 4,096th."""
    addresses = [f"u{i}@example.org" for i in range(5000)]
    frame = pd.DataFrame({"email": addresses + [text.upper() for text in addresses]})
    frame["y"] = np.sin(range(10000))
    frame.to_csv("data.csv", index=False)
    run(f"train data.csv -o n --steps 1 {SMALL}", says="same email count as one entity")
    run(f"train data.csv -o named --steps 1 {SMALL} --entity email", says="there are 5000")
    assert info("n")["training"] == info("named")["training"]
    assert b"example.org" not in Path("n").read_bytes().lower()
    run("train data.csv -o n --resume --steps 2")


def test_a_run_keeps_its_entities_or_its_lack_of_them():
    frame = pd.DataFrame({"nest": np.arange(200) % 40, "y": np.sin(range(200))})
    fit(frame, "--columns y")
    resume = "train data.csv -o m --resume --steps 9 --columns y"
    run(f"{resume} --entity nest", 1, "trained without --entity")
    fit(frame, "--columns y --entity nest")
    run(resume, 1, "with --entity nest")
    run(f"{resume} --entity nest")


def test_a_run_resumes_with_its_own_columns_whatever_a_new_one_would_leave_out():
    rows = np.arange(200)
    frame = pd.DataFrame({"id_client": rows // 4 * 3, "name": [word(i % 20) for i in rows]})
    frame["kind"], frame["y"] = np.where(rows, "ant", "bee"), np.sin(rows)
    whole = "--type id_client=integer --type name=category --keep-rare"
    fit(frame, whole)
    Path("same").write_bytes(Path("m").read_bytes())
    run(f"train data.csv -o same --resume --steps 9 {whole}")
    run("train data.csv -o m --resume --steps 9")
    np.testing.assert_array_equal(weights("m"), weights("same"))


def stored_numbers(column):
    for key, value in column.items():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, float) or (key == "levels" and item != "(other)"):
                yield key, float(item)


@pytest.mark.parametrize("seed", range(24))
def test_no_number_that_few_entities_share_is_stored(seed):
    random = np.random.default_rng(seed)
    count, repeats = [3, 8, 40, 300][seed % 4], [1, 7, 30][seed % 3]
    normal, few = random.normal(size=count), np.arange(count) < random.integers(1, 3)
    cents = random.uniform(1000, 9000, count).round(2)
    people = pd.DataFrame(
        {
            "plain": cents,
            "skewed": (1000 * np.exp(2 * normal)).round(2),
            "heavy": (1000 * random.standard_cauchy(count)).round(2),
            "digits": [float(f"{x:.4g}") for x in 1000 * np.exp(5 * normal)],
            "whole": random.integers(1000, 10**6, count),
            "scale": 1234 + (2 * normal).round(),
            "seldom": np.where(few, 52341, 0),
            "seldom_real": np.where(few, 523.41, 0),
            "alone": np.where(few, cents[0], np.nan),
            "piled": np.where(few, 9876.54, cents),
            "code": 7000 + random.geometric(0.3, count),
            "day": 86400 * random.integers(5000, 20000, count),
        }
    )
    people = people.join(people.add_suffix("_given"))
    frame = people.loc[people.index.repeat(repeats)].reset_index(names="patient_id")
    for name in ["day", "day_given"]:
        frame[name] = pd.to_datetime(frame[name], unit="s")
    lost = [  # asking for these would be refused
        name
        for name, cells in people.items()
        if (cells.nunique() == 1 or "code" in name) and cells.value_counts().max() < 5
    ]
    lost = [name for name in lost if name != "alone"]
    options = "--condition plain_given:day_given"
    options += "" if "code" in lost else " --type code,code_given=category"
    columns = fit(frame.drop(columns=lost), options)["columns"]
    for name, cells in people.drop(columns=lost).items():
        holders = cells.value_counts()
        is_rare = (holders < 5) & (holders.index != 0)
        if "code" in name:  # as for texts
            is_rare &= (holders == 1) | (100 * holders < count)
        rare = holders.index[is_rare].to_numpy(float)
        for key, value in stored_numbers(columns[name]):
            if key in ["multiple", "phase"]:
                value *= 10.0 ** columns[name].get("exponent", 0)
            assert not np.isclose(rare, value, 1e-12, 0).any(), (name, key, value)


def test_the_range_of_pixels_is_no_single_images():
    images = np.random.default_rng(0).normal(size=(30, 5, 5))
    np.save("images.npy", images)
    pixel = fit("images.npy")["pixel"]
    assert images.min() - 1 < pixel["lowest"] < images.min()
    assert images.max() < pixel["highest"] < images.max() + 1
