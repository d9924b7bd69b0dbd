"""The listings of docs/model-format.md against PyTorch. Skipped where that is not installed."""
import re
from pathlib import Path

import numpy as np
import pytest
from harness import COMPILE, ROOT, run, shell

torch = pytest.importorskip("torch")
safetensors = pytest.importorskip("safetensors.torch")


def listing(name):
    page = (ROOT / "docs/model-format.md").read_text()
    return re.search(rf"```\w+ {name}\n(.*?)```", page, re.DOTALL)[1]


def assert_same_velocity(model, velocity):
    """One Euler step reveals the tool's velocity at its start."""
    x = np.random.default_rng(0).normal(size=(200, 2))
    np.save("x.npy", x)
    run(f"sample {model} --from x.npy --start 0.25 --until 0.75 --solver euler --steps 1 -o y.npy")
    expected = velocity(torch.full((200, 1), 0.25), torch.tensor(x).float()).detach().numpy()
    error = np.abs(2 * (np.load("y.npy") - x) - expected).max()
    print(f"the velocities differ by {error:.1e}")
    assert np.abs(expected).max() > 0.1 and error < 1e-5


@pytest.mark.parametrize("skip", ["off", "on"])
def test_pytorch_rebuilds_a_models_velocity(skip):
    run(f"train moons -o m --scale none --steps 200 --skip {skip}")
    script = {}
    exec(listing("velocity.py"), script)
    assert_same_velocity("m", script["load_velocity"]("m"))


def test_weights_from_pytorch_load_by_name():
    torch.manual_seed(0)
    sizes = {"layer0": (3, 64), "layer1": (64, 64), "out": (64, 2)}
    net = torch.nn.ModuleDict({name: torch.nn.Linear(*size) for name, size in sizes.items()})
    safetensors.save_file(net.state_dict(), "weights.safetensors")
    Path("import.c").write_text(listing("import.c"))
    shell(f"{COMPILE} import.c -o import $(pkg-config --cflags --libs tapeflow) && ./import")
    silu = torch.nn.functional.silu
    assert_same_velocity(
        "imported.safetensors",
        lambda t, x: net.out(silu(net.layer1(silu(net.layer0(torch.cat([x, t], 1)))))),
    )
