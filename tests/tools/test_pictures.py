"""Folders of pictures, against what Pillow makes of the same files."""
import json
import os
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, SMALL, info, run, shell
from PIL import Image, ImageOps

pytestmark = pytest.mark.skipif(not os.environ.get("TAPEFLOW_PICTURES", "1"), reason="no libpng")


def scene(width=24, height=16):
    """Smooth, so that JPEG keeps it, and unlike each of its turns and mirror images."""
    y, x = np.mgrid[:height, :width] / np.array([height, width])[:, None, None]
    return Image.fromarray(np.uint8(255 * np.stack([x, y, (1 - x) * y**2], -1)))


def save(image, path, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)


def pixels_of(folder, options=""):
    """What the tools read. A flow that runs for no time returns its rows as they are."""
    run(f"train {folder} -o m --force --steps 1 --val-fraction 0 {SMALL} {options}")
    run(f"sample m --from {folder} --start 1 --until 1 -o read.npy")
    return np.load("read.npy").astype(int)


def as_seen(path):
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def write_png(path, width, height, depth, colour, rows, interlace=0):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlace)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", data) + chunk(b"IEND", b"")
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)


def test_every_kind_of_file_reads_as_it_looks():
    colour = scene()
    clear = colour.copy()
    clear.putalpha(colour.getchannel("G"))
    kinds = {"rgb": colour, "grey": colour.convert("L"), "palette": colour.quantize(16)}
    kinds |= {"bits": colour.convert("1"), "alpha": clear, "grey-alpha": clear.convert("LA")}
    for name, image in kinds.items():
        save(image, f"in/{name}.png")
    save(colour.quantize(16), "in/keyed.png", transparency=3)
    save(colour, "in/plain.JPG", format="JPEG")
    save(colour, "in/progressive.jpeg", progressive=True)
    save(colour, "in/misnamed.png", format="JPEG")
    save(colour.convert("L"), "in/grey.jpg")
    save(colour.convert("CMYK"), "in/inks.jpg")
    Path("in/padded.jpg").write_bytes(
        Path("in/grey.jpg").read_bytes()[:-2] + bytes(40) + b"\xff\xd9"
    )
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x112] = orientation
        for ending in ["jpg", "png"]:
            save(
                scene(16, 24) if orientation > 4 else colour,
                f"in/{orientation}.{ending}",
                exif=exif,
            )
    deep = (np.array(colour, int) * 257).astype(">u2")
    write_png("in/deep.png", 24, 16, 16, 2, deep)
    passes = [
        (0, 0, 8, 8),
        (0, 4, 8, 8),
        (4, 0, 8, 4),
        (0, 2, 4, 4),
        (2, 0, 4, 2),
        (0, 1, 2, 2),
        (1, 0, 2, 1),
    ]
    rows = [row for y, x, down, right in passes for row in np.array(colour)[y::down, x::right]]
    write_png("in/interlaced.png", 24, 16, 8, 2, rows, interlace=1)

    paths = sorted(Path("in").iterdir())
    read = pixels_of("in")
    assert read.shape == (len(paths), 16, 24, 3)
    for path, pixels in zip(paths, read):
        assert np.abs(pixels - np.array(as_seen(path))).max() <= 1, path


def test_grey_pictures_have_one_channel_and_16_bits_are_scaled():
    Path("in").mkdir()
    levels = np.arange(64).reshape(8, 8) * 4
    write_png("in/a.png", 8, 8, 16, 0, (levels * 257).astype(">u2"))
    save(Image.fromarray(np.uint8(levels.T)).convert("RGB"), "in/b.png")
    np.testing.assert_array_equal(pixels_of("in"), [levels, levels.T])


def test_size_crops_the_middle_and_resizes():
    noise = np.random.default_rng(0).integers(0, 256, (61, 97, 3), np.uint8)
    images = {"a.png": Image.fromarray(noise), "b.png": scene(5, 9), "c.jpg": scene(700, 1000)}
    for name, image in images.items():
        save(image, f"in/{name}")
    run("train in -o m", 1, "in/b.png: it has 5 x 9 pixels, but in/a.png has 97 x 61; --size")
    for name, pixels in zip(images, pixels_of("in", "--size 12")):
        expected = ImageOps.fit(as_seen(f"in/{name}"), (12, 12), Image.BILINEAR)
        assert np.abs(pixels - np.array(expected)).max() <= 2, name


