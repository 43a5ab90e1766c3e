"""Tables as people save them give the clean table, or a message that names the cause."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gibbsfit.io import _files, _grid, read_table

NAMES = ["city", "pain", "smoker", "score"]
_rng = np.random.default_rng(0)
ROWS = [
    [
        str(_rng.choice(["Zürich", "New York", "L'Aquila"])),
        str(_rng.choice(["None", "Mild", "Severe, often"])),
        str(_rng.choice(["yes", "no", ""])),
        str(_rng.integers(1, 4)),
    ]
    for _ in range(40)
]
BITS = _rng.integers(2, size=(30, 6))


def text(rows, separator=",", end="\n", quote=None):
    def cell(word):
        if quote:
            return quote + word.replace(quote, 2 * quote) + quote if word else word
        return f'"{word}"' if separator.strip() and separator.strip() in word else word

    return "".join(separator.join(map(cell, row)) + end for row in rows)


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append([int(cell) if cell.isdigit() else cell or None for cell in row])
    book.save(buffer)
    return buffer.getvalue()


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


def cells(table):
    return [["" if pd.isna(value) else str(value) for value in row] for row in table.to_numpy()]


TABLE = [NAMES, *ROWS]
CLEAN = text(TABLE)
ARFF = (
    "% a comment\n@RELATION r\n" + "".join(f"@attribute '{n}' string\n" for n in NAMES) + "@data\n"
)
SAVINGS = {
    "clean": CLEAN,
    "semicolons": text(TABLE, ";"),
    "tabs": text(TABLE, "\t"),
    "bars": text(TABLE, "|"),
    "spaces after commas": text(TABLE, ", "),
    "blanks": text([[cell or "NA" for cell in row] for row in TABLE], "  ", " \n", '"'),
    "sep line": "sep=;\n" + text(TABLE, ";"),
    "crlf": text(TABLE, end="\r\n"),
    "cr": text(TABLE, end="\r"),
    "no last line end": CLEAN.rstrip(),
    "trailing separator": text(TABLE, end=",\n"),
    "double quotes": text(TABLE, quote='"'),
    "single quotes": text(TABLE, quote="'"),
    "both quotes": text([[c and f"'{c}'" for c in row] for row in TABLE], quote='"'),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": text(TABLE, "\t").encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accent": CLEAN.replace("ü", "u\u0308", 1),
    "no-break space": CLEAN.replace("New York", "New\xa0York", 1),
    "blank rows": "\n" + text(TABLE[:5]) + "\n,,,\n  \n" + text(TABLE[5:]) + "\n\n",
    "title": "Pain survey\n" + CLEAN,
    "padded title": "Pain survey,,,\n2024,,,\n,,,\n" + CLEAN,
    "title with commas": "Survey, spring, wave 2\n\n" + CLEAN,
    "comments": "# made by hand\n" + text(TABLE[:9]) + "# second batch\n" + text(TABLE[9:]),
    "second header": text([NAMES, ["Response"] * 4, *ROWS]),
    "units": text([NAMES, ["-", "-", "", "points"], *ROWS]),
    "rule": text([NAMES, ["-", "", "---", "-"], *ROWS]),
    "group header": text([["Place", "Health", "", ""], *TABLE]),
    "joined files": text([*TABLE[:20], NAMES, *TABLE[20:]]),
    "footer": CLEAN + "Total,,,80\n\nSource: the clinic\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "offset": text([[""] * 6, *[["", "", *row] for row in TABLE]]),
    "words for gaps": text([[cell or "N/A" for cell in row] for row in TABLE]),
    "whole numbers with a point": text([NAMES, *[[*row[:3], row[3] + ".0"] for row in ROWS]]),
    "decimal comma": text([NAMES, *[[*row[:3], row[3] + ",0"] for row in ROWS]], ";"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(a=CLEAN),
    "xlsx": workbook(data=TABLE),
    "xlsx with cover and title": workbook(cover=[["Read me"]], data=[["Title"], [], *TABLE]),
    "arff": ARFF + text([[cell or "?" for cell in row] for row in ROWS], quote="'") + "%\n",
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_saving_gives_the_clean_table(read, saving):
    table = read(SAVINGS[saving])
    assert list(table) == NAMES
    assert cells(table) == ROWS
    assert table["score"].dtype == np.int64


BIT_ROWS = BITS.astype(str).tolist()
HEADERLESS = {
    "commas": text(BIT_ROWS),
    "spaces": text(BIT_ROWS, " "),
    "bare": text(BIT_ROWS, "", "\r\n"),
    "bare with a title": "Votes of 1994\n" + text(BIT_ROWS, ""),
    "title": "Votes\n" + text(BIT_ROWS),
    "savetxt": text([[f"{bit:.18e}" for bit in row] for row in BITS], " "),
    "npy": npy(BITS),
    "npy in fortran order": npy(np.asfortranarray(BITS.astype(">i2"))),
    "npy of images": npy(BITS.reshape(30, 2, 3)),
    "npz": zipped(**{"x.npy": npy(BITS)}),
    "idx": b"\0\0\x08\x03" + np.array([30, 2, 3], ">i4").tobytes() + BITS.astype("u1").tobytes(),
}


@pytest.mark.parametrize("saving", HEADERLESS)
def test_no_row_of_a_headerless_table_is_lost(read, saving):
    table = read(HEADERLESS[saving])
    assert list(table) == list(range(6))
    np.testing.assert_array_equal(table, BITS)


def test_words_without_a_header_and_a_first_row_of_gaps(read):
    rows = [["Zürich", "", "", ""], *ROWS]
    assert cells(read(text(rows))) == rows
    assert cells(read(text([NAMES, *rows]))) == rows


def test_the_header_that_pandas_gives_to_numbered_columns(read):
    np.testing.assert_array_equal(read(pd.DataFrame(BITS).to_csv(index=False)), BITS)


def test_row_names_as_r_writes_them(read):
    table = read(text([NAMES, *[[f"r{i}", *row] for i, row in enumerate(ROWS)]]))
    assert list(table) == ["column 1", *NAMES]
    assert cells(table[NAMES]) == ROWS


def test_blank_and_repeated_names_become_distinct(read):
    assert list(read(text([["a", "", "a", "a (2)"], *ROWS]))) == ["a", "column 2", "a (3)", "a (2)"]
    table = read(
        text([["Home", "Health", "", "Mood"], ["Response", "pain", "smokes", "Response"], *ROWS])
    )
    assert list(table) == ["Home", "Health", "Health - smokes", "Mood"]


def test_one_column_and_one_row(read):
    assert cells(read("pain\n" + "Very mild\nSevere\n" * 9)) == [["Very mild"], ["Severe"]] * 9
    assert cells(read("a,b\nyes,no\n")) == [["yes", "no"]]


def test_empty_cells_left_off_the_end_are_missing_and_reported(read):
    rows = [[row[0], row[3], row[2]] for row in ROWS]
    table = read("a,b,c\n" + text(rows).replace(",\n", "\n"))
    assert cells(table) == rows
    assert any("rows are short" in note for note in table.attrs["notes"])


@pytest.mark.parametrize(
    ("words", "options", "expected"),
    [
        (["None", "Mild"], {}, ["None", "Mild"]),
        (["None", "1", "0"], {}, [None, 1, 0]),
        (["TRUE", "false", "?"], {}, [True, False, None]),
        (["+", "-"], {}, ["+", "-"]),
        (["y", "n", "-"], {}, ["y", "n", None]),
        (["+1", "−1"], {}, [1, -1]),
        (["007", "7"], {}, ["007", "7"]),
        (["12345678901234567", "1"], {}, ["12345678901234567", "1"]),
        (["1.234,5", "2,5"], {}, [1234.5, 2.5]),
        (["1,234", "999"], {}, ["1,234", "999"]),
        (["1,234", "999"], {"decimal": "."}, [1234, 999]),
        (["NA", "EU", "99"], {"missing": ["99"]}, ["NA", "EU", None]),
        (["'tis", "dogs'"], {}, ["'tis", "dogs'"]),
        (['"two\r\nlines"', '"a ""b"""'], {}, ["two\nlines", 'a "b"']),
    ],
)
def test_the_meaning_of_cells(read, words, options, expected):
    table = read("word;bit\n" + "".join(f"{word};1\n" for word in words) * 5, **options)
    assert [None if pd.isna(value) else value for value in table["word"]] == expected * 5


