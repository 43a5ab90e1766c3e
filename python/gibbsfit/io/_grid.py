"""A file's cells before any has a meaning: a rectangle of indices into a list of words."""

import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from gibbsfit.io._cells import unguard_formula

MAX_CELLS = 200_000_000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 100_000
_INVISIBLE = str.maketrans({"\ufeff": "", "\u200b": "", "\xa0": " ", "\u202f": " "})


@dataclass(frozen=True)
class Grid:
    """A table of levels has few distinct cells, so each is cleaned and judged only once."""

    cells: NDArray[np.int32]  # indices into `words`; word 0 is the empty cell
    words: list[str]
    widths: NDArray[np.int32]  # the number of cells that each row had in the file

    def row(self, index: int) -> list[str]:
        return [self.words[cell] for cell in self.cells[index]]


class Source(Protocol):
    """A file that holds a grid."""

    grid: Grid
    names: list[str] | None  # of the columns, where the format declares them
    description: str
    notes: list[str]
    has_empty_cells: bool  # blank-separated text has no way to write one

    def place(self, row: int) -> str:
        """Where a row of the grid is, in words."""

    def replaced(self, cells: Mapping[int, Mapping[int, int | str]]) -> bytes:
        """The file with new cells, by row and column. An integer names the row whose cell in the
        same column is to be copied, so that a level keeps the file's own spelling."""


def check_shape(n_rows: int, n_columns: int) -> None:
    if n_rows > MAX_ROWS or n_columns > MAX_COLUMNS or n_rows * n_columns > MAX_CELLS:
        raise ValueError(
            f"{n_rows:,} rows by {n_columns:,} columns is over the limits of a text or Excel table "
            f"({MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns, {MAX_CELLS:,} cells); use a .npy file"
        )


def build_grid(rows: Iterable[Sequence[str]], unquote: Callable[[str], str] = str) -> Grid:
    raw_ids: defaultdict[str, int] = defaultdict(count().__next__)
    flat, widths, width = array("i"), array("i"), 0
    for row in rows:
        widths.append(len(row))
        width = max(width, len(row))
        check_shape(len(widths), width)
        flat.extend(map(raw_ids.__getitem__, row))
    ids = {"": 0}
    cleaned = [ids.setdefault(_tidy(unquote(raw)), len(ids)) for raw in raw_ids]
    lengths = np.asarray(widths, dtype=np.int32)
    cells = np.zeros((len(widths), width), dtype=np.int32)
    cells[np.arange(width) < lengths[:, None]] = np.array(cleaned, np.int32)[np.asarray(flat)]
    return Grid(cells, list(ids), lengths)


def _tidy(word: str) -> str:
    """One spelling for cells that look the same."""
    if not word.isascii():
        full_width = all("！" <= letter <= "～" for letter in word)
        word = unicodedata.normalize("NFKC" if full_width else "NFC", word.translate(_INVISIBLE))
    word = word.strip().strip("\0").replace("\r\n", "\n").replace("\r", "\n")
    # Single quotes survive a trip through a spreadsheet, which knows only double ones.
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] == "'" else unguard_formula(word)
