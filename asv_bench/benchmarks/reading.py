"""Time and memory of the readers, at a usual size and at ten times it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gibbsfit as gf

from .workloads import effort, lattice_ising, random_potts


def _survey(n_rows: int, n_columns: int, path: str) -> None:
    cells = np.random.default_rng(0).choice(["yes", "no", "never", "NA"], (n_rows, n_columns))
    gf.io.write_table(pd.DataFrame(cells).add_prefix("question "), path)


def _pixels(n_rows: int, path: str) -> None:
    np.save(path, np.random.default_rng(0).integers(2, size=(n_rows, 784), dtype=np.uint8))


def _sequences(count: int, path: str) -> None:
    letters = np.frombuffer(b"-ACDEFGHIKLMNPQRSTVWY", np.uint8)
    rows = np.random.default_rng(0).choice(letters, (count, 200))
    gf.io.write_fasta([row.tobytes().decode() for row in rows], path)


def _couplings(n_pairs: int, path: str) -> None:
    gf.io.write_adabmdca(random_potts(_side(2 * n_pairs)), path, alphabet="protein")


def _side(area: int) -> int:
    return int(max(2, round(area**0.5)))


_table = partial(gf.io.read_table, verbose=False)
# By file name: the usual size, what writes a file of some size, and what reads it.
_FILES: dict[str, tuple[int, Callable[[int, str], None], Callable[[str], Any]]] = {
    "long.csv": (20_000, lambda n, path: _survey(n, 30, path), _table),
    "wide.csv": (500, lambda n, path: _survey(100, n, path), _table),
    "pixels.npy": (20_000, _pixels, _table),
    "family.fasta": (10_000, _sequences, partial(gf.io.read_alignment, verbose=False)),
    "adabmdca.dat": (300, _couplings, gf.io.read_adabmdca),
    "grid.uai": (
        4000,
        lambda n, path: gf.io.write_uai(lattice_ising(_side(n)), path),
        gf.io.read_uai,
    ),
    "potts.gfit": (2000, lambda n, path: random_potts(_side(2 * n)).save(path), gf.load),
}


class Read:
    """The smallest size shows what the interpreter takes by itself."""

    param_names = ("file", "size")
    params = (list(_FILES), [0.01, 1, 10][: effort(3, 1)])

    def setup_cache(self) -> None:
        # In a process of its own, so that writing does not count towards the peak.
        for size in self.params[1]:
            Path(str(size)).mkdir()
            for file, (usual, write, _) in _FILES.items():
                write(round(usual * size), f"{size}/{file}")

    def time_read(self, file: str, size: float) -> None:
        _FILES[file][2](f"{size}/{file}")

    def peakmem_read(self, file: str, size: float) -> None:
        self.time_read(file, size)