def test_the_reader_says_what_it_took(read, capsys):
    read("Pain survey\n" + CLEAN.replace("Mild", "mild.", 1))
    report = capsys.readouterr().err
    gaps = sum(row[2] == "" for row in ROWS)
    for part in ("header: line 2", "Pain survey", f"{gaps} empty", "no | yes", "separate levels"):
        assert part in report


COUNTING = text([["1", "2", "3"], *_rng.integers(1, 4, size=(40, 3)).astype(str).tolist()])
REFUSALS = {
    "is empty": b"",
    "no cells": "\n,,\n",
    "no rows of data": text([NAMES]),
    "header or data: set `header`": COUNTING,
    "line 42 has 5 cells": CLEAN + "Zürich,Severe, often,no,1\n",
    "line 42 has 3 cells": CLEAN + "Mild,no,1\n",
    "line 31 has 5 cells": text(BIT_ROWS, "") + "01011\n",
    "never closed": CLEAN + 'Zürich,"Severe',
    "cut short": gzip.compress(CLEAN.encode())[:-20],
    "archive is damaged": workbook(data=TABLE)[:-30],
    "workbook is damaged": zipped(**{"xl/workbook.xml": "?"}),
    "hold tables: set `sheet`": workbook(a=TABLE, b=TABLE),
    "no stored value": workbook(a=[*TABLE, ["Zürich", "Mild", "no", "=1+1"]]),
    "one member": zipped(a=CLEAN, b=CLEAN),
    "not text": bytes(range(256)) * 4,
    "Parquet": b"PAR1....",
    "dtype object": npy(np.array([{}])),
    "text in the .npy file": npy(np.array([["a"]]))[:-1] + b"\xff",
    "file holds 1,432": npy(BITS)[:-8],
    "file holds 0": b"\0\0\x08\x02" + b"\x7f\xff\xff\xff" * 2,
    "sparse ARFF": ARFF + "{0 a}\n",
    "over the limits": "," * 200_000,
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_file_and_the_cause(read, message):
    with pytest.raises(ValueError, match=f"table.txt: .*{message}"):
        read(REFUSALS[message])


@pytest.mark.parametrize("dtype", [np.float16, np.longdouble])
def test_floats_of_any_precision(read, dtype):
    assert read(npy(BITS.astype(dtype))).to_numpy().tolist() == BITS.tolist()


def test_a_sheet_ends_at_the_last_row_that_excel_has(read, monkeypatch):
    monkeypatch.setattr("gibbsfit.io._excel._MAX_ROWS", 20)
    with pytest.raises(ValueError, match="a row past 20"):
        read(workbook(data=TABLE))


def test_options_settle_what_is_ambiguous(read):
    assert len(read(COUNTING, header=True)) == 40
    assert len(read(COUNTING, header=False)) == 41
    assert cells(read(workbook(a=TABLE[:30], b=TABLE), sheet="b")) == ROWS
    assert cells(read(text(TABLE, ":"), separator=":")) == ROWS
    assert cells(read(text(ROWS[:3]) + CLEAN, skip_rows=3)) == ROWS
    assert cells(read(CLEAN.encode("mac_roman"), encoding="mac_roman")) == ROWS


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: zipped(a=data)])
def test_the_size_limit_holds_before_and_after_decompression(read, monkeypatch, pack):
    monkeypatch.setattr(_files, "MAX_BYTES", 10_000)
    with pytest.raises(ValueError, match="over the limit of 10,000 bytes"):
        read(pack(b"0,1\n" * 3000))


