"""Alignment files: FASTA, A2M, A3M and Stockholm in, FASTA out."""

import difflib
import re
import string
import sys
from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gibbsfit._alignment import (
    ALPHABETS,
    Alignment,
    alphabet_letters,
    decode,
    encode,
    letter_matrix,
    numbered_names,
)
from gibbsfit._arguments import choice
from gibbsfit._native import MISSING
from gibbsfit._types import FilePath
from gibbsfit.io._files import naming, read_lines, write_bytes

_WITHOUT_INSERTIONS = str.maketrans("", "", string.ascii_lowercase + ".")
_GAPS_AS_DASHES = str.maketrans(".~", "--")
_NOT_A_LETTER = re.compile(r"[^A-Za-z.~*?-]")
_PSEUDO_ROW = re.compile(r"(ss|sa|aa)_(pred|conf|dssp|cons)$")


class _Record(NamedTuple):
    name: str
    text: str


def read_alignment(
    path: FilePath,
    *,
    focus: str | None = None,
    alphabet: str | None = None,
    handle_unknown: Literal["missing", "drop"] = "missing",
    identity: float = 0.8,
    verbose: bool = True,
) -> Alignment:
    """Read aligned FASTA, A2M, A3M or Stockholm, told apart by content, compressed or not.

    Parameters
    ----------
    focus : str, optional
        A sequence's name, with or without its `/start-end`. Only the columns in which it has a
        residue are kept, and sites take its residue numbers.
    alphabet : str, optional
        "protein", "rna", "dna" or the letters in order. By default the letters decide.
    handle_unknown : "missing" or "drop"
        Whether a letter outside the alphabet is a missing cell, or drops its sequence.
    identity : float
        The share of equal sites from which sequences count as neighbours in the weights.
    verbose : bool
        Print the alignment's `notes`, which say what was left out, to standard error.
    """
    drop = choice("handle_unknown", handle_unknown, ("missing", "drop")) == "drop"
    notes: list[str] = []
    with naming(path):
        records, reference = _parse(read_lines(path), notes)
        _check_letters(records)
        rows, by_case = _match_columns(records, reference, notes)
        letters = letter_matrix([row.upper().translate(_GAPS_AS_DASHES) for row in rows])
        names = [record.name for record in records]
        alphabet = _guess_alphabet(letters) if alphabet is None else alphabet_letters(alphabet)
        letters = _with_one_of_t_and_u(letters, alphabet, notes)
        positions, focus_sequence = np.arange(1, letters.shape[1] + 1), None
        if focus is not None:
            row = _find_focus(names, focus)
            kept = letters[row] != ord("-")
            if not kept.any():
                raise ValueError(f"the focus sequence {names[row]} has only gaps")
            positions = _residue_numbers(records[row], reference, by_case)[kept]
            letters = letters[:, kept]
            focus_sequence = letters[row].tobytes().decode()
            notes.append(
                f"focus {names[row]}: residues {positions[0]} to {positions[-1]}; left out "
                f"{(~kept).sum()} columns in which it has a gap"
            )
        codes = encode(letters, alphabet)
        alignment = Alignment(codes, alphabet, names, positions, focus_sequence, identity, notes)
        alignment = _settle_unknown_letters(alignment, letters, drop)
    notes.insert(0, f"{len(alignment):,} sequences, {alignment.shape[1]} sites, states {alphabet}")
    if verbose:
        print(f"{path}: " + "\n  ".join(notes), file=sys.stderr)
    return alignment


def looks_like_alignment(head: bytes) -> bool:
    """Whether a file begins as FASTA or Stockholm does, in whatever encoding."""
    text = head.replace(b"\0", b"").decode("ascii", "ignore")
    fasta = r"([#;][^\r\n]*+\s++)*+>[^\r\n]*+\s++[A-Za-z.~*? -]++(\r|\n|$)"
    return bool(re.match(rf"\s*(# STOCKHOLM|{fasta})", text))


def _parse(lines: list[str], notes: list[str]) -> tuple[list[_Record], str | None]:
    lines = [line.strip() for line in lines]
    if next(filter(None, lines), "").startswith("# STOCKHOLM"):
        records, reference = _parse_stockholm(lines)
    else:
        records, reference = _parse_fasta(lines), None
    if pseudo := [record.name for record in records if _PSEUDO_ROW.match(record.name)]:
        notes.append(f"left out annotation rows: {', '.join(sorted(set(pseudo)))}")
        records = [record for record in records if not _PSEUDO_ROW.match(record.name)]
    if not any(record.text for record in records):
        raise ValueError("the file holds no sequences")
    return records, reference


