"""The data sets that the examples share. docs/experiments.md says where each comes from.

A loader's `folder` holds the files themselves, or a subfolder of the usual name that does.
"""

import gzip
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.io import loadmat

import gibbsfit as gf

CLUSTER_SHARES = np.array([0.45, 0.25, 0.15, 0.10, 0.05])


class Split(NamedTuple):
    train: Any
    validation: Any
    test: Any


def find(folder: Path, subfolder: str, name: str) -> Path:
    for path in (folder / name, folder / subfolder / name):
        if path.is_file():
            return path
    raise SystemExit(f"found no {name} in {folder} or {folder / subfolder}")


def mnist(folder: Path, *, grey: bool = False, n_rows: int | None = None) -> Split:
    """The 60,000 and 10,000 digits, each pixel drawn once as Bernoulli(grey / 255).

    With `grey` the training digits stay probabilities. `n_rows` keeps the first of each set.
    """

    def read(name: str) -> NDArray[np.float32]:
        with gzip.open(find(folder, "mnist", f"{name}-images-idx3-ubyte.gz")) as file:
            file.seek(16)  # Past the IDX header.
            pixels = np.frombuffer(file.read(784 * n_rows if n_rows else -1), dtype=np.uint8)
        return np.asarray(pixels.reshape(-1, 784) / np.float32(255))

    def draw(probabilities: NDArray[np.float32], seed: int) -> NDArray[np.uint8]:
        uniform = np.random.default_rng(seed).random(probabilities.shape, dtype=np.float32)
        return (uniform < probabilities).astype(np.uint8)

    train = read("train")
    return Split(train if grey else draw(train, 0), None, draw(read("t10k"), 1))


def density(folder: Path, name: str) -> Split:
    """A binary benchmark: nltcs, plants, dna or mushrooms."""
    parts = ("train", "valid", "test")
    paths = [find(folder, "density", f"{name}.{part}.data.gz") for part in parts]
    return Split(*(np.loadtxt(path, delimiter=",", dtype=np.uint8) for path in paths))


def silhouettes(folder: Path) -> Split:
    """The Caltech-101 silhouettes as flat, row-major 28 x 28 images; 1 is the object."""
    arrays = loadmat(find(folder, "images", "caltech101_silhouettes_28_split1.mat"))
    parts = [arrays[f"{part}_data"].reshape(-1, 28, 28) for part in ("train", "val", "test")]
    return Split(*((x == 0).transpose(0, 2, 1).reshape(-1, 784).astype(np.uint8) for x in parts))


def horses(folder: Path) -> Split:
    """Pairs of 32 x 32 colour images, from 0 to 1, and their masks; 1 is the horse."""
    with np.load(find(folder, "images", "weizmann_horses_32.npz")) as file:
        train, test = ((file[f"{x}_images"] / 255, file[f"{x}_masks"]) for x in ("train", "test"))
    return Split(train, None, test)


def scene(folder: Path) -> Split:
    """Pairs of 294 features and 6 labels, in the standard split."""

    def read(part: str) -> tuple[Any, Any]:
        path = find(folder, "multilabel", f"scene-{part}.arff.gz")
        table = np.loadtxt(path, delimiter=",", comments=("@", "%"))
        return table[:, :-6], table[:, -6:].astype(int)

    return Split(read("train"), None, read("test"))


def mushroom_table(folder: Path) -> pd.DataFrame:
    """The 8,124 mushrooms in 23 categorical columns, one of which has gaps."""
    return gf.io.read_table(find(folder, "survey", "mushroom.csv"), verbose=False)


def clusters(n_rows: int = 5000) -> tuple[Split, NDArray[np.bool_]]:
    """Five unequal clusters in 80 bits, each bit flipped with chance 0.08; and their prototypes."""
    random = np.random.default_rng(0)
    prototypes = random.random((len(CLUSTER_SHARES), 80)) < 0.5

    def draw() -> NDArray[np.uint8]:
        chosen = prototypes[random.choice(len(prototypes), n_rows, p=CLUSTER_SHARES)]
        return (chosen ^ (random.random(chosen.shape) < 0.08)).astype(np.uint8)

    return Split(draw(), None, draw()), prototypes
