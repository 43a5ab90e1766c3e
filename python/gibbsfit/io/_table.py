"""Tables in and out, whatever the format."""

import csv
import io
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from gibbsfit._types import FilePath
from gibbsfit._wording import short_name
from gibbsfit.io._arrays import npy_bytes, parse_array
from gibbsfit.io._cells import ColumnReader, guard_formula
from gibbsfit.io._delimited import TextTable
from gibbsfit.io._excel import Workbook, workbook_bytes
from gibbsfit.io._files import (
    ARCHIVE_ERRORS,
    format_suffix,
    naming,
    open_archive,
    read_bytes,
    write_bytes,
)
from gibbsfit.io._grid import MAX_COLUMNS, Source
from gibbsfit.io._layout import find_layout

_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file",
    b"PAR1": "a Parquet file",
    b"$FL2": "an SPSS file",
    b"<stata_dta>": "a Stata file",
    b"MATLAB ": "a MATLAB file",
    b"\x89HDF": "an HDF5 file",
    b"%PDF": "a PDF file",
    b"<!DOCTYPE": "a web page",
    b"<html": "a web page",
    b"<?xml": "an XML file",
    b"[{": "a JSON file",
    b'{"': "a JSON file",
}
_WRITTEN_SUFFIXES = {".csv", ".tsv", ".xlsx", ".npy"}


def read_table(
    path: FilePath,
    *,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    missing: Collection[str] | None = None,
    decimal: str | None = None,
    skip_rows: int = 0,
    sheet: str | None = None,
    verbose: bool = True,
) -> pd.DataFrame:
    """Read delimited text, rows of 0/1 characters, ARFF, xlsx, .npy or IDX, compressed or not.

    The content decides the format, and whatever is left as None. Columns of words are
    categorical. `table.attrs["notes"]` says what was taken as header, levels and missing cells.

    Parameters
    ----------
    header : bool, optional
        Whether the table has a row of names.
    separator : str, optional
        One character; " " is any run of blanks, and "" makes each digit a cell.
    encoding : str, optional
    missing : list of str, optional
        The words that mark a gap, in place of NA, ?, NaN and the like. An empty cell always does.
    decimal : "." or ",", optional
    skip_rows : int
        Lines to pass over before anything is judged.
    sheet : str, optional
        The sheet of a workbook, or the member of a zip or .npz archive.
    verbose : bool
        Print the notes to standard error.
    """
    file = TableFile(path, header, separator, encoding, missing, decimal, skip_rows, sheet)
    if verbose:
        print(file.report(), file=sys.stderr)
    return file.table


class TableFile:
    """A table that remembers its file, and can write it back with the gaps filled."""

    def __init__(
        self,
        path: FilePath,
        header: bool | None = None,
        separator: str | None = None,
        encoding: str | None = None,
        missing: Collection[str] | None = None,
        decimal: str | None = None,
        skip_rows: int = 0,
        sheet: str | None = None,
    ) -> None:
        if skip_rows < 0:
            raise ValueError(f"skip_rows must be at least 0, not {skip_rows}")
        self.path = path
        self._source: Source | None = None
        with naming(path):
            data, is_workbook = _unpack(read_bytes(path), sheet)
            if (array := parse_array(data)) is not None:
                self.table, self._shape = _array_table(array), array.shape
                notes = [f"an array of {array.dtype}, shape {array.shape}"]
            else:
                self._source = (
                    Workbook(data, sheet, skip_rows)
                    if is_workbook
                    else TextTable(data, format_suffix(path), separator, encoding, skip_rows)
                )
                notes = self._interpret(self._source, header, missing, decimal)
        n_rows, n_columns = self.table.shape
        notes[0] = f"{n_rows:,} rows, {n_columns:,} columns; {notes[0]}"
        self.table.attrs["notes"] = [*notes, *_describe_values(self.table)]

    def _interpret(
        self,
        source: Source,
        header: bool | None,
        missing: Collection[str] | None,
        decimal: str | None,
    ) -> list[str]:
        grid = source.grid
        self._layout = layout = find_layout(source, header)
        if missing is not None:
            missing = {missing} if isinstance(missing, str) else set(map(str, missing))
        comma = isinstance(source, TextTable) and source.dialect.separator == ";"
        reader = ColumnReader(grid.words, missing, decimal, comma)
        names = layout.names or range(len(layout.columns))
        cells = np.asfortranarray(grid.cells)
        self.table = pd.DataFrame(
            {
                name: reader.read(name, cells[layout.rows, column])
                for name, column in zip(names, layout.columns, strict=True)
            }
        )
        gaps = [f"{n:,} {repr(word) if word else 'empty'}" for word, n in reader.n_missing.items()]
        return [
            source.description,
            *source.notes,
            *layout.notes,
            f"missing cells: {', '.join(gaps) or 'none'}",
            *reader.notes[:10],
            *([f"and {len(reader.notes) - 10} more such columns"] * (len(reader.notes) > 10)),
        ]

    def report(self) -> str:
        return f"{self.path}: " + "\n  ".join(self.table.attrs["notes"])

    def filled_bytes(self, filled: pd.DataFrame, suffix: str | None = None) -> bytes:
        """The file with its gaps taken from `filled`, which has some of the table's columns.

        All else stays as it was, unless `suffix` asks for another format.
        """
        own = ".npy" if self._source is None else format_suffix(self.path)
        own = ".xlsx" if isinstance(self._source, Workbook) else own
        converting = suffix in _WRITTEN_SUFFIXES and suffix != own
        if self._source is not None and not converting:
            return self._source.replaced(self._changes(filled))
        table = self.table.copy()
        for name in filled:
            column = table[name].astype(object)
            table[name] = column.where(column.notna(), filled[name].astype(object)).infer_objects()
        if converting:
            return table_bytes(table, suffix or own)
        return npy_bytes(table.to_numpy().astype(self.table.to_numpy().dtype).reshape(self._shape))

    def _changes(self, filled: pd.DataFrame) -> dict[int, dict[int, int | str]]:
        changes: defaultdict[int, dict[int, int | str]] = defaultdict(dict)
        rows = self._layout.rows
        for name, column in zip(self.table, self._layout.columns.tolist(), strict=True):
            gaps = self.table[name].isna().to_numpy()
            if name not in filled or not gaps.any():
                continue
            example = dict(zip(self.table[name][~gaps], rows[~gaps].tolist(), strict=True))
            for row, value in zip(rows[gaps].tolist(), filled[name][gaps], strict=True):
                changes[row][column] = example.get(value, str(value))
        return changes