def _parse_fasta(lines: list[str]) -> list[_Record]:
    entries: list[tuple[str, list[str]]] = []
    for number, line in enumerate(lines, 1):
        line = line.lstrip("\0")
        if line.startswith(">"):
            words = line[1:].split(maxsplit=1)
            entries.append((words[0] if words else f"sequence_{len(entries) + 1}", []))
        elif line and not line.startswith(("#", ";")):
            if not entries:
                raise ValueError(
                    f"line {number} comes before any '>name' line: this is not FASTA, A2M, A3M or "
                    "Stockholm"
                )
            entries[-1][1].extend(line.split())
    return [_Record(name, "".join(parts)) for name, parts in entries]


def _parse_stockholm(lines: list[str]) -> tuple[list[_Record], str | None]:
    if "//" not in lines:
        raise ValueError("the Stockholm file has no closing '//' line, so it may be cut short")
    end = lines.index("//")
    if any(line and not line.startswith("#") for line in lines[end + 1 :]):
        raise ValueError(f"a second alignment follows line {end + 1}; keep one in each file")
    parts: dict[str, list[str]] = {}
    reference: list[str] = []
    for number, line in enumerate(lines[:end], 1):
        words = line.split()
        if words[:2] == ["#=GC", "RF"]:
            reference += words[2:]
        elif words and not line.startswith("#"):
            if len(words) != 2:
                raise ValueError(f"line {number} should hold a name and a piece of sequence")
            parts.setdefault(words[0], []).append(words[1])
    records = [_Record(name, "".join(pieces)) for name, pieces in parts.items()]
    _check_lengths(records, [record.text for record in records])
    if records and reference and len("".join(reference)) != len(records[0].text):
        raise ValueError("the '#=GC RF' line is not as long as the sequences")
    # An empty reference marks Stockholm without RF, in which every column counts.
    return records, "".join(reference)


def _check_letters(records: list[_Record]) -> None:
    for name, text in records:
        if found := _NOT_A_LETTER.search(text):
            raise ValueError(
                f"sequence {name} has {found.group()!r} at column {found.start() + 1}, which is "
                "neither a letter nor a gap"
            )


def _check_lengths(records: list[_Record], rows: list[str]) -> None:
    lengths = Counter(map(len, rows))
    if len(lengths) > 1:
        usual, count = lengths.most_common(1)[0]
        odd = next(i for i, row in enumerate(rows) if len(row) != usual)
        raise ValueError(
            f"sequence {records[odd].name} has {len(rows[odd])} columns, but {count} of the "
            f"{len(rows)} have {usual}: the file is not aligned, or is cut short"
        )


def _match_columns(
    records: list[_Record], reference: str | None, notes: list[str]
) -> tuple[list[str], bool]:
    """The rows without their insertions, and whether lower case is what marked those."""
    texts = [record.text for record in records]
    if reference:
        kept = _reference_columns(reference)
        if not kept.any():
            raise ValueError("the '#=GC RF' line marks no column")
        notes.append(f"left out {(~kept).sum()} columns that the RF line marks as insertions")
        return [row.tobytes().decode() for row in letter_matrix(texts)[:, kept]], False
    joined = "".join(texts)
    if reference is None and joined.upper() != joined != joined.lower():
        matches = [text.translate(_WITHOUT_INSERTIONS) for text in texts]
        aligned_without = len(set(map(len, matches))) == 1 and bool(matches[0])
        if aligned_without or len(set(map(len, texts))) > 1:
            _check_lengths(records, matches)
            inserted = len(joined) - sum(map(len, matches)) - joined.count(".")
            notes.append(f"left out {inserted:,} lower-case letters as insertions (A2M or A3M)")
            return matches, True
        notes.append("lower case does not mark insertions here, and was read as upper case")
    _check_lengths(records, texts)
    return texts, False


def _reference_columns(reference: str) -> NDArray[np.bool_]:
    return np.array([mark not in ".-_~" for mark in reference])


