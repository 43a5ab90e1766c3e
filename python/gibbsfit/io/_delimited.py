"""Text tables split into cells that keep their spelling, so that they can be written back.

The `csv` module would do the splitting, but it drops quotes and padding, and knows one quote mark.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from gibbsfit.io._cells import guard_formula, is_number
from gibbsfit.io._files import BYTE_ORDER_MARK, decode_text, encoding_note
from gibbsfit.io._grid import MAX_COLUMNS, build_grid, check_shape

_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")
_SEPARATOR_NAMES = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars", " ": "spaces"}
_ARFF_ATTRIBUTE = re.compile(r"""(?im)^[ \t]*@attribute[ \t]+('[^'\n]*'|"[^"\n]*"|[^\s{]+)""")
_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Dialect:
    """The separator " " is any run of blanks, and "" makes each digit a cell."""

    separator: str
    quotes: str = "\"'"

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        blanks = self.separator == " "
        stop = " \t" if blanks else re.escape(self.separator)
        pad = " *+" if self.separator == "\t" else "[ \t]*+"
        tail = "" if blanks else pad
        # Only double quotes may span lines: a lone apostrophe is too common in text.
        bodies = {'"': r'"(?:[^"]++|"")*+"', "'": r"'(?:[^'\r\n]++|'')*+'"}
        quoted = "|".join(bodies[quote] for quote in self.quotes)
        bare = rf"{pad}[^{stop}\r\n]*+"
        end = r"[ \t]*+(?:\r\n|\r|\n|\Z)|" if blanks else rf"{stop}|\r\n|\r|\n|\Z"
        return re.compile(rf"({pad}(?:{quoted}){tail}(?=[{stop}\r\n]|\Z)|{bare})({end})")

    @cached_property
    def _open_quote(self) -> re.Pattern[str]:
        """A quote that is still open at a separator or the line's end, so `split` will not do."""
        stop = re.escape(self.separator)
        quoted = "|".join(rf"{q}(?:[^{q}{stop}]++|{q}{q})*+(?!{q})" for q in self.quotes)
        return re.compile(rf"{stop}[^\S{stop}]*+(?:{quoted})")

    def records(self, text: str, start: int = 0) -> Iterator[tuple[list[str], int, int]]:
        """Each row's cells as they are written, and the span of the row without its line end."""
        while start < len(text) and (line := _LINE.match(text, start)):
            if not self.separator:
                check_shape(1, len(line[1]))
                word = line[1].strip()
                cells = [word] if re.search(r"[^0-9?]", word) else list(word)  # a title, or a row
                stop, following = line.end(1), line.end()
            elif self.separator == " " or self._open_quote.search(self.separator + line[1]):
                cells, stop, following = self._split_quoted(text, start)
            else:
                cells = line[1].split(self.separator, MAX_COLUMNS)
                stop, following = line.end(1), line.end()
            yield cells, start, stop
            start = following

    def _split_quoted(self, text: str, start: int) -> tuple[list[str], int, int]:
        cells = []
        for match in self._cell.finditer(text, start):
            cells.append(match[1])
            ended = match[2].endswith(("\r", "\n")) or (
                match.end() == len(text) and match[2] != self.separator.strip(" ")
            )
            if ended or match.end(1) == len(text) or len(cells) > MAX_COLUMNS:
                break
        return cells, match.end(1), match.end()

    def join(self, cells: list[str]) -> str:
        return self.separator.strip(" ").join(cells)

    def unquote(self, cell: str) -> str:
        cell = cell.strip().strip("\0" + BYTE_ORDER_MARK)
        quote = cell[:1]
        if len(cell) > 1 and quote in self.quotes and cell.endswith(quote):
            return cell[1:-1].replace(quote * 2, quote)
        if quote == '"' and cell.count('"') % 2:
            raise ValueError(f"the quote that opens the cell {cell[:40]} is never closed")
        return cell[2:-1] if re.fullmatch('="[^"]*"', cell) else cell  # Excel's way to keep zeros

    def quote(self, word: str) -> str:
        word = guard_formula(word)
        if self.separator and set(word) & set(self.separator + '"\r\n'):
            return '"' + word.replace('"', '""') + '"'
        return word


