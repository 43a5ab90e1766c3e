"""Aligned sequences as level codes, with their weights and numbering."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbsfit import _native

ALPHABETS = {"protein": "-ACDEFGHIKLMNPQRSTVWY", "rna": "-ACGU", "dna": "-ACGT"}


@dataclass(frozen=True, eq=False, repr=False)
class Alignment:
    """Sequences of one length over one alphabet: what `Potts.fit` takes.

    Indexing with a slice, a mask or a list of rows gives the alignment of those rows.

    Attributes
    ----------
    codes : (sequences, sites) array of uint8
        Indices into `alphabet`; 255 marks an unknown letter, which is a missing cell.
    alphabet : str
        The letter of each code. The gap `-` is a state like any other.
    names : list of str
    positions : (sites,) array of int
        The number of each site: its residue number in the focus sequence, else 1, 2, ...
    focus_sequence : str or None
        The focus sequence's letter at each site.
    identity : float
        The share of equal sites from which two sequences count as neighbours in `weights`.
    notes : list of str
        What the reader did to the file.
    """

    codes: NDArray[np.uint8]
    alphabet: str
    names: list[str]
    positions: NDArray[np.int64]
    focus_sequence: str | None = None
    identity: float = 0.8
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.codes.shape != (len(self.names), len(self.positions)):
            raise ValueError(
                f"codes has shape {self.codes.shape}, but there are {len(self.names)} names and "
                f"{len(self.positions)} positions"
            )
        if not 0 < self.identity <= 1:
            raise ValueError(f"identity must be above 0 and at most 1, not {self.identity}")

    @classmethod
    def from_sequences(
        cls, sequences: Sequence[str], alphabet: str = "protein", names: Iterable[str] | None = None
    ) -> "Alignment":
        """Encode aligned strings. `alphabet` is "protein", "rna", "dna" or the letters in order."""
        lengths = sorted({len(sequence) for sequence in sequences})
        if isinstance(sequences, str) or len(lengths) != 1:
            raise ValueError(f"expected a list of sequences of one length, not lengths {lengths}")
        alphabet = alphabet_letters(alphabet)
        codes = encode(letter_matrix([sequence.upper() for sequence in sequences]), alphabet)
        names = numbered_names(len(codes)) if names is None else list(names)
        return cls(codes, alphabet, names, np.arange(1, lengths[0] + 1))

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        """One over the number of sequences, itself included, with at least `identity` in common."""
        return _native.sequence_weights(np.ascontiguousarray(self.codes), self.identity)

    @property
    def n_effective(self) -> float:
        """The sum of the weights."""
        return float(self.weights.sum())

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.names), len(self.positions)

    @property
    def sequences(self) -> list[str]:
        """The rows as strings, an unknown letter being X (N among nucleotides)."""
        return decode(self.codes, self.alphabet)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        codes = np.asarray(self.codes, dtype)
        return codes.copy() if copy else codes

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, rows: Any) -> "Alignment":
        chosen = np.atleast_1d(np.arange(len(self))[rows])
        return replace(self, codes=self.codes[chosen], names=[self.names[i] for i in chosen])

    def __repr__(self) -> str:
        return f"Alignment({len(self)} sequences, {self.shape[1]} sites, {self.alphabet!r})"


def alphabet_letters(alphabet: str) -> str:
    """The letters of an alphabet given by name or spelt out."""
    letters = ALPHABETS.get(alphabet.lower(), alphabet)
    distinct = len(set(letters)) == len(letters) > 1
    if not (distinct and letters.isascii() and letters == letters.upper()):
        raise ValueError(
            f"alphabet must be one of {', '.join(ALPHABETS)}, or distinct upper-case letters such "
            f"as '-ACGT', not {alphabet!r}"
        )
    return letters


def numbered_names(count: int) -> list[str]:
    return [f"sequence_{number}" for number in range(1, count + 1)]


def letter_matrix(sequences: Sequence[str]) -> NDArray[np.uint8]:
    """The ASCII values of sequences of one length."""
    letters = np.frombuffer("".join(sequences).encode("ascii", "replace"), dtype=np.uint8)
    return letters.reshape(len(sequences), len(sequences[0]))


def encode(letters: NDArray[np.uint8], alphabet: str) -> NDArray[np.uint8]:
    code_of = np.full(256, _native.MISSING, dtype=np.uint8)
    code_of[list(alphabet.encode())] = np.arange(len(alphabet))
    return code_of[letters]


def decode(codes: NDArray[np.uint8], alphabet: str) -> list[str]:
    unknown = next((letter for letter in "NX" if letter not in alphabet), "?")
    letter_of = np.frombuffer(alphabet.ljust(256, unknown).encode(), dtype=np.uint8)
    return [row.tobytes().decode() for row in letter_of[codes]]
