"""Which rows of a grid are title, header and data, judged by how each resembles the rows below."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbsfit.io._cells import is_missing, is_number
from gibbsfit.io._grid import Source

_MAX_PREAMBLE = 50
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 3000, 100
# Log-odds of heading against data: the most that one cell can say, and what settles a row.
_CELL_CAP, _LIKELY, _CERTAIN = 4.0, 1.5, 3.9
_SUMMARY = re.compile(r"(?i)(grand |sub)?(totals?|sum|summe|mean|average|count)\b.{0,20}")


@dataclass(frozen=True)
class Layout:
    rows: NDArray[np.intp]  # of the grid, those that hold data
    columns: NDArray[np.intp]
    names: list[str] | None
    notes: list[str]


class _Evidence(NamedTuple):
    odds: float  # above 0 speaks for a heading
    familiar: bool  # whether some cell could well be data

    @property
    def certain(self) -> bool:
        """Sure enough to keep the row out of the data."""
        return self.odds > (5 * _CELL_CAP if self.familiar else _CERTAIN)


def find_layout(source: Source, header: bool | None) -> Layout:
    return _Finder(source).find(header, source.names)


class _Finder:
    def __init__(self, source: Source) -> None:
        self.grid = grid = source.grid
        self.place, self.has_empty_cells = source.place, source.has_empty_cells
        self.notes: list[str] = []
        self.filled = np.count_nonzero(grid.cells, axis=1)
        self.rows = np.flatnonzero(self.filled)
        if not len(self.rows):
            raise ValueError("the table has no cells")
        sample = self.rows[:_SAMPLE_ROWS]
        used = np.count_nonzero(grid.cells[sample], axis=0)
        self.n_used = int(np.count_nonzero(used > 0.02 * len(sample)))
        self.width = int(np.percentile(grid.widths[sample], 75, method="higher"))
        self.is_gap = np.array([is_missing(word) for word in grid.words])
        self.is_number = cache(lambda word: is_number(grid.words[word]))

    def find(self, header: bool | None, names: list[str] | None) -> Layout:
        grid, heading = self.grid, list[int]()
        if names is None:
            self._drop_comments()
            first, heading = self._preamble(header)
            titles = [row for row in self.rows[:first] if row not in heading]
            self._note_skipped("title", titles)
            self.rows = self.rows[first:]
            self._drop_repeated_headers(heading)
            self._drop_footer()
        if not len(self.rows):
            raise ValueError("the table has no rows of data")
        if blank := np.count_nonzero(self.filled[self.rows[0] : self.rows[-1]] == 0):
            self.notes.append(f"skipped {blank:,} blank rows")
        if heading:
            names = self._names(heading)
            self.notes.insert(0, f"header: {' and '.join(map(self.place, heading))}")
        elif names is None:
            self.notes.insert(0, "no header: columns are numbered from 0")
        self._check_widths(max(self.width if names is None else 0, len(names or ())))
        present = (grid.cells != 0)[self.rows].any(axis=0)
        if names is None:
            ends = np.flatnonzero(present)
            return Layout(self.rows, np.arange(ends[0], ends[-1] + 1), None, self.notes)
        names = (names + [""] * len(present))[: len(present)]
        columns = np.flatnonzero(present | np.array([bool(name) for name in names]))
        return Layout(self.rows, columns, self._distinct([names[c] for c in columns]), self.notes)

    def _evidence(self, row: int, others: NDArray[np.intp]) -> _Evidence:
        """Weigh each cell by how surprising it would be as one more value of its column."""
        cells = self.grid.cells
        body = cells[others[:_SAMPLE_ROWS], : self.width]
        copies = (body == cells[row, : self.width]).all(axis=1)
        if (
            self.filled[row] == len(set(cells[row]) - {0}) > 1
            and copies.sum() <= 1 + len(body) / 20
        ):
            body = body[~copies]  # files joined end to end repeat their header
        odds, familiar = 0.0, False
        columns = np.flatnonzero(~self.is_gap[cells[row, : self.width]])
        if not len(columns):
            return _Evidence(-_CELL_CAP, True)
        for column in columns[:: len(columns) // _SAMPLE_COLUMNS + 1]:
            word = int(cells[row, column])
            values = body[:, column]
            counts = Counter(values[~self.is_gap[values]].tolist())
            total = counts.total()
            if word in counts:
                cell_odds = -_CELL_CAP
            else:
                # The share of values seen once estimates the chance of a new one (Good-Turing).
                cell_odds = math.log((total + 1) / (sum(n == 1 for n in counts.values()) + 1))
                numbers = sum(n for w, n in counts.items() if self.is_number(w))
                if numbers > total / 2:
                    text_odds = math.log((total + 1) / (total - numbers + 0.2))
                    cell_odds = cell_odds - 2 if self.is_number(word) else text_odds
            odds += min(cell_odds, _CELL_CAP)
            familiar |= cell_odds < 0
        return _Evidence(odds, familiar)

    def _preamble(self, header: bool | None) -> tuple[int, list[int]]:
        """How many of the non-blank rows come before the data, and the header rows among them."""
        rows = self.rows

        def evidence(i: int) -> _Evidence:
            return (
                self._evidence(rows[i], rows[i + 1 :]) if i + 1 < len(rows) else _Evidence(0, False)
            )

        def wide(i: int) -> bool:
            unnamed_index = self.n_used == 2 and self.grid.cells[rows[i], 0] == 0
            return bool(2 * self.filled[rows[i]] > self.n_used or unnamed_index)

        limit = min(len(rows), _MAX_PREAMBLE)
        start = next((i for i in range(limit) if wide(i) or evidence(i).odds < 0), 0)
        if header is None:
            header = self._is_header(rows[start], evidence(start).odds)
        # A row just above may name groups of columns, or be a header with many blank names.
        above = (
            start > 0 and rows[start - 1] == rows[start] - 1 and self.filled[rows[start - 1]] > 1
        )
        above = above and self.grid.widths[rows[start - 1]] >= self.width
        if not header:
            return start, [rows[start - 1]] if above and evidence(start - 1).certain else []
        end = start + 1
        while end < limit and (evidence(end).certain or self._is_rule(rows[end])):
            end += 1
        block = list(rows[start - above : end])
        while len(block) > 1 and (self.n_used == 1 or block[-1] - block[0] >= len(block)):
            block.pop(0)  # lines parted from the last by a blank row are titles
        return end, block

    def _is_rule(self, row: int) -> bool:
        """A row of dashes, unless they are the minus of a table of signs."""
        dashes = re.fullmatch("[-–—=]+", "".join(self.grid.row(row)))
        return bool(dashes) and "+" not in self.grid.words

    def _is_header(self, row: int, odds: float) -> bool:
        words = [word for word in self.grid.row(row) if word]
        counting = any(words == [str(i + base) for i in range(len(words))] for base in (0, 1))
        if counting and len(words) > 2:  # pandas numbers the columns that have no names
            if odds > -_CELL_CAP * min(len(words), _SAMPLE_COLUMNS // 2) + 1e-9 or len(words) > 11:
                return True
        elif odds < -_LIKELY:
            return False
        elif odds > _LIKELY or (odds >= 0 and not any(map(is_number, words))):
            return True
        raise ValueError(
            f"cannot tell whether {self.place(row)} ({_shorten(words)}) is a header or data: "
            "set `header` (--header or --no-header)"
        )

    def _names(self, heading: list[int]) -> list[str]:
        """The fullest header row; the others tell its blank and repeated names apart."""
        lines = [self.grid.row(row)[: self.grid.widths[row]] for row in heading]
        main = max(lines, key=lambda line: len({w for w in line if w and not is_number(w)}))
        first = self.grid.cells[self.rows, 0]
        if len(main) == self.width - 1 and len(np.unique(first)) == len(first) > 1:
            self.notes.append("the header is one cell short: took the first column as row names")
            return ["", *main]
        main[0] = main[0].removeprefix("# ")  # as NumPy writes a header
        counts, names = Counter(main), list(main)
        others = [line for line in lines if line is not main and len(set(line) - {""}) > 1]
        for column, name in enumerate(main):
            if others and (not name or counts[name] > 1):
                parts = [
                    _spanning(line, column) for line in lines if line is main or line in others
                ]
                names[column] = " - ".join(filter(None, parts))
        return names

    def _distinct(self, names: list[str]) -> list[str]:
        taken, repeats, result = set(names), Counter[str](), []
        for column, name in enumerate(names):
            new, base = name, name or f"column {column + 1}"
            repeats[base] += 1
            if not name or repeats[base] > 1:
                new = base if repeats[base] == 1 else f"{base} ({repeats[base]})"
                while new in taken:
                    repeats[base] += 1
                    new = f"{base} ({repeats[base]})"
                taken.add(new)
            result.append(new)
        if renamed := [new for new, name in zip(result, names, strict=True) if new != name]:
            self.notes.append(f"named blank or repeated columns: {_shorten(renamed)}")
        return result

    def _drop_comments(self) -> None:
        """Rows that begin with # and are not as wide as the table. A wide one may be the header."""
        marked = np.array([word.startswith("#") for word in self.grid.words]) & ~self.is_gap
        narrow = (self.grid.widths != self.width) | (self.filled == 1)
        comments = (marked[self.grid.cells[:, 0]] & narrow)[self.rows]
        if comments.mean() < 0.9:
            self._note_skipped("comment", list(self.rows[comments]))
            self.rows = self.rows[~comments]

    def _drop_repeated_headers(self, heading: list[int]) -> None:
        for row in heading:
            column = np.flatnonzero(self.grid.cells[row])[0]
            suspects = self.rows[self.grid.cells[self.rows, column] == self.grid.cells[row, column]]
            copies = suspects[(self.grid.cells[suspects] == self.grid.cells[row]).all(axis=1)]
            if not 0 < len(copies) == len(suspects) < len(self.rows) or self.filled[row] < 2:
                continue
            if self._evidence(row, np.setdiff1d(self.rows, copies)).certain:
                self._note_skipped("repeated header", list(copies))
                self.rows = np.setdiff1d(self.rows, copies)

    def _drop_footer(self) -> None:
        """Totals, and notes of one cell, that hold nothing like the rows above."""
        end = len(self.rows)
        while end > max(2, len(self.rows) - _MAX_PREAMBLE):
            row, above = self.rows[end - 1], self.rows[: end - 1]
            column = np.flatnonzero(self.grid.cells[row])[0]
            word = self.grid.cells[row, column]
            summary = _SUMMARY.fullmatch(self.grid.words[word])
            note = self.filled[row] == 1 and (self.n_used > 1 or row > above[-1] + 1)
            if not (summary or note) or word in self.grid.cells[above, column]:
                break
            found = self._evidence(row, above)
            apart = (np.diff(self.rows[max(end - 4, 0) : end]) > 1).any()
            prose = " " in self.grid.words[word] or self.grid.widths[row] < self.width
            if not summary and (found.familiar or not (prose or apart)):
                break
            end -= 1
        self._note_skipped("footer", list(self.rows[end:]))
        self.rows = self.rows[:end]

    def _check_widths(self, width: int) -> None:
        grid, rows = self.grid, self.rows
        if len(long := rows[np.count_nonzero(grid.cells[rows, width:], axis=1) > 0]):
            raise ValueError(
                f"{self.place(long[0])} has {grid.widths[long[0]]} cells, but the table has {width}"
                " columns: quote cells that hold the separator, or set `separator` or `skip_rows`"
            )
        width = int(np.flatnonzero((grid.cells != 0)[rows].any(axis=0))[-1]) + 1
        is_short = grid.widths[rows] < width
        if not is_short.any():
            return
        # Empty cells at the end are often left off; one left out earlier would shift the rest.
        short, whole = rows[is_short], rows[~is_short]
        if not self.has_empty_cells:
            raise ValueError(
                f"{self.place(short[0])} has {grid.widths[short[0]]} cells, but the table has "
                f"{width} columns: write ? for each missing cell, or set `separator`"
            )
        for column in range(width):
            known, values = np.unique(grid.cells[whole, column]), grid.cells[short, column]
            strange = (values != 0) & ~np.isin(values, known)
            if len(known) < len(whole) / 10 and strange.mean() > 0.5:
                row = short[strange][0]
                raise ValueError(
                    f"{self.place(row)} has {grid.widths[row]} cells, but the table has {width} "
                    "columns, and its values do not fit the first ones: add the cells it lacks"
                )
        self.notes.append(
            f"{len(short):,} rows are short, first {self.place(short[0])}: took their last cells "
            "as missing"
        )

    def _note_skipped(self, kind: str, rows: list[int]) -> None:
        if rows:
            words = _shorten([word for word in self.grid.row(rows[0]) if word])
            more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
            self.notes.append(f"skipped as {kind}: {self.place(rows[0])} ({words}){more}")


def _spanning(line: list[str], column: int) -> str:
    """A heading spans the blank cells to its right."""
    return next(filter(None, reversed(line[max(0, column - 200) : column + 1])), "")


def _shorten(words: list[str]) -> str:
    text = " ".join(", ".join(words[:30]).split())
    return text if len(text) <= 60 else text[:57] + "..."
