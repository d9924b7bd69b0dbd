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
