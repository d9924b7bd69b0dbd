"""Running the tools as a user would, and reading what they write."""
import io
import json
import os
import shlex
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BUILD = Path(os.environ.get("TAPEFLOW_BUILD", ROOT / "build"))
CC = os.environ.get("TAPEFLOW_CC", "cc")
SANITIZERS = os.environ.get("TAPEFLOW_CFLAGS", "")
COMPILE = f"{CC} {SANITIZERS} -Wall -Werror"

needs_cairo = pytest.mark.skipif(not os.environ.get("TAPEFLOW_CAIRO", "1"), reason="no cairo")
needs_mpi = pytest.mark.skipif(not os.environ.get("TAPEFLOW_MPI", "1"), reason="no MPI")

ENVIRONMENT = {
    **os.environ,
    "PATH": f"{BUILD / 'tools'}:{os.environ['PATH']}",
    "PKG_CONFIG_PATH": f"{BUILD / 'meson-uninstalled'}:{os.environ.get('PKG_CONFIG_PATH', '')}",
    "LD_LIBRARY_PATH": f"{BUILD}:{os.environ.get('LD_LIBRARY_PATH', '')}",
    "LSAN_OPTIONS": f"suppressions={HERE / 'leaks.txt'}:print_suppressions=0",
    "ASAN_OPTIONS": "exitcode=99:allocator_may_return_null=1",
    "UBSAN_OPTIONS": "exitcode=99:halt_on_error=1:print_stacktrace=1",
    "OMP_NUM_THREADS": "1",
    "OMP_WAIT_POLICY": "passive",
}

SMALL = "--arch mlp --width 16 --depth 2 --batch 32"


def finish(words, status=0, says="", **options):
    options.setdefault("env", ENVIRONMENT)
    result = subprocess.run(words, capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == status, f"{words}\n{result.stdout[-2000:]}\n{result.stderr}"
    assert says in result.stderr, result.stderr
    return result


def run(command, status=0, says="", **options):
    """Runs tapeflow-COMMAND, which must end with this status and say this on standard error."""
    return finish(shlex.split("tapeflow-" + command), status, says, **options)


def shell(script, status=0, says="", **options):
    return finish(["bash", "-e", "-o", "pipefail", "-c", script], status, says, **options)


def table(command, **options):
    return pd.read_csv(io.StringIO(run(command, **options).stdout))


def info(model):
    return json.loads(run(f"info {model} --json").stdout)


def build_plugin(source, name):
    shell(f"{COMPILE} -shared -fPIC {source} -o {name} $(pkg-config --cflags --libs tapeflow)")


def read_safetensors(path):
    """The header and the data, by the format's own rules."""
    content = Path(path).read_bytes()
    (length,) = struct.unpack("<Q", content[:8])
    return json.loads(content[8 : 8 + length]), content[8 + length :]


def write_safetensors(path, header, data):
    """Writes a file with the checksum that docs/model-format.md describes."""
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    checksum = b"%08x" % zlib.crc32(text[34:] + data)
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text[:26] + checksum + text[34:] + data)


def tensors(path):
    header, data = read_safetensors(path)
    del header["__metadata__"]
    return {
        name: np.frombuffer(
            data[slice(*entry["data_offsets"])], {"F32": "<f4", "F64": "<f8"}[entry["dtype"]]
        ).reshape(entry["shape"])
        for name, entry in header.items()
    }


def weights(path, prefix=""):
    """One of a model's stores as a vector."""
    found = sorted(tensors(path).items())
    return np.concatenate(
        [value.ravel() for name, value in found if name.rpartition("/")[0] == prefix]
    )