class TextTable:
    """A delimited or ARFF file as a `Source`."""

    def __init__(
        self, data: bytes, suffix: str, separator: str | None, encoding: str | None, skip_rows: int
    ) -> None:
        whole, self._encoding = decode_text(data, encoding)
        self.notes = encoding_note(self._encoding) if encoding is None else []
        self._text = whole.rstrip("\0\x1a")
        self._start = int(self._text.startswith(BYTE_ORDER_MARK))
        for line in islice(_LINE.finditer(self._text, self._start), skip_rows):
            self._start = line.end()
        self.names = self._read_arff_header()
        if declared := re.compile(r'"?sep=(.)"?[\r\n]+').match(self._text, self._start):
            separator, self._start = separator or declared[1], declared.end()
        if separator is None:
            self.dialect = _sniff(self._text[self._start : self._start + 2_000_000], suffix)
        elif len(separator) <= 1 and not set(separator) & set("\"'\r\n"):
            self.dialect = _sniff_quotes(self._text[self._start :][:2_000_000], separator)
        else:
            raise ValueError(f"separator must be one character other than a quote: {separator!r}")
        self.grid = build_grid((row for row, _, _ in self._records()), self.dialect.unquote)
        self.description = self._describe()
        self.has_empty_cells = bool(self.dialect.separator.strip(" "))

    def _describe(self) -> str:
        separator = self.dialect.separator
        if self.names is not None:
            return "ARFF"
        if not separator:
            return "one digit a cell"
        return f"separated by {_SEPARATOR_NAMES.get(separator, repr(separator))}"

    def place(self, row: int) -> str:
        start = next(islice(self._records(), row, None))[1]
        line_end = "\n" if "\n" in self._text else "\r"
        return f"line {self._text.count(line_end, 0, start) + 1}"

    def _records(self) -> Iterator[tuple[list[str], int, int]]:
        for cells, start, stop in self.dialect.records(self._text, self._start):
            comment = self.names is not None and cells[0].lstrip().startswith("%")
            yield [] if comment else cells, start, stop

    def _read_arff_header(self) -> list[str] | None:
        if not re.compile(r"(?i)\s*+(%[^\r\n]*+\s++)*+@relation").match(self._text, self._start):
            return None
        marker = re.search(r"(?im)(^|\r)[ \t]*@data[ \t]*(\r\n?|\n)", self._text)
        if marker is None:
            raise ValueError("the ARFF file has no @data line")
        self._start = marker.end()
        if re.compile(r"\s*+(%[^\r\n]*+\s++)*+\{").match(self._text, self._start):
            raise ValueError("sparse ARFF is not read; save it as dense ARFF or as CSV")
        header = self._text[: marker.start()].replace("\r", "\n")
        return [Dialect(",").unquote(name) for name in _ARFF_ATTRIBUTE.findall(header)]

    def replaced(self, cells: Mapping[int, Mapping[int, int | str]]) -> bytes:
        wanted = {(v, c) for row in cells.values() for c, v in row.items() if isinstance(v, int)}
        rows = {row for row, _ in wanted}
        models = {i: record[0] for i, record in enumerate(self._records()) if i in rows}
        pieces, copied = [], 0
        for index, (row, start, stop) in enumerate(self._records()):
            if index not in cells:
                continue
            row += [""] * (max(cells[index]) + 1 - len(row))
            for column, new in cells[index].items():
                if isinstance(new, int):
                    row[column] = models[new][column]
                else:
                    blank = " " if self.dialect.separator == " " and column else ""
                    row[column] = blank + self.dialect.quote(new)
            pieces += [self._text[copied:start], self.dialect.join(row)]
            copied = stop
        return "".join([*pieces, self._text[copied:]]).encode(self._encoding)


def _sniff(sample: str, suffix: str) -> Dialect:
    lines = [line[1].strip() for line in islice(_LINE.finditer(sample), _SAMPLE_ROWS)]
    lines = [line for line in lines if line and not line.startswith("#")]
    bits = [line for line in lines if re.fullmatch("[01?]{2,}", line)]
    width, count = Counter(map(len, bits)).most_common(1)[0] if bits else (0, 0)
    if count > 0.8 * len(lines) and (width > 2 or count == len(lines)):
        return Dialect("")
    scores = {}
    for separator in ",\t;|":
        dialect = _sniff_quotes(sample, separator)
        if (score := _regularity(sample, dialect)) > 0.5:
            scores[dialect] = score
    if scores:
        # Commas and bars turn up inside cells far more often than tabs and semicolons do.
        best = [d for d, score in scores.items() if score >= max(scores.values()) - 1e-9]
        return min(best, key=lambda dialect: "\t;,|".index(dialect.separator))
    blanks = _sniff_quotes(sample, " ")
    # In a file named as CSV, blanks between words more likely lie within the cells of one column.
    phrases = suffix in (".csv", ".tsv") and not all(map(is_number, " ".join(lines[1:]).split()))
    regularity = _regularity(sample, blanks)
    if regularity >= 0.8 and not (
        phrases and (regularity < 1 or len("".join(lines[-1:]).split()) < 3)
    ):
        return blanks
    return _sniff_quotes(sample, "\t" if suffix == ".tsv" else ",")


def _sniff_quotes(sample: str, separator: str) -> Dialect:
    """Apostrophes are quotes unless the rows are more regular without."""
    choices = [Dialect(separator), Dialect(separator, '"')]
    return max(choices, key=lambda d: _regularity(sample, d)) if "'" in sample else choices[1]


def _regularity(sample: str, dialect: Dialect) -> float:
    """Above a half if most rows have several cells, and 1 if all have equally many."""
    rows = [cells for cells, _, _ in islice(dialect.records(sample), _SAMPLE_ROWS)]
    rows = [row for row in rows if "".join(row).strip() and not row[0].startswith("# ")]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0.0
    torn = sum(any(cell.count('"') % 2 for cell in row) for row in rows)
    several, equal = widths.total(), widths.most_common(1)[0][1]
    return (several + equal - torn) / (2 * len(rows))
