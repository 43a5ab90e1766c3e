"""Excel workbooks, through openpyxl."""

import datetime
import io
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np

from gibbsfit._extras import require
from gibbsfit.io._grid import Grid, build_grid

_MAX_ROWS, _MAX_COLUMNS = 1_048_576, 16_384


class Workbook:
    """One sheet of a workbook as a `Source`."""

    names: list[str] | None = None
    has_empty_cells = True

    def __init__(self, data: bytes, sheet: str | None, skip_rows: int) -> None:
        self._data, self._skip_rows = data, skip_rows
        self.notes: list[str] = []
        with _opened(data, read_only=True, data_only=True) as book:
            grids = {
                page.title: _grid_of(page, skip_rows)
                for page in book.worksheets
                if sheet in (None, page.title)
            }
            titles = ", ".join(map(repr, book.sheetnames))
        if not grids:
            raise ValueError(f"there is no sheet {sheet!r}; the workbook has {titles}")
        self._sheet = _only_table(grids)
        self.grid = grids[self._sheet]
        self.description = f"sheet {self._sheet!r}" + (f" of {titles}" if len(grids) > 1 else "")
        self._check_formulas()

    def place(self, row: int) -> str:
        return f"row {row + self._skip_rows + 1}"

    def _check_formulas(self) -> None:
        """A formula that no spreadsheet program has yet computed would pass for a missing cell."""
        if self.grid.cells.all():
            return
        with _opened(self._data, read_only=True) as book:
            rows = _rows_of(book[self._sheet], self._skip_rows, values_only=False)
            formulas = [cell for row in rows for cell in row if cell.data_type == "f"]
        values = [self.grid.cells[f.row - self._skip_rows - 1, f.column - 1] for f in formulas]
        if formulas and not any(values):
            raise ValueError(
                f"the formula in {formulas[0].coordinate} has no stored value: open the workbook "
                "in a spreadsheet program and save it"
            )

    def replaced(self, cells: Mapping[int, Mapping[int, int | str]]) -> bytes:
        with (
            _opened(self._data) as book,
            _opened(self._data, data_only=True) as computed,
        ):
            page, values, top = book[self._sheet], computed[self._sheet], self._skip_rows + 1
            for row, changes in cells.items():
                for column, new in changes.items():
                    value = (
                        values.cell(new + top, column + 1).value if isinstance(new, int) else new
                    )
                    _set(page.cell(row + top, column + 1), value)
            return _saved(book)


def workbook_bytes(rows: Iterable[Iterable[Any]], shape: tuple[int, int]) -> bytes:
    if shape[0] >= _MAX_ROWS or shape[1] > _MAX_COLUMNS:
        raise ValueError(f"{shape[0]:,} rows by {shape[1]:,} columns do not fit a sheet; use .csv")
    book = require("openpyxl", "excel").Workbook()
    for row, values in enumerate(rows, 1):
        for column, value in enumerate(values, 1):
            _set(book.active.cell(row, column), value)
    return _saved(book)


@contextmanager
def _opened(data: bytes, **options: bool) -> Iterator[Any]:
    openpyxl = require("openpyxl", "excel")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # about styles and extensions
            yield openpyxl.load_workbook(io.BytesIO(data), **options)
    except (ValueError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets errors of every type escape from a damaged file
        raise ValueError(f"the workbook is damaged ({error!r})") from None


def _rows_of(page: Any, skip_rows: int, values_only: bool) -> Iterator[Any]:
    page.reset_dimensions()  # some programs store wrong ones
    rows = page.iter_rows(min_row=skip_rows + 1, values_only=values_only)
    yield from islice(rows, _MAX_ROWS)
    if next(rows, None) is not None:
        raise ValueError(f"the workbook is damaged: it numbers a row past {_MAX_ROWS:,}")


def _grid_of(page: Any, skip_rows: int) -> Grid:
    rows = _rows_of(page, skip_rows, values_only=True)
    grid = build_grid([_word(value) for value in row] for row in rows)
    return Grid(grid.cells, grid.words, np.full_like(grid.widths, grid.cells.shape[1]))


def _only_table(grids: dict[str, Grid]) -> str:
    """A cover sheet or a sheet of notes is no rival to a table many times its size."""
    sizes = {title: np.count_nonzero(grid.cells) for title, grid in grids.items()}
    tables = [title for title, size in sizes.items() if 10 * size >= max(sizes.values())]
    if len(tables) > 1 and any(sizes.values()):
        raise ValueError(f"the sheets {', '.join(map(repr, tables))} hold tables: set `sheet`")
    return tables[0]


def _word(value: Any) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return "" if value is None else str(value)


def _set(cell: Any, value: Any) -> None:
    try:
        cell.value = value
    except require("openpyxl.utils.exceptions", "excel").IllegalCharacterError:
        raise ValueError(f"a workbook cannot hold the control character in {value!r}") from None
    if isinstance(value, str):
        cell.data_type = "s"  # openpyxl would take "=..." for a formula


def _saved(book: Any) -> bytes:
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()
