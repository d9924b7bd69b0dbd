"""What every tool has in common."""
import re
from pathlib import Path

import pytest
from harness import ENVIRONMENT, HERE, ROOT, SMALL, info, run, shell

TOOLS = ["train", "sample", "logp", "eval", "gradcheck", "info"]


@pytest.mark.parametrize("tool", TOOLS)
def test_help_version_and_manual(tool):
    text = run(f"{tool} --help").stdout
    assert text.startswith(f"usage: tapeflow-{tool}") and "Examples:" in text
    assert re.fullmatch(rf"tapeflow-{tool} \d+\.\d+\.\d+\n", run(f"{tool} --version").stdout)
    manual = run(f"{tool} --man").stdout.replace("\\-", "-")
    tests = "".join(path.read_text() for path in HERE.glob("*.py"))
    docs = (ROOT / "docs/tools.md").read_text()
    for letter, option in re.findall(r"^  (?:(-\w), )?(--[\w-]+)", text, re.MULTILINE):
        spelling = re.compile(rf"(?<![\w-])({option}|{letter or option})(?![\w-])")
        assert option in manual
        assert spelling.search(tests), f"no test uses {option}"
        assert spelling.search(docs), f"docs/tools.md does not mention {option}"
    run(f"{tool} --no-such-option", 2, "--no-such-option")
    run(f"{tool} a b c", 2, "unexpected argument")


@pytest.mark.parametrize(
    "options, says",
    [
        ("--steps 1.5", "--steps takes a whole number"),
        ("--steps -1", "--steps takes a whole number"),
        ("--lr nan", "--lr takes a number"),
        ("--seed -1", "--seed takes a whole number"),
        ("--threads 0", "from 1 to"),
        ("--steps 1 --steps 2", "given twice"),
        ("--path straight", "linear|trig"),
        ("--arch transformer", "mlp, resmlp"),
        ("--width 99999", "width must be from"),
        ("--width 0", "width must be from 1"),
        ("--path polynomial --power 17", "--power must be from 1 to 16"),
        ("--path polynomial --power 0.5", "--power must be from 1 to 16"),
        ("--val-fraction 0 --patience 5", "--patience needs --val-fraction above 0"),
        ("--ema 1", "ema must be from"),
        ("--time-features 3", "even"),
        ("--resume --force", "cannot go with --resume"),
        ("--ot-batch 8", "needs --coupling ot"),
        ("--patch 2", "needs --arch unet or dit"),
        ("--condition-dropout 0.5", "--condition"),
        ("--optimizer sgd --weight-decay 1", "needs --optimizer adamw"),
        ("--source-where a=b", "needs --source"),
        ("--coupling paired", "--source"),
        ("--path trig --sigma-min 0.1", "sigma"),
        ("--gamma none --noise 1", "noise"),
        ("--meanflow --predict data", "MeanFlow"),
        ("--plot picture.jpg", ".png or .svg"),
        ("--log m", "two outputs"),
        ("--log log.png", "log.png"),
    ],
)
def test_wrong_calls_of_train(options, says):
    run(f"train moons -o m {options}", 2, says)
    assert not list(Path().iterdir())


def test_every_option_of_a_recipe_is_one_of_train(gaussian):
    offered = re.findall(r"^  --([\w-]+)", run("train --help").stdout, re.MULTILINE)
    assert set(info(gaussian.model)["recipe"]) < set(offered)


def test_a_solver_that_no_model_can_use_is_not_offered(gaussian):
    assert "reveal" not in run("sample --help").stdout
    run(f"sample {gaussian.model} --solver reveal", 2, "dopri5|jump, not")


def test_train_needs_data_and_an_output():
    run("train -o m", 2, "usage")
    run("train moons", 2, "-o MODEL")
    run("train nothing.csv -o m", 1, "nothing.csv")


def test_quiet_says_nothing():
    assert run(f"train moons -o m {SMALL} --steps 5 --quiet").stderr == ""
    assert run("sample m -n 2 -q").stderr == ""
    assert run("sample m -n 2 -o s.csv").stdout == ""
    assert run("logp m s.csv -q").stderr == ""


def test_a_stray_rank_in_the_environment_is_no_launcher():
    mpi_cannot_start = {**ENVIRONMENT, "PMIX_RANK": "0", "OMPI_MCA_pml": "absent"}
    run(f"train moons -o m {SMALL} --steps 5", 0, "Saved", env=mpi_cannot_start)


def test_a_full_standard_output_is_a_failure(gaussian):
    shell(f"tapeflow-sample {gaussian.model} > /dev/full", 1, "No space left")
    shell(f"tapeflow-info {gaussian.model} > /dev/full", 1, "No space left")


def test_info(animals):
    text = run(f"info {animals.model}").stdout
    for words in ["kind", "resmlp", "validation-loss", "smooth-and-lipschitz  met"]:
        assert words in text


def test_gradcheck_of_every_op_and_network():
    lines = run("gradcheck").stdout.splitlines()
    assert all(line.startswith("ok") and float(line.split()[1]) < 1e-6 for line in lines)
    for part in ["op: ", "mlp loss", "resmlp field: x", "unet loss", "dit field: t"]:
        assert any(part in line for line in lines), part


def test_gradcheck_of_a_model_and_of_options(animals):
    assert "model loss: out.weight" in run(f"gradcheck {animals.model} --seed 3").stdout
    run(f"gradcheck {animals.model} --width 3", 2, "MODEL decides")
    run("gradcheck --arch mlp --meanflow --images")
    assert "skip.weight" in run("gradcheck --arch resmlp --skip on --score").stdout
    run("gradcheck --arch dit --skip on", 2, "--skip needs --arch mlp or resmlp")
    run("gradcheck --source data --coupling ot --score --path trig")
    assert "FAILED" in run("gradcheck --arch mlp --tolerance 1e-20", 1).stdout


def test_no_message_of_the_library_assumes_a_command_line():
    sources = [path for part in ["ad", "nn", "flows"] for path in (ROOT / part).rglob("*.[ch]")]
    tokens = re.compile(r"""/\*.*?\*/|'(?:\\.|[^'\\])+'|("(?:\\.|[^"\\])*")""", re.DOTALL)
    strings = [text for path in sources for text in tokens.findall(path.read_text())]
    assert any("the option" in text for text in strings)
    assert [text for text in strings if re.search(r"--[a-z]", text)] == []
