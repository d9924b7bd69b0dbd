"""A user's network in every tool."""
from pathlib import Path

import numpy as np
from harness import ROOT, build_plugin, info, run, table

GATED = ROOT / "examples/gated_plugin.c"
TRAIN = "--width 32 --depth 1 --lr 0.01 --batch 128"


def build_variant(name, old, new):
    source = GATED.read_text()
    assert old in source
    Path("variant.c").write_text(source.replace(old, new))
    build_plugin("-Wno-unused variant.c", name)


def test_the_gated_example_works_in_every_tool(gaussian):
    build_plugin(GATED, "gated.so")
    assert "own loss: block0.gate.weight" in run("gradcheck --arch ./gated.so --score").stdout
    run(f"train {gaussian.csv} -o m --arch ./gated.so {TRAIN} --steps 300")
    run(f"train {gaussian.csv} -o m --arch gated.so --resume --steps 600")
    samples = table("sample m --arch ./gated.so --seed 1")
    assert abs(samples.corr().large.small - 0.8) < 0.05
    samples[:20].to_csv("rows.csv", index=False)
    assert np.isfinite(table("logp m rows.csv --arch ./gated.so").logp).all()
    run("gradcheck m --arch ./gated.so")
    run("info m --arch ./gated.so")
    assert info("m")["network"]["smooth-and-lipschitz"] == "unknown"
    run(f"train {gaussian.csv} --reflow m -o straight --arch ./gated.so --steps 5")


def test_a_plugin_that_does_not_fit_is_refused(gaussian):
    build_plugin(GATED, "gated.so")
    run(f"train moons -o m --arch ./gated.so {TRAIN} --steps 50")
    run("sample m", 1, "--arch PLUGIN.so")
    run("sample m --arch ./absent.so", 1, "absent.so")
    run(f"sample {gaussian.model} --arch ./gated.so", 1, "built-in resmlp")
    for old, new, says in [
        ('"gate"', '"door"', "does not fit the model"),
        ("ad_silu", "ad_tanh", "computes something else"),
        ("NN_PLUGIN(velocity);", "", "NN_PLUGIN"),
        ("NN_PLUGIN(velocity)", "const nn_plugin tapeflow_plugin = {0}", "another version"),
    ]:
        build_variant("other.so", old, new)
        run("sample m --arch ./other.so", 1, says)


def test_a_faulty_field_is_explained():
    build_variant("wide.so", "ad_dim(in->x, -1) * in->outputs", "5")
    run("train moons -o m --arch ./wide.so", 1, "must return shape")
    build_variant("mixing.so", "ad_concat(in->x,", "ad_concat(ad_sub(in->x, ad_mean(in->x, 0)),")
    run("train moons -o m --arch ./mixing.so", 1, "rows")
