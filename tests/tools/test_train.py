"""Every option of tapeflow-train changes the model in the way that it says."""
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import (
    BUILD,
    HERE,
    SMALL,
    info,
    needs_cairo,
    read_safetensors,
    run,
    shell,
    table,
    tensors,
    weights,
    write_safetensors,
)

QUICK = f"{SMALL} --steps 30"
LEARN = "--arch mlp --width 32 --depth 2 --batch 64 --lr 0.01 --steps 500"


def test_a_gaussian_with_very_different_scales_is_recovered(gaussian):
    samples = table(f"sample {gaussian.model} -n 20000 --seed 1")
    assert list(samples) == ["large", "small"]
    assert np.abs((samples.mean() - gaussian.mean) / gaussian.scale).max() < 0.04
    error = (samples.cov().values - gaussian.covariance) / np.outer(gaussian.scale, gaussian.scale)
    assert np.abs(error).max() < 0.05


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    np.save(folder / "rows.npy", np.random.default_rng(0).gamma(2, size=(200, 2)))
    run(f"train {folder}/rows.npy -o {folder}/m {QUICK}")
    return folder


@pytest.mark.parametrize(
    "options",
    [
        "--scale standard",
        "--scale none",
        "--val-fraction 0.5",
        "--source uniform",
        "--coupling ot",
        "--coupling sinkhorn --ot-batch 16",
        "--coupling unbalanced --mass-penalty 5",
        "--path trig",
        "--path polynomial --power 3",
        "--path vp",
        "--path linear-vp",
        "--path encode-decode",
        "--sigma-min 0.1",
        "--gamma quadratic --noise 0.5",
        "--time-sampler logit-normal",
        "--time-power 2",
        "--antithetic",
        "--predict data",
        "--predict noise",
        "--score",
        "--meanflow",
        "--activation gelu",
        "--time-features 4",
        "--fourier-features 8 --fourier-scale 2",
        "--dropout 0.5",
        "--optimizer sgd",
        "--lr 0.0001",
        "--schedule linear",
        "--warmup 20",
        "--weight-decay 1",
        "--ema 0",
        "--clip 0.001",
        "--precision f64",
        "--seed 7",
    ],
)
def test_a_recipe_option_is_used_and_stored(plain, options):
    run(f"train {plain}/rows.npy -o m {QUICK} {options}")
    recipe = info("m")["recipe"]
    for name, *value in (option.split() for option in options.split("--")[1:]):
        assert str(recipe[name]).removesuffix(".0") == (value[0] if value else "on")
    assert not np.array_equal(
        weights("m", "resume/weights"), weights(plain / "m", "resume/weights")
    ) or (name == "ema" and not np.array_equal(weights("m"), weights(plain / "m")))
    assert np.isfinite(table("sample m -n 5 --steps 4").values).all()


def test_few_rows_of_many_columns_get_a_narrow_network_that_denoises_them_all():
    random = np.random.default_rng(0)
    loadings = random.choice([-1, 1], (1, 400))
    rows = random.normal(size=(300, 1)) @ loadings + 0.5 * random.normal(size=(300, 400))
    np.save("wide.npy", rows)
    run("train wide.npy -o m --steps 400 --batch 64")
    recipe = info("m")["recipe"]
    assert (recipe["width"], recipe["skip"]) == (128, "on")
    run("sample m -n 300 --seed 1 --steps 16 -o s.npy")
    aligned = np.load("s.npy") * loadings
    factor = aligned.mean(axis=1, keepdims=True)
    assert factor.var() == pytest.approx(1, abs=0.4)
    # Without a skip, most of the source's variance of 1.25 would stay in each column.
    assert (aligned - factor).var() == pytest.approx(0.25, abs=0.12)

    for options, width in [("--skip off", 512), ("--width 16", 16)]:
        run(f"train wide.npy -o other --force --steps 0 {options}")
        recipe = info("other")["recipe"]
        assert (recipe["width"], recipe["skip"]) == (width, "off")
    run("train wide.npy --reflow m -o pupil --steps 0")
    assert info("pupil")["recipe"]["skip"] == "on"


def test_bfloat16_works_or_says_why_not(plain):
    command = f"train {plain}/rows.npy -o m {QUICK} --precision bf16"
    has_onednn = "libdnnl" in shell(f"ldd {BUILD}/libtapeflow.so").stdout
    if has_onednn and "avx512_bf16" in Path("/proc/cpuinfo").read_text():
        run(command)
        assert info("m")["recipe"]["precision"] == "bf16"
    else:
        run(command, 1, "bfloat16")