def test_subfolders_are_classes_there_and_back():
    for number in range(12):
        save(Image.new("RGB", (8, 6), (250, number, 0)), f"in/red/more/{number}.png")
        save(Image.new("RGB", (8, 6), (0, number, 250)), f"in/blue/{number}.png")
    save(scene(), "in/.thumbnails/0.png")
    for name in ["in/red/._0.png", "in/notes.txt"]:
        Path(name).write_text("no picture")
    os.symlink("..", "in/blue/loop")
    options = f"{SMALL} --skip on --steps 300 --lr 0.02 --condition-dropout 0.1"
    run(f"train in -o m {options}", says="Skipped 4 hidden or other files")
    assert info("m")["network"]["classes"] == 2
    run("sample m -n 12 --seed 1 -o out/")
    run("sample m -n 12 --seed 1 -o out.npy")
    paths = sorted(Path("out").glob("*/*.png"), key=lambda path: path.name)
    assert [path.name for path in paths] == [f"{number:02}.png" for number in range(1, 13)]
    written = np.array([np.array(Image.open(path)) for path in paths])
    np.testing.assert_array_equal(written, np.load("out.npy"))
    is_red = written[..., 0].mean((1, 2)) > written[..., 2].mean((1, 2))
    assert [path.parent.name for path in paths] == ["red" if red else "blue" for red in is_red]
    run("sample m -o in", 1, "in is not empty")
    assert "joint" in json.loads(run("eval out in --size 6 --json").stdout)
    assert len(run("logp m out --steps 2").stdout.split()) == 13


def test_a_label_cannot_lead_out_of_the_folder():
    images = np.random.default_rng(0).normal(size=(6, 3, 5, 5))
    np.save("x.npy", images)
    Path("y.csv").write_text("label\n" + "../up\n" * 6)
    run(f"train x.npy --labels y.csv -o m --steps 1 {SMALL}")
    run("sample m -n 1 --seed 1 -o out/")
    run("sample m -n 1 --seed 1 -o out.npy")
    written = np.array(Image.open("out/_._up/1.png"))
    assert (
        np.corrcoef(written.ravel(), np.load("out.npy")[0].transpose(1, 2, 0).ravel())[0, 1] > 0.99
    )


def cut_short(path):
    save(Image.effect_noise((64, 64), 50), path)
    Path(path).write_bytes(Path(path).read_bytes()[:1200])


@pytest.mark.parametrize(
    "name, make, words",
    [
        ("bad.png", cut_short, "a broken PNG file"),
        ("bad.jpg", cut_short, "a broken JPEG file"),
        ("bad.jpg", lambda path: Path(path).write_bytes(b"\xff\xd8\xff\xd9"), "a broken JPEG file"),
        ("bad.png", lambda path: Path(path).touch(), "it is empty"),
        ("bad.png", lambda path: save(scene(), path, format="GIF"), "it is neither PNG nor JPEG"),
        ("bad.png", lambda path: os.symlink("gone", path), "No such file"),
        (
            "bad.png",
            lambda path: write_png(path, 10**5, 10**5, 8, 0, []),
            "its 100000 x 100000",
        ),
    ],
)
def test_a_broken_or_oversized_file_is_named(name, make, words):
    save(scene(), "in/a.png")
    make(f"in/{name}")
    run("train in -o m --size 8", 1, f"in/{name}: {words}")


def test_wrong_folders_and_calls_are_refused():
    Path("in").mkdir()
    run("train in -o m", 1, "in holds no .png")
    run("train absent/ -o m", 1, "absent/: No such file")
    save(scene(300, 300), "in/large.png")
    run("train in -o m", 1, "such as --size 32")
    save(scene(), "in/cats/a.png")
    run("train in -o m --size 8", 1, "in/large.png is in no subfolder")
    run("train moons -o m --size 8", 2, "--size needs a folder")
    run("train moons -o m --steps 1")
    run("sample m -o out/", 2, "takes only images")
    run("logp m in", 1, "the model is not of grey or colour pictures")


def test_the_library_links_no_picture_library():
    needed = shell(f"readelf -d {BUILD}/libtapeflow.so").stdout
    assert "jansson" in needed and not any(name in needed for name in ["png", "jpeg", "exif"])
