"""Asks a Fashion-MNIST model for each class, and counts how often a classifier sees that class.

usage: python benchmarks/peers/judge_fashion.py MODEL [options for tapeflow-sample]

The classifier is a small convolutional network, trained here on the real training images.
tapeflow-sample must be on PATH. A grid with a row for each class goes to fashion.png.
"""

import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

DATA = Path("/usr/share/datasets/fashion-mnist")
CLASSES, SAMPLES_PER_CLASS, GRID_COLUMNS = 10, 50, 20


def read_idx(name: str, header_bytes: int) -> Tensor:
    content = gzip.decompress((DATA / name).read_bytes())
    return torch.tensor(np.frombuffer(content, np.uint8, offset=header_bytes))


def real_images(part: str) -> tuple[Tensor, Tensor]:
    images = read_idx(f"{part}-images-idx3-ubyte.gz", 16).view(-1, 28, 28)
    return images, read_idx(f"{part}-labels-idx1-ubyte.gz", 8).long()


def scores(classifier: nn.Module, images: Tensor) -> Tensor:
    return classifier(images[:, None] / 127.5 - 1)


def train_classifier(images: Tensor, labels: Tensor) -> nn.Module:
    torch.manual_seed(0)
    classifier = nn.Sequential(
        *(nn.Conv2d(1, 16, 5, 2, 2), nn.ReLU(), nn.Conv2d(16, 32, 3, 2, 1), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(32 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, CLASSES)),
    )
    batches = [rows for _ in range(3) for rows in torch.randperm(len(images)).split(128)]
    optimizer = torch.optim.Adam(classifier.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=len(batches))
    for rows in batches:
        optimizer.zero_grad()
        nn.functional.cross_entropy(scores(classifier, images[rows]), labels[rows]).backward()
        optimizer.step()
        schedule.step()
    return classifier.requires_grad_(False)


def draw(label: int, arguments: list[str]) -> Tensor:
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        options = f"--given label={label} -n {SAMPLES_PER_CLASS} --seed {label} --quiet".split()
        subprocess.run(["tapeflow-sample", *arguments, *options, "-o", file.name], check=True)
        return torch.tensor(np.load(file.name))


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    samples = torch.stack([draw(label, sys.argv[1:]) for label in range(CLASSES)])
    grid = samples[:, :GRID_COLUMNS].transpose(1, 2).reshape(CLASSES * 28, -1)
    Image.fromarray(grid.numpy()).save("fashion.png", optimize=True)

    classifier = train_classifier(*real_images("train"))
    images, labels = real_images("t10k")
    accuracy = (scores(classifier, images).argmax(1) == labels).float().mean()
    print(f"The classifier is right on {accuracy:.1%} of the real test images.")
    seen = scores(classifier, samples.flatten(0, 1)).argmax(1).view(CLASSES, -1)
    shares = (seen == torch.arange(CLASSES)[:, None]).float().mean(1)
    print(f"It sees the class that was asked for in {shares.mean():.1%} of {seen.numel()} samples.")
    print("By class:", " ".join(f"{share:.0%}" for share in shares))


if __name__ == "__main__":
    main()
