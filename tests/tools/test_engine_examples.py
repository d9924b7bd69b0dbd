"""The examples about the engine do what they say."""
import re

import pytest
from harness import BUILD, finish


def figures(example, pattern):
    output = finish([BUILD / "examples" / example]).stdout
    return [float(figure) for figure in re.findall(pattern, output)]


def test_a_custom_op_has_right_first_and_second_derivatives():
    errors = figures("custom_op", r"error (\S+), right")
    assert len(errors) == 4 and max(errors) < 1e-6


def test_a_potential_field_learns_a_ring():
    assert figures("potential", r"samples: radius (\S+),") == pytest.approx([2], abs=0.05)
    assert figures("potential", r"samples: .* deviation (\S+)") == pytest.approx([0.2], abs=0.04)
