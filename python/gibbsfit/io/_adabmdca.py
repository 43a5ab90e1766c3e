"""The parameter file of adabmDCA: lines `J i j a b value` and `h i a value`, sites from 0."""

import csv
import io
import json
from typing import Any

import numpy as np
import pandas as pd

from gibbsfit import _native
from gibbsfit._alignment import ALPHABETS, alphabet_letters
from gibbsfit._potts import Potts
from gibbsfit._types import FilePath, Indices
from gibbsfit.io._files import decode_text, naming, read_bytes, write_bytes

_MAX_SITES = 100_000
# Absent entries are zero, but one stray site number must not cost gigabytes.
_MAX_UNNAMED_SITES = 100
_FORM = "every line must be 'J i j a b value' or 'h i a value'"


def write_adabmdca(model: Potts, path: FilePath, *, alphabet: str | None = None) -> None:
    """Write a Potts model for adabmDCA. A model of plain codes needs an `alphabet`."""
    if not isinstance(model, Potts):
        raise ValueError(f"adabmDCA's format holds a Potts model, not {type(model).__name__}")
    letters = model.alphabet_ if alphabet is None else alphabet_letters(alphabet)
    n_sites, n_states = model.fields_.shape
    if letters is None or len(letters) != n_states:
        raise ValueError(f"give an alphabet with a letter for each of the {n_states} states")
    pairs, text = [f"{a} {b}" for a in letters for b in letters], io.StringIO()
    # Its loader adds the two triangles, so only one is written.
    for i, j, table in zip(*np.triu_indices(n_sites, 1), model._pair_tables, strict=True):
        entries, start = zip(pairs, table.ravel().tolist(), strict=True), f"J {i} {j}"
        text.writelines(f"{start} {pair} {value!r}\n" for pair, value in entries if value)
    for site, fields in enumerate(model.fields_.tolist()):
        text.writelines(f"h {site} {a} {h!r}\n" for a, h in zip(letters, fields, strict=True))
    write_bytes(path, text.getvalue().encode())


def read_adabmdca(path: FilePath, *, alphabet: str | None = None, **settings: Any) -> Potts:
    """Read adabmDCA's parameters. By default the letters decide the alphabet.

    `settings` go to `Potts.from_parameters`, which takes `positions` and `focus_sequence`.
    """
    with naming(path):
        lines = _lines(decode_text(read_bytes(path))[0])
        pair, single = lines[lines[0] == "J"], lines[lines[0] == "h"]
        states = {*single[2].unique(), *pair[3].unique(), *pair[4].unique()}
        letters = _alphabet_of(states) if alphabet is None else alphabet_letters(alphabet)
        if unknown := sorted(states - set(letters)):
            raise ValueError(f"the state {unknown[0]!r} is not in the alphabet {letters}")

        def codes(column: Any) -> Indices:
            return np.asarray(pd.Index(list(letters)).get_indexer(column), dtype=np.int64)

        sites, first, second = _sites(single[1]), _sites(pair[1]), _sites(pair[2])
        named = np.concatenate([sites, first, second])
        n_sites, n_states = 1 + int(named.max()), len(letters)
        # The crate refuses a model that is too large, before the arrays below are made.
        _native.Model(json.dumps({"kind": "potts", "levels": [n_states] * n_sites}))
        if n_sites - len(np.unique(named)) > _MAX_UNNAMED_SITES:
            raise ValueError(f"it names site {n_sites - 1}, but has no line for many before it")
        if pair.duplicated([1, 2, 3, 4]).any() or single.duplicated([1, 2]).any():
            raise ValueError("a parameter is given twice")
        fields = np.zeros((n_sites, n_states))
        fields[sites, codes(single[2])] = single[3].astype(np.float64)
        couplings = np.zeros((n_sites, n_sites, n_states, n_states))
        couplings[first, second, codes(pair[3]), codes(pair[4])] = pair[5].astype(np.float64)
        couplings += couplings.transpose(1, 0, 3, 2)
        return Potts.from_parameters(fields, couplings, alphabet=letters, **settings)


def _lines(text: str) -> pd.DataFrame:
    try:
        lines = pd.read_csv(
            io.StringIO(text),
            sep=r"\s+",
            names=range(7),
            dtype=object,
            na_filter=False,
            comment="#",
            quoting=csv.QUOTE_NONE,
        )
    except pd.errors.ParserError:
        raise ValueError(_FORM) from None
    lengths = (lines != "").sum(axis=1)
    good = ((lines[0] == "J") & (lengths == 6)) | ((lines[0] == "h") & (lengths == 4))
    if not good.all():
        raise ValueError(f"{_FORM}, not {' '.join(lines[~good].iloc[0]).strip()[:60]!r}")
    if not (lines[0] == "h").any():
        raise ValueError("there are no 'h' lines, which come last: the file may be cut short")
    return lines


def _sites(column: Any) -> Indices:
    indices, words = pd.factorize(column)
    if not all(word.isdecimal() and len(word) < 10 and int(word) < _MAX_SITES for word in words):
        raise ValueError(f"sites must be whole numbers from 0 to {_MAX_SITES - 1:,}")
    return np.array([int(word) for word in words], dtype=np.int64)[indices]


def _alphabet_of(states: set[str]) -> str:
    for letters in sorted(ALPHABETS.values(), key=len):
        if states <= set(letters):
            return letters
    raise ValueError("the states are neither amino acids nor nucleotides: give the `alphabet`")
