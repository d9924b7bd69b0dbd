"""The model format: what others can read from it, and what the tools refuse."""
import json
import shutil
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import HERE, build_plugin, info, read_safetensors, run, table, tensors, weights
from harness import write_safetensors

FIXTURES = HERE / "format1"

# Release 0.1.0 wrote each folder's model, and its samples and scores with these options.
RELEASED = {
    "mixed": ("--solver rk4 --steps 20", "--solver rk4 --steps 20 --draws 2"),
    "conditions": ("--given load=4 --guidance 2", ""),
    "meanflow": ("", ""),
    "plugin": ("--arch ./network.so", "--arch ./network.so"),
    "unfinished": ("", ""),
    "bridge": ("--sde 0.5", ""),
    "uniform": ("--steps 20", "--steps 20"),
    "own_path": ("", ""),
}


@pytest.mark.parametrize("name", RELEASED)
def test_a_model_of_format_1_gives_its_samples_and_densities(name):
    """The fixtures never change. Processors round differently, so the last digit may."""
    folder, (sampling, scoring) = FIXTURES / name, RELEASED[name]
    if name == "plugin":
        build_plugin(folder / "network.c", "network.so")
    expected = pd.read_csv(folder / "samples.csv")
    samples = table(f"sample {folder}/model.safetensors -n {len(expected)} --seed 1 {sampling}")
    last_digit = 0.011 if name in ["mixed", "unfinished"] else 0.0011
    pd.testing.assert_frame_equal(samples, expected, rtol=1e-3, atol=last_digit)
    scores = table(f"logp {folder}/model.safetensors {folder}/samples.csv {scoring}")
    pd.testing.assert_frame_equal(scores, pd.read_csv(folder / "logp.csv"), atol=2e-3)


def test_an_image_model_of_format_1_gives_its_samples_and_densities():
    folder = FIXTURES / "images"
    run(f"sample {folder}/model.safetensors -n 4 --seed 1 --given label=2 --guidance 2 -o s.npy")
    expected = np.load(folder / "samples.npy")
    assert np.load("s.npy").dtype == expected.dtype
    np.testing.assert_allclose(np.load("s.npy").astype(float), expected, atol=1)
    np.save("labels.npy", np.full(4, 2))
    options = "--labels labels.npy --probes 2"
    scores = table(f"logp {folder}/model.safetensors {folder}/samples.npy {options}")
    pd.testing.assert_frame_equal(scores, pd.read_csv(folder / "logp.csv"), atol=0.02)


def test_an_unfinished_run_of_format_1_ends_where_its_own_release_did():
    folder = FIXTURES / "unfinished"
    shutil.copy(folder / "model.safetensors", "m")
    run(f"train {folder}/data.csv --condition rain -o m --resume", 0, "Resuming after step 130")
    training = info("m")["training"]
    assert (training["status"], training["steps"]) == ("finished", 300)
    assert training["kept-step"] > 130
    last = np.load(folder / "last_weights.npy")
    np.testing.assert_allclose(weights("m", "resume/weights"), last, atol=1e-3)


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


def rewrite(model, entry, change):
    """Copies a model to the file `changed`, after a change to the JSON of one entry."""
    header, data = read_safetensors(model)
    content = json.loads(header["__metadata__"][entry])
    change(content)
    header["__metadata__"][entry] = json.dumps(content)
    write_safetensors("changed", header, data)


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
    rewrite(gaussian.model, "recipe", lambda recipe: recipe.update(change))
    run("sample changed", 1, says)


def test_a_later_format_says_so(gaussian):
    header, data = read_safetensors(gaussian.model)
    header["__metadata__"]["tapeflow"] = "3"
    write_safetensors("later", header, data)
    run("sample later", 1, "needs a later tapeflow")


@pytest.mark.parametrize("option", ["sigma-min", "meanflow", "patch", "antithetic", "skip"])
def test_a_model_from_before_an_option_existed_samples_and_resumes(gaussian, option):
    rewrite(gaussian.model, "recipe", lambda recipe: recipe.pop(option))
    samples = [run(f"sample {model} -n 5 --seed 1").stdout for model in [gaussian.model, "changed"]]
    assert samples[0] == samples[1]
    run(f"train {gaussian.csv} -o changed --resume --steps 1501")


@pytest.mark.parametrize(
    "entry, change, says",
    [
        ("recipe", lambda recipe: recipe.update(warp=2), 'needs the option "warp"'),
        ("recipe", lambda recipe: recipe.update(path="spiral"), 'needs the path "spiral"'),
        ("training", lambda training: training["run"].update(epoch=2), '"epoch"'),
    ],
)
def test_a_model_that_needs_more_is_refused_by_name(gaussian, entry, change, says):
    rewrite(gaussian.model, entry, change)
    run("sample changed", 1, says)
    run("info changed", 1, says)


def test_an_unknown_entry_or_tensor_is_refused_by_name(gaussian):
    header, data = read_safetensors(gaussian.model)
    header["__metadata__"]["adapter"] = "{}"
    write_safetensors("later", header, data)
    run("sample later", 1, 'needs the entry "adapter"')
    del header["__metadata__"]["adapter"]
    header["tokens/out.bias"] = header.pop("resume/average/out.bias")
    write_safetensors("later", header, data)
    run("sample later", 1, 'needs the tensor "tokens/out.bias"')