def test_threads_agree_to_rounding_and_a_seed_repeats(plain):
    run(f"train {plain}/rows.npy -o again {QUICK}")
    assert Path("again").read_bytes() == (plain / "m").read_bytes()
    run(f"train {plain}/rows.npy -o threaded {QUICK} --threads 3")
    np.testing.assert_allclose(weights("threaded"), weights("again"), atol=1e-4)


def test_the_plain_network_and_the_last_weights():
    run(
        "train moons -o m --arch mlp --depth 3 --width 64 --time-features 0 --steps 7 "
        "--ema 0 --clip 0 --val-fraction 0 --optimizer sgd --schedule constant"
    )
    shapes = [value.shape for name, value in tensors("m").items() if "/" not in name]
    assert [shape for shape in shapes if len(shape) == 2] == [(64, 3), (64, 64), (64, 64), (2, 64)]
    assert np.array_equal(weights("m"), weights("m", "resume/weights"))
    assert info("m")["training"]["steps"] == 7


def test_the_best_weights_are_kept_and_patience_ends_the_run():
    np.save("few.npy", np.random.default_rng(0).normal(size=(24, 6)))
    options = "--arch mlp --width 64 --depth 2 --batch 32 --lr 0.01 --val-fraction 0.5"
    run(f"train few.npy -o m {options} --steps 4000 --patience 300 --log log.csv")
    log, training = pd.read_csv("log.csv"), info("m")["training"]
    assert list(log) == ["step", "training_loss", "validation_loss", "learning_rate"]
    assert training["validation-loss"] < 1.005 * log.validation_loss.min()
    assert training["validation-loss"] < 0.97 * log.validation_loss.iloc[-1]
    assert 300 <= training["steps"] - training["kept-step"] < 400
    assert training["steps"] == log.step.iloc[-1]
    assert not np.array_equal(weights("m"), weights("m", "resume/average"))


@pytest.mark.parametrize("options", ["", "--val-fraction 0", "--source from.npy --coupling paired"])
def test_validation_reads_rows_from_all_over_a_sorted_table(options):
    start = np.random.default_rng(0).normal(size=(100000, 1))
    move = np.repeat([0, 4], 50000)[:, None]
    np.save("from.npy", start)
    np.save("to.npy", start + move)
    run(f"train to.npy -o m {SMALL} --steps 0 --scale none {options}")
    # The untrained field is zero, so its loss is the mean square of x1 - x0.
    untrained = info("m")["training"]["curve"][0][2]
    assert untrained == pytest.approx(8 if "paired" in options else 10, abs=0.7)


def test_a_run_that_keeps_its_first_weights_says_so(plain):
    train = f"train {plain}/rows.npy -o m --force --quiet {SMALL}"
    run(f"{train} --steps 25 --lr 2 --ema 0 --schedule constant", 0, "learnt nothing")
    assert info("m")["training"]["kept-step"] == 0
    run(f"{train} --steps 25 --lr 1e-30", 0, "learnt nothing")
    assert run(f"{train} --steps 0").stderr == ""
    np.save("normal.npy", np.random.default_rng(0).normal(size=(5000, 2)))
    assert run(f"train normal.npy -o n -q {SMALL} --path trig --steps 300").stderr == ""


def test_losses_from_other_draws_do_not_pin_the_weights_of_a_resumed_run():
    folder = HERE / "format1/unfinished"
    header, data = read_safetensors(folder / "model.safetensors")
    training = json.loads(header["__metadata__"]["training"])
    for point in training["curve"]:
        point[2] /= 2
    header["__metadata__"]["training"] = json.dumps(training)
    write_safetensors("m", header, data)
    run(f"train {folder}/data.csv --condition rain -o m --resume")
    assert info("m")["training"]["kept-step"] > training["steps"]


def test_choosing_columns_and_rows(animals):
    run(f"train {animals.csv} -o m {QUICK} --columns 2:mass --where kind=dog --type age=ignore")
    samples = table("sample m -n 200")
    assert list(samples) == ["mass"] and samples.mass.min() > 30
    run(f"train {animals.csv} -o m --force {QUICK} --type fleas=real")
    assert "fleas" in table("sample m -n 2")


def test_reading_options_and_standard_input():
    rows = "".join(f"{i},5;{'' if i % 4 == 0 else i * i}\n" for i in range(40))
    Path("t.csv").write_bytes(f"größe;7\n{rows}".encode("latin-1"))
    options = f"{QUICK} --encoding latin1 --header yes --decimal , --val-fraction 0"
    run(f"train t.csv -o all {options}")
    with open("t.csv") as stream:
        run(f"train - -o whole {options} --missing drop", stdin=stream)
    assert [info(name)["training"]["training-rows"] for name in ["all", "whole"]] == [40, 30]
    assert table("sample all -n 200")["7"].isna().any()
    assert table("sample whole -n 200").notna().all().to_dict() == {"größe": True, "7": True}