def test_one_wide_row_cannot_pad_many_short_ones_past_the_limit(read, monkeypatch):
    monkeypatch.setattr(_grid, "MAX_CELLS", 10_000)
    with pytest.raises(ValueError, match="over the limits"):
        read("0,1\n" * 200 + "," * 200)


@settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.text(alphabet="01a#?.,;\t \"'\r\n", max_size=60), st.sampled_from([None, True, False]))
def test_any_text_gives_a_table_or_a_refusal(read, content, header):
    try:
        table = read(content, header=header, verbose=False)
    except ValueError:
        return
    assert table.size > 0
    assert table.columns.is_unique


@pytest.mark.parametrize(
    ("name", "shape", "gaps"),
    [
        ("survey/vote.csv", (435, 17), 392),
        ("survey/vote.arff", (435, 17), 392),
        ("survey/mushroom.csv", (8124, 23), 2480),
        ("survey/steak-risk-survey.csv", (550, 15), 470),
        ("survey/SCOTUS_n9_N895_Data.dat", (895, 9), 0),
        ("density/dna.test.data.gz", (1186, 180), 0),
        ("mnist/t10k-images-idx3-ubyte.gz", (10_000, 784), 0),
    ],
)
def test_real_files(data_dir, name, shape, gaps):
    table = read_table(data_dir / name)
    assert (table.shape, table.isna().sum().sum()) == (shape, gaps)
