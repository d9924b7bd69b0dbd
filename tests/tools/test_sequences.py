"""Short strings as a column of a table."""
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import needs_cairo, run, table, weights

QUICK = "--type seq=sequence --width 32 --depth 1 --batch 64 --lr 0.02"
STOP = 0.15


def markov(count, seed=0):
    """Strings of a random chain that stops by chance after each letter, with their true scores."""
    chances = np.random.default_rng(7).dirichlet([0.5] * 4, size=5)
    random, rows = np.random.default_rng(seed), []
    for length in random.geometric(STOP, count):
        text, score, state = "", np.log(STOP) + (length - 1) * np.log(1 - STOP), 4
        for _ in range(length):
            letter = random.choice(4, p=chances[state])
            text, score, state = (
                text + "ACGT"[letter],
                score + np.log(chances[state, letter]),
                letter,
            )
        rows.append((text, score))
    return pd.DataFrame(rows, columns=["seq", "truth"])


def tagged(count):
    """One kind begins with a motif that the other never has."""
    random = np.random.default_rng(0)
    tails = ["".join(random.choice(list("ACG"), random.integers(3, 7))) for _ in range(count)]
    kinds = random.choice(["plain", "tagged"], count)
    texts = [("TTé" if kind == "tagged" else "") + tail for kind, tail in zip(kinds, tails)]
    return pd.DataFrame({"seq": texts, "kind": kinds, "size": random.normal(size=count).round(2)})


def train(frame, options="", steps=300, **expected):
    frame.to_csv("data.csv", index=False)
    return run(f"train data.csv -o m --force --steps {steps} {QUICK} {options}", **expected).stderr


def test_a_markov_chain_is_learnt_to_within_3_percent():
    assert "sequence of 4 letters: ACGT" in train(markov(1500)[["seq"]])
    fresh = markov(500, 1)
    fresh.to_csv("fresh.csv", index=False)
    scores = table("logp m fresh.csv").logp
    assert 1 < scores.mean() / fresh.truth.mean() < 1.03
    assert np.corrcoef(scores, fresh.truth)[0, 1] > 0.99
    drawn = table("sample m -n 3000 --seed 0").seq
    assert drawn.str.len().mean() == pytest.approx(1 / STOP, rel=0.1)
    assert drawn.equals(table("sample m -n 3000 --seed 0 --threads 2").seq)


@pytest.mark.parametrize("options", ["", "--numbers continuous", "--condition seq"])
def test_a_sequence_goes_with_the_other_cells_whichever_are_given(options):
    train(tagged(600), options)
    for given in [] if "condition" in options else ["", "--given kind=tagged"]:
        drawn = table(f"sample m -n 500 {given}")
        assert list(drawn) == ["seq", "kind", "size"]
        assert (drawn.seq.str.startswith("TTé") == (drawn.kind == "tagged")).mean() > 0.9
    drawn = table("sample m -n 200 --given seq=TTéACG")
    assert (drawn.seq == "TTéACG").all() and (drawn.kind == "tagged").mean() > 0.9


def test_gaps_are_filled_and_empty_cells_keep_their_share():
    frame = tagged(600)
    train(frame.assign(seq=frame.seq.mask(frame.index % 4 == 0)))
    assert table("sample m -n 2000").seq.isna().mean() == pytest.approx(0.25, abs=0.05)
    Path("gaps.csv").write_text("kind,seq,size\n,ACGACG,1\ntagged,,1\n")
    filled = table("sample m --fill gaps.csv --best")
    assert filled.kind[0] == "plain" and filled.seq[0] == "ACGACG" and filled.seq[1][:3] == "TTé"


def test_digits_and_formulas_stay_text_and_one_length_is_kept():
    random = np.random.default_rng(0)
    codes = ["".join(random.choice(list("01"), 6)) for _ in range(100)]
    train(
        pd.DataFrame({"seq": codes, "sum": ["=" + code for code in codes]}),
        "--type sum=sequence",
        30,
    )
    run("sample m -n 50 -o drawn.csv")
    drawn = pd.read_csv("drawn.csv", dtype=str)
    assert drawn.seq.str.fullmatch("[01]{6}").all() and not drawn["sum"].str.startswith("=").any()
    assert np.isfinite(table("logp m drawn.csv").logp).all()


@pytest.mark.parametrize("others, is_empty", [(["AN", "NG"], False), (["ANGGA", "GGANN"], True)])
def test_na_is_letters_only_among_strings_like_it(others, is_empty):
    said = train(pd.DataFrame({"seq": [*others, "NA"] * 10, "kind": ["a", "b"] * 15}), steps=1)
    assert ("33% empty" in said) == is_empty
    assert np.isfinite(table("logp m data.csv").logp).all()
    drawn = run("sample m -n 1 --given seq=NA").stdout.split()[1]
    assert drawn.split(",")[0] == ("" if is_empty else "NA")


def test_what_a_model_cannot_hold_is_explained():
    train(pd.DataFrame({"seq": ["AC", "A" * 257]}), status=1, says="row 2, column seq: it has 257")
    train(tagged(100)[["seq"]], steps=1)
    Path("rows.csv").write_text(f"seq\nACG\nAXG\n{'A' * 32}\n{'A' * 33}\n")
    scores = table("logp m rows.csv", says='row 2: seq is never "AXG" in the model, which lacks')
    assert np.isfinite(scores.logp).tolist() == [True, False, True, False]
    run("sample m --given seq=AXG", 1, "one of those letters")
    run("sample m -o drawn.npy", 2, "sequences need CSV")
    run("train rows.csv --init m -o tuned", 1, "one of those letters")


def test_resuming_is_exact_and_notices_other_letters():
    frame = tagged(100)
    train(frame, "--schedule constant", 50)
    whole = weights("m", "resume/masked/weights")
    train(frame, "--schedule constant", 25)
    again = f"train data.csv -o m --resume --steps 50 --schedule constant {QUICK}"
    frame.assign(seq=frame.seq.str[::-1]).to_csv("other.csv", index=False)
    run(again.replace("data.csv", "other.csv"), 1, "other rows")
    run(again)
    assert np.array_equal(whole, weights("m", "resume/masked/weights"))


@needs_cairo
def test_it_is_plotted_and_compared():
    train(tagged(100), "--plot m.png", 1)
    run("sample m -n 100 -o drawn.csv")
    report = run("eval drawn.csv data.csv --type seq=sequence --train data.csv --plot e.png").stdout
    assert "seq" in report and min(Path(f"{name}.png").stat().st_size for name in "me") > 10000
