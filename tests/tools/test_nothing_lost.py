"""Stops, kills, full disks and divergence leave a good model, and resuming changes no bit."""
import os
import random
import shlex
import signal
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import CC, ENVIRONMENT, SMALL, info, run, shell, table

TRAIN = f"train rows.npy -o m {SMALL} --steps 2000"


@pytest.fixture(autouse=True)
def rows():
    np.save("rows.npy", np.random.default_rng(0).gamma(2, size=(300, 2)))


def start(command):
    """Returns once the run has written a new checkpoint."""
    before = os.stat("m").st_mtime_ns if Path("m").exists() else None
    words = shlex.split("tapeflow-" + command)
    process = subprocess.Popen(words, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True)
    while process.poll() is None and (not Path("m").exists() or os.stat("m").st_mtime_ns == before):
        time.sleep(0.001)
    return process


def unbroken(options=""):
    run(f"{TRAIN} {options}")
    content = Path("m").read_bytes()
    Path("m").unlink()
    return content


@pytest.mark.parametrize(
    "stop, options",
    [
        (signal.SIGINT, "--threads 2"),
        (signal.SIGTERM, "--coupling ot --ot-batch 48 --dropout 0.1"),
        (
            signal.SIGINT,
            "--masked-width 64 --masked-depth 1 --threads 1",
        ),  # wide enough to be rounded
    ],
)
def test_a_signal_saves_and_the_resumed_run_is_identical(stop, options):
    expected = unbroken(options)
    process = start(f"{TRAIN} {options} --checkpoint-every 1")
    process.send_signal(stop)
    assert "--resume" in process.communicate()[1] and process.returncode == 1
    assert info("m")["training"]["status"] == "unfinished"
    run(f"{TRAIN} {options} --resume", says="Resuming")
    assert Path("m").read_bytes() == expected


def test_kills_at_random_moments_lose_nothing():
    expected, moments, steps = unbroken(), random.Random(0), [0]
    for _ in range(12):
        process = start(f"{TRAIN} --resume --checkpoint-every 1")
        time.sleep(moments.uniform(0, 0.02))
        process.kill()
        process.communicate()
        steps.append(info("m")["training"]["steps"])
    assert steps == sorted(steps) and 0 < steps[1] < 2000
    run("train rows.npy -o m --resume")
    assert Path("m").read_bytes() == expected


def test_long_runs_checkpoint_by_default():
    process = start(f"train rows.npy -o m {SMALL} --steps 1e9")
    process.kill()
    process.communicate()
    training = info("m")["training"]
    assert training["steps"] > 0 and training["curve"][-1][0] > training["steps"] / 2 - 25


def test_resume_takes_more_steps_and_nothing_else():
    run(f"train rows.npy -o m {SMALL} --steps 50 --seed 3")
    before = Path("m").read_bytes()
    np.save("shuffled.npy", np.load("rows.npy")[::-1])
    for command, says in [
        ("rows.npy", "--resume goes on with it"),
        ("rows.npy --resume --width 32", "width is 16, not 32"),
        ("rows.npy --resume --path trig", "path is linear, not trig"),
        ("rows.npy --resume --seed 0", "seed is 3"),
        ("rows.npy --resume --steps 49", "steps is 50"),
        ("rows.npy --resume --condition 1", "other columns"),
        ("shuffled.npy --resume", "other"),
        ("nothing.csv --force", "nothing.csv"),
    ]:
        run(f"train {command} -o m", 1, says)
        assert Path("m").read_bytes() == before
    run("train rows.npy -o m --resume --steps 80")
    assert info("m")["training"]["steps"] == 80


# LLVM's OpenMP runtime writes a file as it starts, so the limit is set just after that.
LIMIT_FILE_SIZE = """
#include <stdlib.h>
#include <sys/resource.h>

int omp_get_max_threads(void);

__attribute__((constructor)) static void limit(void)
{
    omp_get_max_threads();
    rlim_t room = atol(getenv("ROOM"));
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, room});
}
"""


