"""What cells mean: a gap, a number, a truth value or a word."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_MISSING = frozenset(
    {"?", ".", "-", "--", "–", "—", "na", "n/a", "n.a.", "nan", "<na>", "nat", "null", "\\n"}
    | {"#n/a", "#null!", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
)
_TRUTH = {"true": True, "false": False}
_NUMBERS = {
    mark: re.compile(
        rf"[-+−]?(([1-9][0-9]{{0,2}}([{groups} '’][0-9]{{3}})+|0|[1-9][0-9]*)([{mark}][0-9]*)?"
        rf"|[{mark}][0-9]+)([eE][-+]?[0-9]{{1,2}})?"
    )
    for mark, groups in ((".", ","), (",", "."))
}
_PLAIN = {".": str.maketrans("−", "-", ", '’"), ",": str.maketrans("−,", "-.", ". '’")}
_FORMULA = re.compile(r"[=@+-].*[\w(]", re.DOTALL)


def parse_number(word: str, decimal: str) -> float | None:
    """None for text, which takes in codes such as 007 and integers too long for a float."""
    if len(word) > 40 or not _NUMBERS[decimal].fullmatch(word):
        return None
    plain = word.translate(_PLAIN[decimal])
    return None if plain.lstrip("+-").isdigit() and len(plain) > 15 else float(plain)


def is_number(word: str) -> bool:
    return any(parse_number(word, mark) is not None for mark in _NUMBERS)


def is_missing(word: str) -> bool:
    return not word or word.lower() in _MISSING


def loosely(name: object) -> str:
    """What is left of a name without its case, spacing and inner punctuation."""
    text = unicodedata.normalize("NFKC", str(name)).casefold()
    return re.sub(r"(?<=\w)[\W_]++(?=\w)|\.$", "", text)


def guard_formula(word: str) -> str:
    """Spreadsheets run a CSV cell that looks like a formula, unless an apostrophe comes first."""
    return f"'{word}" if _FORMULA.match(word) and not is_number(word) else word


def unguard_formula(word: str) -> str:
    return word[1:] if word.startswith("'") and guard_formula(word[1:]) == word else word


class ColumnReader:
    """Turns columns of words into typed columns, and keeps count of what it took as missing."""

    def __init__(
        self, words: list[str], missing: Collection[str] | None, decimal: str | None, comma: bool
    ) -> None:
        """`comma` says that the file may come from a place that writes 1.234,5."""
        if decimal not in (None, *_NUMBERS):
            raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
        self._words = words
        self._missing = missing
        self._marks = [decimal] if decimal else list(_NUMBERS)
        self._comma = comma
        self._signs_are_levels = "+" in words
        self.n_missing: defaultdict[str, int] = defaultdict(int)
        self.notes: list[str] = []

    def read(self, name: object, cells: NDArray[np.int32]) -> Any:
        rows, ids = pd.factorize(cells)
        words = [self._words[i] for i in ids]
        absent = self._absent(words)
        for word, gap, total in zip(words, absent, np.bincount(rows), strict=True):
            if gap:
                self.n_missing[word] += int(total)
        present = [word for word, gap in zip(words, absent, strict=True) if not gap]
        # Each row's place among the present words, or -1.
        places = np.where(absent, -1, np.cumsum(~absent) - 1)[rows]
        values = self._typed(name, present)
        if values is None:
            self._note_doubts(name, present, words)
            levels = pd.Categorical(present)
            return levels.take(places, allow_fill=True)
        if not absent.any():
            return values[places]
        if values.dtype.kind == "f":
            return np.append(values, np.nan)[places]
        return pd.array(values).take(places, allow_fill=True)

    def _absent(self, words: list[str]) -> NDArray[np.bool_]:
        if self._missing is not None:
            return np.array([not word or word in self._missing for word in words])
        absent = [is_missing(w) and not (w == "-" and self._signs_are_levels) for w in words]
        # `None` is a level beside other words, but Python's gap among numbers and truth values.
        if "None" in words and len(words) - sum(absent) > 1:
            absent[words.index("None")] = all(
                gap or word == "None" or word.lower() in _TRUTH or is_number(word)
                for word, gap in zip(words, absent, strict=True)
            )
        return np.array(absent)

    def _typed(self, name: object, words: list[str]) -> NDArray[Any] | None:
        """The words as numbers or truth values, if all of them are."""
        if words and all(word.lower() in _TRUTH for word in words):
            return np.array([_TRUTH[word.lower()] for word in words])
        doubtful = self._comma or any("," in word for word in words)
        marks = self._marks if doubtful else self._marks[:1]
        readings = [r for mark in marks if (r := _all_numbers(words, mark)) is not None]
        if not readings:
            return None
        if readings[0] != readings[-1]:
            example = next(w for w, a, b in zip(words, *readings, strict=True) if a != b)
            self.notes.append(
                f"column {name!r} stays text, because the mark in {example} may be decimal or "
                "may group thousands: set `decimal`"
            )
            return None
        numbers = np.array(readings[0], dtype=np.float64)
        whole = len(numbers) and (numbers % 1 == 0).all() and np.abs(numbers).max() < 2**53
        return numbers.astype(np.int64) if whole else numbers

    def _note_doubts(self, name: object, present: list[str], words: list[str]) -> None:
        spelling: dict[str, str] = {}
        for word in present:
            if (other := spelling.setdefault(loosely(word), word)) != word:
                self.notes.append(
                    f"column {name!r} has {other!r} and {word!r} as separate levels: if they are "
                    "one, spell them alike"
                )
                break
        texts = [word for word in present if not is_number(word)]
        if 0 < len(texts) <= min(3, len(present) // 3):
            self.notes.append(
                f"column {name!r} is text because of {', '.join(map(repr, texts))} among its "
                "numbers: set `missing` if that marks a gap"
            )
        codes = all(re.fullmatch("[A-Z]{2}", word) for word in present)
        if codes and "NA" in words and self._missing is None:
            self.notes.append(
                f"column {name!r} has two-letter codes, and NA was taken as a gap: set `missing` "
                "if it is a level"
            )


def _all_numbers(words: list[str], decimal: str) -> list[float] | None:
    numbers = []
    for word in words:
        if (number := parse_number(word, decimal)) is None:
            return None
        numbers.append(number)
    return numbers
