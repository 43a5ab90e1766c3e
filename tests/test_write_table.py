"""Writing tables, and writing a file back with only its gaps changed."""

import io
import os

import numpy as np
import openpyxl
import pandas as pd
import pytest

from gibbsfit.io import read_table, write_table
from gibbsfit.io._table import TableFile

WORDS = ["=1+1", "@home", "- none -", "-", "+", 'a "b", c', "two\nlines", "Zürich"]


def filled(path, content, suffix=None, **values):
    path.write_bytes(content)
    file = TableFile(path)
    names = {str(name): name for name in file.table}
    fills = {names[name.lstrip("_")]: value for name, value in values.items()}
    return file.filled_bytes(pd.DataFrame(fills, index=file.table.index), suffix)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.xlsx"])
def test_round_trip(tmp_path, name):
    table = pd.DataFrame({"=word": WORDS * 3, "number": pd.array([-1, None, 1] * 8)})
    write_table(table, tmp_path / name)
    back = read_table(tmp_path / name)
    assert back["=word"].tolist() == WORDS * 3
    pd.testing.assert_series_equal(back["number"], table["number"])


def test_formulas_stay_text(tmp_path):
    table = pd.DataFrame({"=name": ["=1+1", "-1"]})
    write_table(table, tmp_path / "t.xlsx")
    write_table(table, tmp_path / "t.csv")
    assert {cell.data_type for cell in openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]} == {
        "s"
    }
    assert (tmp_path / "t.csv").read_text() == "'=name\n'=1+1\n-1\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_only_the_gaps_of_a_text_file_change(tmp_path, encoding):
    start = (
        "Title\r\n\r\nid; vote; n; note\r\n"
        + "007; 'y'; 1,0; \"é;\n=1\"\r\n008; 'n'; 2,0; \r\n" * 5
    )
    before, after = start + "009; NA;; \r\n010; 'n'", start + "009; 'y'; 2,0; \r\n010; 'n'; 2,0"
    result = filled(tmp_path / "t.csv", before.encode(encoding), vote="y", n=2)
    assert result == after.encode(encoding)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"011\n100\n" * 5 + b"0?1\n", b"011\n"),
        (b"0  1 1\n1  0 0\n" * 5 + b"0  ? 1\n", b"0  1 1\n"),
    ],
)
def test_gaps_in_rows_without_separators(tmp_path, before, after):
    assert filled(tmp_path / "t.dat", before, _1=1) == before[: -len(after)] + after


def test_a_level_that_the_file_lacks_is_quoted_and_guarded(tmp_path):
    result = filled(tmp_path / "t.csv", b"a,b\n" + b"x,1\n" * 9 + b",1\n", a="=f(1,2)")
    assert result.endswith(b'x,1\n"\'=f(1,2)",1\n')


def test_only_the_gaps_of_a_workbook_change(tmp_path):
    write_table(pd.DataFrame({"a": ["=x", "y", None] * 4, "b": ["=z"] * 12}), tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    book.create_sheet("notes")["A1"] = "=1+1"
    book.save(buffer := io.BytesIO())
    book = openpyxl.load_workbook(
        io.BytesIO(filled(tmp_path / "t.xlsx", buffer.getvalue(), a="=x"))
    )
    assert [(cell.value, cell.data_type) for cell in book.active[4]] == [("=x", "s"), ("=z", "s")]
    assert book["notes"]["A1"].data_type == "f"


def test_an_array_keeps_its_shape_and_type(tmp_path):
    np.save(buffer := io.BytesIO(), np.array([[[0, np.nan]], [[1, 0]]], dtype=np.float32))
    result = np.load(io.BytesIO(filled(tmp_path / "t.npy", buffer.getvalue(), _1=1)))
    np.testing.assert_array_equal(result, np.float32([[[0, 1]], [[1, 0]]]), strict=True)


def test_filling_into_another_format(tmp_path):
    result = filled(tmp_path / "t.csv", b"a,b\n" + b"x,1\n" * 3 + b"x,\n", ".tsv", b=1)
    assert result == b"a\tb\n" + b"x\t1\n" * 4


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "t.csv").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*t\.csv"):
        write_table([[0, 1]], tmp_path / "t.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
