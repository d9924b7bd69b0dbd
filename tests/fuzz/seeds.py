"""Writes a first corpus for each fuzzer: seeds.py FOLDER."""

import json
import random
import struct
import sys
from pathlib import Path


def tables():
    draw = random.Random(0)
    rows = "".join(
        f"{draw.choice('abc')},{draw.lognormvariate(0, 1):.2f},{i * 7 % 90},2024-01-{i % 28 + 1}\n"
        for i in range(80)
    )
    texts = [
        "kind,size,count,day\n" + rows,
        "x\n" + "".join(f"{draw.random():.2f}\n" for _ in range(220)),
        'Title\n\n# note\n"a";"b";c\r\n1,5;1.234,5;"x ""y"""\r\n2,5;NA;z\r\n-1e3;;z\r\n',
        "a\tb\tc\na\t31/01/2024 10:00:01.5+01:00\t$1,234.50\na\t2 Feb 24\t(12%)\nTotal\t-\t?\n",
        "t;d;n\n2:30 PM;-1 days +23:55:00;20240131\n;;\n9:05:01,5;1:23.456;20240229\n",
        "# x y\n1.25e-3 2\n3.5E+7  4\n",
        ",0,1\n0,0.5,\u00e9\n1,1.5,'=e\u0301\n2,7,\u00e9\n",
    ]
    for choice in range(10):
        for text in texts:
            yield bytes([choice]) + text.encode("utf-16" if choice == 3 else "utf-8")


def npy_files():
    for code, letter in {"f8": "d", "f4": "f", "f2": "e", "u1": "B", "i2": "h", "i8": "q"}.items():
        for order, shape in zip("<><>", ["(24,)", "(12, 2)", "(2, 3, 4)", "(2, 3, 2, 2)"]):
            header = f"{{'descr': '{order}{code}', 'fortran_order': {order == '>'}, "
            header += f"'shape': {shape}}}"
            values = struct.pack(f"{order}24{letter}", *(i * i % 17 for i in range(24)))
            yield struct.pack("<BBH", 1, 0, len(header)) + header.encode() + values


def idx_files():
    for code, letter in {8: "B", 9: "b", 11: "h", 12: "i", 13: "f", 14: "d"}.items():
        for shape in [(24,), (12, 2), (2, 3, 4), (2, 3, 2, 2)]:
            yield struct.pack(f">BB{len(shape)}I24{letter}", code, len(shape), *shape, *range(24))


def models():
    """The fixture without its training state, as a header, a newline and data."""
    content = (Path(__file__).parent.parent / "tools/format1/mixed/model.safetensors").read_bytes()
    end = 8 + struct.unpack("<Q", content[:8])[0]
    header = {key: value for key, value in json.loads(content[8:end]).items() if "/" not in key}
    size = max(value.get("data_offsets", [0])[-1] for value in header.values())
    yield json.dumps(header, separators=(",", ":")).encode() + b"\n" + content[end : end + size]


kinds = {"table": tables(), "npy": npy_files(), "idx": idx_files(), "model": models()}
for name, seeds in kinds.items():
    folder = Path(sys.argv[1], name)
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed{number}").write_bytes(seed)
