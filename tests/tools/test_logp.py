"""tapeflow-logp, against the closed form of a Gaussian."""
import numpy as np
import pandas as pd
from harness import run, table


def true_log_density(gaussian, rows):
    offsets = rows - gaussian.mean
    distances = np.sum(offsets @ np.linalg.inv(gaussian.covariance) * offsets, axis=1)
    return -0.5 * (distances + np.linalg.slogdet(2 * np.pi * gaussian.covariance)[1])


def test_exact_and_estimated_densities_in_the_units_of_the_data(gaussian):
    rows = gaussian.frame[:300]
    rows.to_csv("rows.csv", index=False)
    exact = table(f"logp {gaussian.model} rows.csv --divergence exact", says="standard error").logp
    errors = exact - true_log_density(gaussian, rows.values)
    assert abs(errors.mean()) < 0.02 and errors.abs().mean() < 0.08

    run(f"logp {gaussian.model} rows.csv --probes 16 --steps 10 -o p.npy", says="estimate")
    estimate = np.load("p.npy")
    assert estimate.shape == (300,) and np.abs(estimate - exact).mean() > 0.01
    assert abs((estimate - exact).mean()) < 0.06
    run(f"logp {gaussian.model} rows.csv --divergence exact --probes 2", 2, "hutchinson")
    run(f"logp {gaussian.model} rows.csv --draws 2", 2, "no effect")


def test_columns_match_by_name_and_rows_do_not_depend_on_their_place(animals):
    rows = animals.frame[:40].assign(name=[f"=pet {i}" for i in range(40)])
    rows.to_csv("rows.csv", index=False)
    rows.iloc[::-1, ::-1].to_csv("turned.csv", index=False)
    options = "--keep name,kind --divergence hutchinson --draws 2 --seed 5"
    scores = table(f"logp {animals.model} rows.csv {options}", says="lower bound")
    turned = table(f"logp {animals.model} turned.csv {options}")
    assert list(scores) == ["kind", "name", "logp"] and (scores.kind == rows.kind).all()
    np.testing.assert_allclose(turned.logp[::-1], scores.logp, atol=1e-3)


def test_a_table_of_mixed_columns_scores_near_its_true_density(animals):
    rows = animals.frame[:300]
    rows.to_csv("rows.csv", index=False)
    dog = rows.kind == "dog"
    noise = rows.mass - np.where(dog, 40, 10) - 2 * rows.age
    log_factorials = np.cumsum(np.log(np.arange(100).clip(1)))
    truth = (
        np.log(np.where(dog, 0.25, 0.75))
        - 0.5 * (noise**2 + np.log(2 * np.pi))
        + (rows.fleas * np.log(30) - 30 - log_factorials[rows.fleas])
    )
    assert -0.3 < (table(f"logp {animals.model} rows.csv").logp - truth).mean() < 0.05


def test_an_impossible_row_gets_minus_infinity(animals):
    rows = pd.DataFrame({"kind": ["cat", "fish"], "age": 5, "mass": 20.5, "fleas": 30})
    rows.to_csv("rows.csv", index=False)
    scores = table(f"logp {animals.model} rows.csv", says="first row 2").logp
    assert np.isfinite(scores[0]) and scores[1] == -np.inf
    rows.drop(columns="mass").to_csv("rows.csv", index=False)
    run(f"logp {animals.model} rows.csv", 1, "mass")


def test_each_column_at_fault_is_named_and_the_other_rows_are_scored(animals):
    rows = animals.frame[:30].astype({"fleas": float})
    rows.to_csv("clean.csv", index=False)
    faults = {3: ("mass", 1e39), 9: ("kind", "cat."), 17: ("age", 1e60), 20: ("fleas", 2.5)}
    for row, (column, cell) in faults.items():
        rows.loc[row, column] = cell
    rows.to_csv("rows.csv", index=False)
    said = run(f"logp {animals.model} rows.csv -o scores.npy").stderr
    scores, clean = np.load("scores.npy"), table(f"logp {animals.model} clean.csv").logp
    clean[list(faults)] = -np.inf
    np.testing.assert_allclose(scores, clean, atol=1e-3)
    for row, (column, _) in faults.items():
        assert f"row {row + 1}: {column} is never" in said
    assert '"cat."' in said