@pytest.mark.parametrize("coupling, asymmetry", [("paired", -1), ("ot", 0)])
def test_a_flow_between_two_parts_of_one_file(coupling, asymmetry):
    x, y = np.random.default_rng(0).normal(size=(2, 500))
    before = pd.DataFrame({"when": "before", "x": x, "y": y})
    after = pd.DataFrame({"when": "after", "x": x + 6, "y": 0.5 * y - x})
    pd.concat([before, after]).to_csv("t.csv", index=False)
    parts = "t.csv --where when=after --source t.csv --source-where when=before"
    run(f"train {parts} --coupling {coupling} --scale none -o m {LEARN}")
    moved = table("sample m --from t.csv --where when=before")
    assert (
        abs(moved.x.mean() - 6) < 0.2 and abs(moved.x.corr(moved.y) - after.x.corr(after.y)) < 0.1
    )
    # Transport between Gaussians is a symmetric map, which the pairing of these rows is not.
    shear = np.linalg.lstsq(np.c_[x, y, np.ones(500)], moved, rcond=None)[0]
    assert shear[0, 1] - shear[1, 0] == pytest.approx(asymmetry, abs=0.15)
    run("sample m", 2, "--from")
    run("logp m t.csv", 1, "no density")


def test_reflow_makes_one_step_enough(gaussian):
    run(f"train {gaussian.csv} --reflow {gaussian.model} -o m --steps 500 --lr 0.01 --batch 128")

    def one_step_error(model):
        one = table(f"sample {model} --seed 1 --solver euler --steps 1")
        many = table(f"sample {model} --seed 1")
        return np.abs((one - many) / gaussian.scale).values.mean()

    assert one_step_error("m") < 0.1 * one_step_error(gaussian.model)


def test_reflow_keeps_conditions_and_a_source_of_data(animals):
    run(f"train {animals.csv} --reflow {animals.model} -o m --steps 200 --batch 64")
    dogs = table("sample m --given kind=dog --given age=2 --seed 1 --solver euler --steps 2")
    assert abs(dogs.mass.mean() - 44) < 1
    run(f"train moons --source 8gaussians -o teacher {QUICK}")
    run("train moons --reflow teacher -o pupil --steps 5", 1, "--source")
    run("train moons --source 8gaussians --reflow teacher -o pupil --steps 5")


@pytest.mark.parametrize("arch", ["unet --attention-level 1", "dit --patch 2"])
def test_images_with_labels(arch):
    labels = np.arange(40) % 2
    noise = np.random.default_rng(0).integers(0, 30, (40, 3, 4, 6))
    np.save("images.npy", (noise + 200 * labels[:, None, None, None]).astype(np.uint8))
    np.save("labels.npy", labels)
    sizes = "--width 16 --depth 1 --batch 8 --steps 150 --lr 0.01"
    run(f"train images.npy --labels labels.npy -o m --arch {arch} {sizes}")
    for label in [0, 1]:
        run(f"sample m --given label={label} --guidance 1.5 -n 4 --steps 4 -o s.npy")
        samples = np.load("s.npy")
        assert samples.shape == (4, 3, 4, 6) and (samples.mean() > 115) == label


@needs_cairo
def test_pictures(animals):
    run(f"train {animals.csv} -o m {QUICK} --condition age --plot table.svg")
    assert b"<svg" in Path("table.svg").read_bytes()
    np.save("images.npy", np.random.default_rng(0).integers(0, 255, (20, 5, 5), dtype=np.uint8))
    run(f"train images.npy -o images {QUICK} --plot images.png")
    run("sample images -o grid.png")
    for name in ["images.png", "grid.png"]:
        assert Path(name).read_bytes().startswith(b"\x89PNG")


@needs_cairo
@pytest.mark.parametrize("shape", [(1, 6000), (6000, 1), (2, 40000)])
def test_pictures_of_long_images(shape):
    np.save("long.npy", np.random.default_rng(0).integers(0, 255, (3, 1, *shape), dtype=np.uint8))
    run("train long.npy -o m --arch mlp --width 2 --depth 1 --batch 2 --steps 0 --plot long.png")
    assert Path("long.png").read_bytes().startswith(b"\x89PNG")


def test_a_reflowed_model_can_be_reflowed():
    run(f"train moons -o first --steps 20 {SMALL}")
    for teacher, pupil in [("first", "second"), ("second", "third")]:
        run(f"train moons -o {pupil} --reflow {teacher} --steps 20 --batch 32")
    assert info("third")["training"]["steps"] == 20
