"""The model format: what others can read from it, and what the tools refuse."""
import json
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import HERE, info, read_safetensors, run, table, tensors, write_safetensors

FIXTURES = HERE / "format1"


def test_a_model_of_format_1_gives_its_samples_and_densities():
    """The fixture never changes. Processors round differently, so the last digit may."""
    model = FIXTURES / "model.safetensors"
    expected = pd.read_csv(FIXTURES / "samples.csv")
    samples = table(f"sample {model} -n {len(expected)} --seed 1 --solver rk4 --steps 20")
    pd.testing.assert_frame_equal(samples, expected, rtol=1e-3, atol=0.011)
    scores = table(f"logp {model} {FIXTURES / 'samples.csv'} --solver rk4 --steps 20 --draws 2")
    pd.testing.assert_frame_equal(scores, pd.read_csv(FIXTURES / "logp.csv"), atol=1e-3)


def test_numpy_rebuilds_the_velocity_from_the_file():
    start = np.random.default_rng(0).normal(size=(30, 2))
    np.save("start.npy", start)
    run("train moons -o m --arch mlp --depth 2 --width 8 --time-features 0 --scale none --steps 50")
    run("sample m --from start.npy --solver euler --steps 1 --until 0.5 -o end.npy")
    named = tensors("m")
    h = np.c_[start, np.zeros(30)]
    for layer in ["layer0", "layer1"]:
        h = h @ named[f"{layer}.weight"].T + named[f"{layer}.bias"]
        h = h / (1 + np.exp(-h))
    velocity = h @ named["out.weight"].T + named["out.bias"]
    np.testing.assert_allclose(np.load("end.npy"), start + 0.5 * velocity, atol=1e-5)
    assert info("m")["network"]["parameters"] == 4 * 8 + 9 * 8 + 9 * 2


def test_the_documented_checksum_is_the_real_one(gaussian):
    write_safetensors("copy", *read_safetensors(gaussian.model))
    assert Path("copy").read_bytes() == gaussian.model.read_bytes()


def test_truncated_and_altered_files_are_refused(gaussian):
    content = gaussian.model.read_bytes()
    for bad, says in [
        (b"", "truncated"),
        (content[:100], "truncated"),
        (content[:-1], "truncated"),
        (content + b"\0", "damaged"),
        (content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
        (content.replace(b"silu", b"gelu"), "checksum"),
        (content.replace(b"crc32", b"crc33"), "checksum"),
        (gaussian.csv.read_bytes(), "not a safetensors file"),
        (struct.pack("<Q", 2) + b"{}", "not a tapeflow model"),
    ]:
        Path("bad").write_bytes(bad)
        run("sample bad", 1, says)
        run("info bad", 1, says)
    run("info .", 1, "directory")


@pytest.mark.parametrize(
    "change, says",
    [
        ({"width": 16384, "depth": 256}, "larger network than it holds"),
        ({"width": 1e12}, "width must be"),
        ({"width": 31}, "shape"),
        ({"depth": 0}, "no parameter for"),
        ({"arch": "./evil.so"}, "arch"),
        ({"arch": "own"}, "--arch PLUGIN.so"),
        ({"path": "trig", "sigma-min": 0.5}, "sigma"),
    ],
)
def test_a_recipe_that_does_not_match_its_tensors_is_refused(gaussian, change, says):
    header, data = read_safetensors(gaussian.model)
    metadata = header["__metadata__"]
    metadata["recipe"] = json.dumps({**json.loads(metadata["recipe"]), **change})
    write_safetensors("bad", header, data)
    run("sample bad", 1, says)


def test_a_later_format_says_so(gaussian):
    header, data = read_safetensors(gaussian.model)
    header["__metadata__"]["tapeflow"] = "2"
    write_safetensors("later", header, data)
    run("sample later", 1, "needs a later tapeflow")
