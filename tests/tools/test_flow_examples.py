"""The examples about flows learn what they say they do."""
import io

import numpy as np
from harness import BUILD, ROOT, finish


def output_of(example):
    return np.loadtxt(io.StringIO(finish([BUILD / "examples" / example]).stdout), delimiter=",")


def test_a_short_program_learns_a_ring():
    assert len((ROOT / "examples" / "ring.c").read_text().splitlines()) < 60
    points = output_of("ring")
    assert np.abs(np.hypot(*points.T) - 2).mean() < 0.05
    assert np.abs(points.mean(axis=0)).max() < 0.2


def test_an_own_loop_learns_a_conditional_law():
    c, mean, deviation = output_of("own_loop").T
    np.testing.assert_allclose(mean, np.sin(2 * c), atol=0.06)
    np.testing.assert_allclose(deviation, 0.2, atol=0.04)


def test_a_space_of_ones_own_learns_a_hyperbolic_ring():
    x, y, log_density = output_of("hyperbolic").T
    radius = np.arccosh(np.cosh(0.5) * np.sqrt(1 + x**2 + y**2) - np.sinh(0.5) * x)
    np.testing.assert_allclose([radius.mean(), radius.std()], [1.5, 0.15], atol=0.03)
    circumference = 2 * np.pi * np.sinh(radius)
    truth = -0.5 * ((radius - 1.5) / 0.15) ** 2 - np.log(0.15 * np.sqrt(2 * np.pi) * circumference)
    assert abs((log_density - truth).mean()) < 0.1