def _unpack(data: bytes, member: str | None) -> tuple[bytes, bool]:
    """The table's own bytes, and whether they are a workbook."""
    if data.startswith(b"PK\x03\x04"):
        archive = open_archive(data)
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if "xl/workbook.xml" in names:
            return data, True
        if "content.xml" in names or "[Content_Types].xml" in names:
            raise ValueError("this office format is not read; save the table as CSV or xlsx")
        chosen = [name for name in names if member in (None, name, name.removesuffix(".npy"))]
        if len(chosen) != 1:
            raise ValueError(f"set `sheet` to one member of the archive: {', '.join(names[:20])}")
        try:
            data = archive.read(chosen[0])
        except (*ARCHIVE_ERRORS, ValueError) as error:
            raise ValueError(f"the archive is damaged or encrypted ({error})") from None
    for mark, kind in _FOREIGN.items():
        if data.startswith(mark):
            raise ValueError(f"this is {kind}, which is not read; save the table as CSV or xlsx")
    return data, False


def _array_table(array: NDArray[Any]) -> pd.DataFrame:
    if array[0].size > MAX_COLUMNS:
        raise ValueError(f"{array[0].size:,} columns are over the limit of {MAX_COLUMNS:,}")
    table = pd.DataFrame(array.reshape(len(array), -1), copy=False)
    if array.ndim == 3:
        table.attrs["image_shape"] = array.shape[1:]
    return table


def _describe_values(table: pd.DataFrame) -> Iterator[str]:
    if table.shape[1] > 100 and all(dtype.kind in "iuf" for dtype in table.dtypes):
        yield f"values: numbers from {table.min().min():g} to {table.max().max():g}"
        return
    levels = {name: cells.dropna().drop_duplicates().sort_values() for name, cells in table.items()}
    yield from describe_levels(levels)


def describe_levels(levels: Mapping[Any, Collection[Any]]) -> Iterator[str]:
    """One line for each set of levels, with the columns that have it."""
    groups: defaultdict[str, list[Any]] = defaultdict(list)
    for name, own in levels.items():
        shown = " | ".join(short_name(level, 24) for level in islice(own, 12))
        groups[shown if len(own) <= 12 else f"{len(own):,} different values"].append(name)
    for levels_text, names in list(groups.items())[:12]:
        where = repr(short_name(names[0])) + (f" and {len(names) - 1} more" * (len(names) > 1))
        yield f"levels of {where}: {levels_text or 'none'}"
    if len(groups) > 12:
        yield f"and {sum(map(len, list(groups.values())[12:]))} columns with other levels"


def write_table(table: pd.DataFrame | ArrayLike, path: FilePath) -> None:
    """Write .csv, .tsv, .xlsx or .npy, as the extension says, atomically and without the index.

    Columns numbered from 0 get no header. Text that looks like a formula stays text: in CSV it
    gains an apostrophe, which `read_table` removes.
    """
    frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(np.asarray(table))
    write_bytes(path, table_bytes(frame, format_suffix(path)))


def table_bytes(table: pd.DataFrame, suffix: str) -> bytes:
    if suffix == ".npy":
        array = table.to_numpy()
        if array.dtype.kind not in "biuf":
            if not all(map(pd.api.types.is_numeric_dtype, table.dtypes)):
                raise ValueError("a .npy file holds numbers, and this table has words; use .csv")
            array = table.to_numpy(dtype=np.float64, na_value=np.nan)
        return npy_bytes(array)
    numbered = table.columns.equals(pd.RangeIndex(table.shape[1]))
    cells = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    rows = cells if numbered else [list(map(str, table.columns)), *cells]
    if suffix == ".xlsx":
        return workbook_bytes(rows, table.shape)
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t" if suffix == ".tsv" else ",", lineterminator="\n")
    writer.writerows([guard_formula(c) if isinstance(c, str) else c for c in row] for row in rows)
    return text.getvalue().encode()
