"""Whatever the network predicts, and on whichever path, default sampling has the data's spread."""
import numpy as np
import pytest
from harness import run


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