def test_a_failed_write_leaves_the_last_good_file():
    shell(f"{CC} -shared -fPIC -x c - -o limit.so", input=LIMIT_FILE_SIZE)
    run(f"train rows.npy -o m {SMALL} --steps 5")
    run("sample m -o s.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for room in [0, 100, 4096, len(before[Path("m")]) - 100]:
        limited = {**ENVIRONMENT, "LD_PRELOAD": "./limit.so", "ROOM": str(room)}
        limited["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
        run("train rows.npy -o m --resume --steps 10", 1, "cannot write m", env=limited)
        run("sample m -n 5000 --steps 1 -o s.csv", 1, "cannot write s.csv", env=limited)
        assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_outputs_are_checked_before_training_and_never_replace_an_input():
    for outputs in ["-o missing/m", "-o m --log missing/log.csv", "-o ."]:
        assert "Training" not in run(f"train rows.npy {outputs}", 1, "cannot write").stderr
    before = Path("rows.npy").read_bytes()
    os.symlink("rows.npy", "link.npy")
    run("train rows.npy -o link.npy --force", 1, "also an input")
    run(f"train rows.npy -o m {SMALL} --steps 5")
    run("train rows.npy --reflow m -o m --force", 1, "also an input")
    run("sample m -o m", 1, "also an input")
    run("sample m --from rows.npy -o ./rows.npy", 1, "also an input")
    run("logp m rows.npy -o rows.npy", 1, "also an input")
    assert Path("rows.npy").read_bytes() == before


def test_standard_output_by_name_is_appended_to():
    run(f"train rows.npy -o m {SMALL} --steps 5")
    Path("all.csv").write_text("earlier\n")
    shell("tapeflow-sample m -n 3 --seed 1 -o /dev/stdout >> all.csv")
    assert Path("all.csv").read_text() == "earlier\n" + run("sample m -n 3 --seed 1").stdout


def test_a_replaced_file_keeps_its_access_list():
    # Linux's form of user::rw-, user:1234:r--, group::---, mask::r--, other::---
    entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    Path("m").touch()
    try:
        os.setxattr("m", "system.posix_acl_access", acl)
    except OSError:
        pytest.skip("this file system has no access lists")
    run(f"train rows.npy -o m --force {SMALL} --steps 5")
    assert os.getxattr("m", "system.posix_acl_access") == acl


def test_two_outputs_cannot_meet_behind_a_dangling_link():
    os.symlink("log.csv", "m")
    run(f"{TRAIN} --log log.csv", 2, "two outputs")


def test_a_pipe_gets_the_log_and_the_model_once():
    train = f"timeout 60 tapeflow-train rows.npy {SMALL} --steps 100"
    shell(f"{train} -o m --log log.csv")
    assert list(pd.read_csv("log.csv").step) == [0, 25, 50, 75, 100]
    log = Path("log.csv").read_text()
    assert shell(f"{train} -o second --log /dev/stdout").stdout == log
    assert shell(f"mkfifo fifo; cat fifo & {train} -o third --log fifo; wait").stdout == log
    shell(f"{train} -o /dev/stdout | cmp - m")
    shell(f"{train} -o /dev/stdout --checkpoint-every 10", 2, "only one model")


def test_work_goes_on_when_nobody_reads_the_notes():
    reader, writer = os.pipe()
    os.close(reader)
    for command in [f"train rows.npy -o m {SMALL} --steps 5", "sample m -n 7 -o s.csv"]:
        words = shlex.split("tapeflow-" + command)
        assert subprocess.run(words, env=ENVIRONMENT, stderr=writer).returncode == 0
    os.close(writer)
    assert len(pd.read_csv("s.csv")) == 7


def test_a_second_run_on_one_model_is_refused_until_the_first_is_gone():
    os.mkfifo("slow")
    first = subprocess.Popen(["tapeflow-train", "slow", "-o", "m"], env=ENVIRONMENT)
    with open("slow", "w"):  # the first run now waits for its data
        try:
            for option in ["", "--force", "--resume"]:
                run(f"{TRAIN} {option}", 1, "another run is writing m")
            run(f"train rows.npy -o other {SMALL} --steps 5")
        finally:
            first.kill()
            first.wait()
    run(TRAIN)
    assert sorted(os.listdir()) == ["m", "other", "rows.npy", "slow"]


def test_a_model_that_arrives_during_training_stays_and_so_does_the_run():
    """As from another machine, which no lock keeps out."""
    run(f"train rows.npy -o theirs {SMALL} --steps 5")
    theirs = Path("theirs").read_bytes()
    words = shlex.split(f"tapeflow-train rows.npy -o m {SMALL} --steps 1e9 --log log.csv")
    words += ["--checkpoint-every", "1e9"]
    process = subprocess.Popen(words, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True)
    while process.poll() is None and not Path("log.csv").exists():
        time.sleep(0.001)
    os.rename("theirs", "m")
    process.terminate()
    assert "saved as m.1" in process.communicate()[1] and process.returncode == 1
    assert Path("m").read_bytes() == theirs
    assert info("m.1")["recipe"]["steps"] == 1e9


def test_divergence_stops_and_keeps_the_last_good_weights():
    reckless = f"{SMALL} --optimizer sgd --clip 0 --schedule constant --steps 1000"
    run(f"train rows.npy -o m {reckless} --lr 5 --warmup 1000", 1, "m keeps the weights of step")
    training = info("m")["training"]
    assert training["status"] == "diverged" and 0 < training["kept-step"] < training["steps"]
    assert table("sample m").values.mean() == pytest.approx(2, abs=0.5)
    run("train rows.npy -o m --resume", 1, "diverged")

    before = Path("m").read_bytes()
    run(f"train rows.npy -o m --force {reckless} --lr 1000", 1, "diverged")
    assert Path("m").read_bytes() == before
