"""Whatever the network predicts, and on whichever path, default sampling has the data's spread."""
import numpy as np
import pytest
from harness import SMALL, run, table


@pytest.mark.parametrize(
    "options",
    [
        "--predict noise",
        "--predict noise --path polynomial",
        "--predict noise --path vp",
        "--predict noise --path linear-vp",
        "--predict data",
        "--meanflow",
        "--meanflow --path linear-vp",
    ],
)
def test_a_thin_gaussian_keeps_the_variances_of_both_axes(options):
    rows = np.random.default_rng(3).multivariate_normal([1, -3], [[1.5, -2], [-2, 4]], 2000)
    np.save("rows.npy", rows)
    run(f"train rows.npy -o m --width 48 --steps 2000 {options}")
    run("sample m -n 4000 --seed 1 -o samples.npy")
    variances, axes = np.linalg.eigh(np.cov(rows.T))
    np.testing.assert_allclose((np.load("samples.npy") @ axes).var(axis=0), variances, rtol=0.15)


def test_another_schedule_changes_the_way_and_not_the_samples():
    run(f"train moons -o m {SMALL} --steps 200")
    sample = "sample m -n 50 --seed 1 --rtol 1e-6 --atol 1e-6"
    assert np.allclose(table(sample), table(f"{sample} --path trig"), atol=1e-4)
    halfway = [table(f"{sample} --until 0.5 {path}") for path in ("", "--path trig")]
    assert np.allclose(halfway[1].std() / halfway[0].std(), np.sqrt(2), atol=1e-3)
    run("sample m --path trig --sde 1", 2, "cannot go with")
    assert "model solve" in run("gradcheck m").stdout
