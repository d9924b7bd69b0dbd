"""Ranks on this machine give the result of one process."""
import os
import shlex
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from harness import (
    COMPILE,
    ENVIRONMENT,
    ROOT,
    build_plugin,
    finish,
    info,
    needs_mpi,
    run,
    shell,
    weights,
)

pytestmark = needs_mpi

# Open MPI leaks at exit, and refuses root unless told. The ranks talk through shared memory only.
MPI_ENVIRONMENT = {
    **ENVIRONMENT,
    "ASAN_OPTIONS": ENVIRONMENT["ASAN_OPTIONS"] + ":detect_leaks=0",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",  # Open MPI 4
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",  # Open MPI 5
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
}
SGD = "moons --arch mlp --width 32 --batch 101 --optimizer sgd --schedule constant --ema 0 --clip 0"


def on_ranks(ranks, options):
    return shlex.split(f"mpirun -n {ranks} tapeflow-train {options}")


def change_of_weights(model):
    return weights(model, "resume/weights") - weights("start")


@pytest.mark.parametrize("ranks, coupling", [(2, "independent"), (3, "ot")])
@pytest.mark.parametrize("steps, rate, tolerance", [(1, 1, 1e-5), (200, 0.02, 1e-3)])
def test_ranks_give_the_result_of_one_process(ranks, coupling, steps, rate, tolerance):
    options = f"{SGD} --coupling {coupling} --lr {rate}"
    run(f"train {options} --steps 0 -o start")
    run(f"train {options} --steps {steps} -o alone")
    said = finish(on_ranks(ranks, f"{options} --steps {steps} -o shared"), env=MPI_ENVIRONMENT)
    assert said.stderr.count("Saved") == 1 and f"{ranks} ranks" in said.stderr
    alone, shared = change_of_weights("alone"), change_of_weights("shared")
    assert np.linalg.norm(shared - alone) < tolerance * np.linalg.norm(alone)


def test_a_killed_rank_ends_the_job_and_other_ranks_resume_it():
    words = on_ranks(2, f"{SGD} --steps 3000 --checkpoint-every 1 -o m")
    job = subprocess.Popen(words, env=MPI_ENVIRONMENT, stderr=subprocess.DEVNULL)
    while job.poll() is None and not Path("m").exists():
        time.sleep(0.001)
    ranks = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
    os.kill(int(ranks[-1]), signal.SIGKILL)
    assert job.wait(timeout=300) != 0
    assert 0 < info("m")["training"]["steps"] < 3000
    finish(on_ranks(3, "moons --resume -o m"), says="Resuming", env=MPI_ENVIRONMENT)
    run(f"train {SGD} --steps 3000 -o alone")
    np.testing.assert_allclose(weights("m"), weights("alone"), atol=1e-3)


FAILS_ON_ONE_RANK = """
#include <stdlib.h>
#include <tapeflow/nn.h>
#include <unistd.h>

static ad_tensor velocity(nn_scope *net, const nn_field_input *in)
{
    if (getenv("FAIL") && access("m", F_OK) == 0)
        return ad_tape_fail(nn_tape(net), "this rank is broken");
    return nn_linear(net, "out", in->x, 2);
}

NN_PLUGIN(velocity);
"""


def test_a_failure_of_another_rank_is_no_divergence():
    Path("field.c").write_text(FAILS_ON_ONE_RANK)
    build_plugin("field.c", "field.so")
    train = "tapeflow-train moons --arch ./field.so --steps 200 --checkpoint-every 60 -o m"
    # The shells keep mpirun from ending one rank as soon as the other has failed.
    ranks = f"-n 1 sh -c '{train}; true' : -n 1 sh -c 'FAIL=1 {train}; sleep 1'"
    said = shell(f"mpirun {ranks} || true", says="this rank is broken", env=MPI_ENVIRONMENT).stderr
    assert "another process failed" in said and "diverged" not in said
    shell(f"{train} --resume", says="Resuming after step 60")


def test_the_c_api_offers_the_same():
    flags = "$(pkg-config --cflags --libs tapeflow mpi-c)"
    shell(f"{COMPILE} {ROOT}/examples/mpi/train_on_ranks.c -o train {flags}")
    shell("mpirun -n 2 ./train 30 shared && mpirun -n 1 ./train 30 alone", env=MPI_ENVIRONMENT)
    np.testing.assert_allclose(weights("shared"), weights("alone"), atol=1e-3)
