"""Arrays of any shape: particles, series, and the filling of those and of images."""
import numpy as np
import pytest
from harness import BUILD, SMALL, info, needs_cairo, run, table, tensors

random = np.random.default_rng(0)


def rotate(points, angles):
    cos, sin = np.cos(angles), np.sin(angles)
    return points @ np.moveaxis(np.array([[cos, sin], [-sin, cos]]), -1, 0)


def squares(count):
    corners = 3 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
    points = rotate(corners + 0.2 * random.standard_normal((count, 4, 2)), 7 * random.random(count))
    return points[np.arange(count)[:, None], random.random((count, 4)).argsort()]


def waves(count, steps):
    phase = 7 * random.random((count, 1)) + np.arange(steps) / 2
    clean = np.stack([np.sin(phase), np.cos(phase)], -1)
    return 100 + 5 * clean + 0.25 * random.standard_normal(clean.shape)


def test_the_density_of_particles_is_invariant_to_rotations_and_permutations():
    plugin = f"--arch {BUILD}/examples/libparticles.so"
    np.save("squares.npy", squares(500))
    run(f"train squares.npy {plugin} --width 16 --depth 2 --batch 64 --steps 200 -o m")
    points = squares(8)
    turned = rotate(points, 7 * random.random(8))[:, [2, 0, 3, 1]]
    np.save("scored.npy", np.concatenate([points, turned, points * [1.3, 1 / 1.3]]))
    own, same, stretched = table(f"logp m scored.npy {plugin}").logp.values.reshape(3, 8)
    np.testing.assert_allclose(same, own, atol=1e-4, rtol=0)
    assert stretched.mean() < own.mean() - 0.2
    run(f"gradcheck {plugin} --shape 5,3")
    run(f"gradcheck {plugin} --shape 5,,3", 2, "--shape takes")


@pytest.mark.parametrize("network", ["", f"--arch {BUILD}/examples/libforecaster.so"])
def test_a_series_is_forecast_from_its_start(network):
    np.save("waves.npy", waves(2000, 8))
    fills = "--known-share 0.5" if network else ""
    run(f"train waves.npy {network} {fills} --width 32 --depth 1 --batch 64 --steps 800 -o m")
    truth = waves(50, 8)
    np.save("starts.npy", np.where(np.arange(8)[:, None] < 4, truth, np.nan))
    run(f"sample m {network} --fill starts.npy -n 2 --seed 1 -o filled.npy")
    filled = np.load("filled.npy").reshape(50, 2, 8, 2)
    assert (filled[:, :, :4] == truth[:, None, :4]).all()
    assert 0.2 < np.sqrt(np.square(filled - truth[:, None])[:, :, 4:].mean()) < 1.5  # 5 if ignored


def test_an_image_is_inpainted_with_or_without_its_label():
    shade = random.integers(2, size=400)
    images = np.broadcast_to(40 + 160 * shade[:, None, None, None], (400, 3, 4, 4)).astype("u1")
    np.save("images.npy", images)
    np.save("labels.npy", shade)
    run("train images.npy --labels labels.npy --width 8 --batch 16 --lr 0.01 --steps 300 -o m")
    np.save("halves.npy", np.where(np.arange(4) < 2, images[:20], np.nan))
    np.save("some.npy", shade[:20])
    for labels in ("", "--labels some.npy"):
        run(f"sample m --fill halves.npy {labels} --seed 1 -o filled.npy")
        filled = np.load("filled.npy")
        assert filled.dtype == np.uint8 and (filled[..., :2] == images[:20, ..., :2]).all()
        assert np.abs(filled - images[:20].astype(float))[..., 2:].mean() < 30  # 80 if ignored
    run("train images.npy --labels labels.npy --reflow m --steps 0 -o pupil")
    assert (tensors("pupil")["out.weight"] == tensors("m")["out.weight"]).all()
    run("sample m --fill halves.npy --best", 1, "no best guess")
    run("train halves.npy -o other", 1, "has a pixel that is nan")


@pytest.mark.parametrize(
    "shape, option", [((96, 2), ""), ((2, 3, 2, 2, 2), ""), ((3, 6, 6), "--items arrays")]
)
def test_an_array_keeps_its_shape_and_tails_and_has_a_density_in_its_units(shape, option):
    np.save("items.npy", 50 * random.standard_normal((12, *shape)).astype("f4"))
    run(f"train items.npy {option} --steps 0 -o m", says="on one scale")
    assert info("m")["network"]["coordinates"] == list(shape)
    run("sample m -n 300 --seed 1 -o samples.npy")
    items, samples = np.load("items.npy"), np.load("samples.npy")
    assert samples.shape == (300, *shape) and samples.max() > items.max()
    scale = np.sqrt(np.square(items, dtype="f8").mean())  # an untrained flow moves nothing
    normal = -0.5 * (items / scale) ** 2 - np.log(scale * np.sqrt(2 * np.pi))
    np.testing.assert_allclose(table("logp m items.npy").logp, normal.reshape(12, -1).sum(1), 1e-5)
    run("sample m --from items.npy --reverse -o same.npy")
    np.testing.assert_allclose(np.load("same.npy"), items, atol=1e-3)
    run("eval samples.npy items.npy")
    way = "sample m -n 3 --steps 2 --trajectory way.npy"
    if len(shape) == 5:
        run(way, 2, "over 6 axes")
    else:
        run(way)
        assert np.load("way.npy").shape == (3, 3, *shape)


@needs_cairo
def test_arrays_are_drawn_and_what_does_not_fit_is_refused():
    np.save("squares.npy", squares(40))
    np.save("waves.npy", waves(40, 20))
    run(f"train waves.npy {SMALL} --steps 5 -o m --plot waves.png --known-share 0")
    run("sample m --fill waves.npy", 1, "known-share")
    run("logp m squares.npy", 1, "arrays of shape [20, 2]")
    run(f"train squares.npy {SMALL} --steps 5 -o n --plot squares.svg")
    run("train squares.npy --items images -o n --resume", 1, "--items")
    run("train moons --known-share 0.5 -o table", 1, "only a model of images or arrays")
    run("train moons --items arrays -o table", 1, "3 axes or more")
