"""tapeflow-sample."""
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import needs_cairo, run, table


def test_a_fresh_seed_is_printed_and_repeats(gaussian):
    first, second = (run(f"sample {gaussian.model} -n 5") for _ in range(2))
    assert first.stdout != second.stdout
    seed = re.search(r"seed is (\d+)", first.stderr)[1]
    assert run(f"sample {gaussian.model} -n 5 --seed {seed}").stdout == first.stdout
    assert "evaluations" in first.stderr and "error is about" in first.stderr


def test_rows_depend_on_neither_the_count_nor_the_threads_nor_the_format(gaussian):
    options = f"{gaussian.model} --seed 1 --steps 4"
    few = table(f"sample {options} -n 2100")
    run(f"sample {options} -n 9000 --threads 3 -o many.npy")
    assert np.abs((np.load("many.npy")[:2100] - few.values) / gaussian.scale).max() < 1e-4


@pytest.mark.parametrize(
    "solver, error",
    [
        ("--solver euler --steps 200", 0.05),
        ("--solver midpoint --steps 30", 0.01),
        ("--solver heun --steps 30", 0.01),
        ("--solver rk4 --steps 15", 0.01),
        ("--solver dopri5", 0.01),
    ],
)
def test_solvers_agree(gaussian, solver, error):
    exact = table(f"sample {gaussian.model} -n 50 --seed 1 --rtol 1e-6 --atol 1e-6")
    samples = table(f"sample {gaussian.model} -n 50 --seed 1 {solver}")
    assert 0 < np.abs((samples - exact) / gaussian.scale).values.max() < error


def test_the_sde_gives_other_rows_of_the_same_law(gaussian):
    plain = table(f"sample {gaussian.model} -n 2000 --seed 1")
    noisy = table(f"sample {gaussian.model} -n 2000 --seed 1 --sde 2 --steps 50")
    assert np.corrcoef(plain.large, noisy.large)[0, 1] < 0.8
    assert np.abs(noisy.std() / gaussian.scale - 1).max() < 0.08
    assert abs(noisy.corr().large.small - 0.8) < 0.04


def test_reverse_and_from_undo_each_other(animals):
    rows = animals.frame[:50]
    rows.to_csv("rows.csv", index=False)
    run(f"sample {animals.model} --from rows.csv --reverse -o latent.csv --rtol 1e-6 --atol 1e-6")
    latent = pd.read_csv("latent.csv")
    assert (latent.kind == rows.kind).all() and np.abs(latent.mass - rows.mass).mean() > 1
    back = table(f"sample {animals.model} --from latent.csv --rtol 1e-6 --atol 1e-6")
    pd.testing.assert_frame_equal(back, rows)


def test_until_start_and_trajectories(gaussian):
    options = f"{gaussian.model} -n 20 --seed 1"
    for solver in ["rk4", "dopri5"]:
        run(f"sample {options} --solver {solver} --steps 10 --trajectory way.npy -o end.npy")
        way = np.load("way.npy")
        assert way.shape == (11, 20, 2)
        run(f"sample {options} --until 0.3 -o part.csv")
        rest = table(f"sample {gaussian.model} --from part.csv --start 0.3")
        for frame, rows in [(3, pd.read_csv("part.csv")), (10, np.load("end.npy")), (10, rest)]:
            assert np.abs((way[frame] - np.array(rows)) / gaussian.scale).max() < 0.02


def test_categories_are_drawn_at_their_frequency_or_given(animals):
    samples = table(f"sample {animals.model} -n 2000 --seed 1 --given age=5")
    assert list(samples) == list(animals.frame) and samples.fleas.dtype == int
    assert abs((samples.kind == "dog").mean() - 0.25) < 0.04
    dogs = table(f"sample {animals.model} --seed 1 --given kind=dog --given age=2")
    assert set(dogs.kind) == {"dog"} and abs(dogs.mass.mean() - 44) < 1
    run(f"sample {animals.model} --given kind=fish --given age=2", 1, "fish")


def test_a_file_of_conditions(animals):
    Path("given.csv").write_text("age,kind\n2,cat\n8,cat\n8,dog\n")
    samples = table(f"sample {animals.model} --given-file given.csv -n 1000 --seed 1")
    means = samples.groupby("given_row").mass.mean()
    assert list(means.index) == [1, 2, 3] and np.abs(means - [14, 26, 56]).max() < 1
    assert len(table(f"sample {animals.model} --given-file given.csv --columns age")) == 3


def test_guidance_runs_from_ignoring_a_condition_to_stressing_it(animals, gaussian):
    options = f"{animals.model} --seed 1 --given kind=cat --given age=8"
    none, plain, strong = (table(f"sample {options} --guidance {w}").mass.mean() for w in [0, 1, 2])
    assert abs(none - 20) < 1 and abs(plain - 26) < 1 and strong > plain
    run(f"sample {gaussian.model} --guidance 2", 1, "condition dropout")


def test_a_built_in_set_as_the_source():
    run("train moons --source 8gaussians -o m --arch mlp --width 16 --steps 5")
    assert len(table("sample m --from 8gaussians -n 7")) == 7


@pytest.mark.parametrize(
    "options, says",
    [
        ("--reverse", "needs --from"),
        ("--from a.csv -n 5", "moves every row"),
        ("--from a.csv --start 0.5 --until 0.2", "without --reverse"),
        ("--solver euler --rtol 0.1", "needs --solver dopri5"),
        ("--solver dopri5 --steps 5", "no effect on dopri5"),
        ("--solver dopri5 --sde 1", "equal steps"),
        ("--encoding latin1", "needs --from"),
        ("-o samples.xlsx", "samples.xlsx"),
        ("--trajectory way.csv", "way.csv"),
    ],
)
def test_wrong_calls(gaussian, options, says):
    run(f"sample {gaussian.model} {options}", 2, says)
    assert not list(Path().iterdir())


@needs_cairo
def test_pictures(gaussian):
    run(f"sample {gaussian.model} -n 50 -o samples.png --plot ways.svg")
    assert Path("samples.png").read_bytes().startswith(b"\x89PNG")
    assert Path("ways.svg").read_text().count("<path") > 150


def test_a_given_file_may_not_hold_a_number_that_the_continuous_flow_draws(animals):
    animals.frame[:3].to_csv("given.csv", index=False)
    run(f"sample {animals.model} --given-file given.csv", 1, "mass cannot be given")


def test_a_condition_far_outside_the_data_is_noted(animals):
    run(f"sample {animals.model} -n 2 --given age=90", says="age=90 is far outside")
    assert "far outside" not in run(f"sample {animals.model} -n 2 --given age=9.5").stderr


def test_mixed_precision_serves_only_fixed_steps_of_a_model_trained_in_it():
    def distance(first, second):
        return np.abs(table(first).values - table(second).values).max()

    for precision in ("mixed", "f32"):
        run(f"train moons -o {precision} --steps 200 --precision {precision}")
    rounds = "avx2" in Path("/proc/cpuinfo").read_text()
    for options, differs in [
        ("mixed --steps 8", rounds),
        ("mixed --solver dopri5", False),
        ("f32 --steps 8", False),
    ]:
        command = f"sample {options} -n 300 --seed 1 --until 0.9"
        gap = distance(command, f"{command} --exact")
        assert (gap > 0) == differs and gap < 2e-3