def _guess_alphabet(letters: NDArray[np.uint8]) -> str:
    counts = np.bincount(letters[:: max(1, len(letters) // 1000)].ravel(), minlength=256)
    if counts[list(b"ACGTUN")].sum() < 0.9 * counts[ord("A") : ord("Z") + 1].sum():
        return ALPHABETS["protein"]
    return ALPHABETS["rna" if counts[ord("U")] > counts[ord("T")] else "dna"]


def _with_one_of_t_and_u(
    letters: NDArray[np.uint8], alphabet: str, notes: list[str]
) -> NDArray[np.uint8]:
    for name, written, meant in (("rna", "T", "U"), ("dna", "U", "T")):
        if alphabet == ALPHABETS[name] and (found := letters == ord(written)).any():
            notes.append(f"read {found.sum():,} {written} as {meant}")
            return np.where(found, np.uint8(ord(meant)), letters)
    return letters


def _find_focus(names: list[str], focus: str) -> int:
    if focus in names:
        return names.index(focus)
    rows = [i for i, name in enumerate(names) if focus in (name.split("/")[0], *name.split("|"))]
    if len(rows) > 1:
        choices = ", ".join(names[i] for i in rows[:5])
        raise ValueError(f"the focus {focus!r} fits several sequences; name one of {choices}")
    if not rows:
        nearest = difflib.get_close_matches(focus, names[:10_000], n=1) or names[:1]
        raise ValueError(f"no sequence is called {focus!r}; did you mean {nearest[0]!r}?")
    return rows[0]


def _residue_numbers(
    focus: _Record, reference: str | None, case_marks_insertions: bool
) -> NDArray[np.int64]:
    """The focus's residue number at each match column. Inserted residues count too."""
    span = re.search(r"/(\d{1,9})-\d+$", focus.name)
    residues = np.cumsum([letter not in ".-~" for letter in focus.text], dtype=np.int64)
    numbers = residues + (int(span[1]) - 1 if span else 0)
    if reference:
        return numbers[_reference_columns(reference)]
    if case_marks_insertions:
        return numbers[[not (letter.islower() or letter == ".") for letter in focus.text]]
    return numbers


def _settle_unknown_letters(
    alignment: Alignment, letters: NDArray[np.uint8], drop: bool
) -> Alignment:
    unknown = alignment.codes == MISSING
    if not unknown.any():
        return alignment
    rows = unknown.any(axis=1)
    counts = Counter(letters[unknown].tobytes().decode()).most_common()
    found = ", ".join(f"{count:,} {letter}" for letter, count in counts)
    if not drop:
        alignment.notes.append(f"unknown letters are missing cells: {found} in {rows.sum():,} rows")
        return alignment
    if rows.all():
        raise ValueError(f"every sequence has unknown letters ({found}), so none would be left")
    alignment.notes.append(f"left out {rows.sum():,} sequences with unknown letters: {found}")
    return alignment[~rows]


def write_fasta(
    sequences: Alignment | Iterable[str] | ArrayLike,
    path: FilePath,
    *,
    alphabet: str | None = None,
    names: Iterable[str] | None = None,
) -> None:
    """Write an alignment, strings, or rows of codes with their `alphabet`, as aligned FASTA."""
    write_bytes(path, fasta_text(sequences, alphabet, names).encode())


def fasta_text(
    sequences: Alignment | Iterable[str] | ArrayLike,
    alphabet: str | None = None,
    names: Iterable[str] | None = None,
) -> str:
    if isinstance(sequences, Alignment):
        rows, names = sequences.sequences, sequences.names if names is None else names
    elif (array := np.asarray(sequences)).ndim == 1 and array.dtype.kind in "UO":
        rows = [str(row) for row in array]
    else:
        if alphabet is None or array.ndim != 2 or array.dtype.kind not in "iu":
            raise ValueError("expected an Alignment, strings, or rows of codes and an `alphabet`")
        letters = alphabet_letters(alphabet)
        if not np.isin(array, [*range(len(letters)), MISSING]).all():
            raise ValueError(f"codes must be 0 to {len(letters) - 1} for the alphabet {letters}")
        rows = decode(array.astype(np.uint8), letters)
    titles = numbered_names(len(rows)) if names is None else [" ".join(n.split()) for n in names]
    if len(titles) != len(rows):
        raise ValueError(f"there are {len(titles)} names for {len(rows)} sequences")
    return "".join(f">{title}\n{row}\n" for title, row in zip(titles, rows, strict=True))
