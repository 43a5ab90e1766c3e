"""The dense Potts model on one alphabet, with contact and mutation scores."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gibbsfit import _native
from gibbsfit._alignment import Alignment, alphabet_letters, decode, numbered_names
from gibbsfit._arguments import finite_array, whole_number
from gibbsfit._density import DensityEstimator
from gibbsfit._encoding import Encoding
from gibbsfit._state import State
from gibbsfit._table import Table, as_table, blocks, coerced_to_numbers, distinct
from gibbsfit._types import Codes, Floats, Indices, RandomState
from gibbsfit._wording import listing

_MUTATION = re.compile(r"(\D)(\d+)(\D)")


@dataclass(kw_only=True, eq=False, repr=False)
class Potts(DensityEstimator):
    """All pairs of sites on one alphabet: p(x) ∝ exp(Σ h_i(x_i) + Σ_{i<j} J_ij(x_i, x_j)).

    The data is an array of integer codes, or a `gibbsfit.io.Alignment`. An alignment brings its
    sequence weights to `fit`, `log_likelihood`, `score` and `check` unless `sample_weight` is
    given. A model of an alignment also scores lists of strings, and `sample` gives an alignment.
    See `Estimator` for the other arguments and `DensityEstimator` for the calls.

    Parameters
    ----------
    n_states : int, optional
        The number of codes in an array; by default the largest code plus one.

    Attributes
    ----------
    fields_ : (L, q) array
    couplings_ : (L, L, q, q) array
        `couplings_[i, j]` is `couplings_[j, i].T`, and the diagonal blocks are zero.
    alphabet_ : str or None
    positions_ : (L,) array
        The number by which mutations name each site.
    focus_sequence_ : str or None
    """

    n_states: int | None = None
    categories: Any = None

    _kind = "Potts"

    @classmethod
    def from_parameters(
        cls,
        fields: Any,
        couplings: Any,
        *,
        alphabet: str | None = None,
        positions: Any = None,
        focus_sequence: str | None = None,
        **settings: Any,
    ) -> Self:
        """A model with the given h and J, shaped like `fields_` and `couplings_`.

        With an `alphabet` (its letters, "protein", "rna" or "dna") it is a model of sequences.
        `settings` go to the constructor.
        """
        n_sites, n_states = finite_array("fields", fields, (None, None)).shape
        details: dict[str, Any] = {"focus_sequence": focus_sequence}
        if alphabet is not None:
            details["alphabet"] = alphabet_letters(alphabet)
            if len(details["alphabet"]) != n_states:
                raise ValueError(f"the alphabet {alphabet!r} must have {n_states} letters")
        if positions is not None:
            details["positions"] = finite_array("positions", positions, (n_sites,)).astype(np.int64)
        state = State(Encoding.of([tuple(range(n_states))] * n_sites), details)
        return cls(**settings)._adopt(state, fields, couplings)

    @property
    def fields_(self) -> Floats:
        n_sites, n_states = self._shape
        return self.parameters_[: n_sites * n_states].reshape(n_sites, n_states)

    @property
    def couplings_(self) -> Floats:
        def symmetric() -> Floats:
            n_sites, n_states = self._shape
            couplings = np.zeros((n_sites, n_sites, n_states, n_states))
            first, second = np.triu_indices(n_sites, 1)
            couplings[first, second] = self._pair_tables
            couplings[second, first] = self._pair_tables.transpose(0, 2, 1)
            return couplings

        return self._state.cached("couplings", symmetric)

    @property
    def alphabet_(self) -> str | None:
        return self._state.details.get("alphabet")

    @property
    def positions_(self) -> Indices:
        return np.array(self._state.details.get("positions", range(1, self.n_features_in_ + 1)))

    @property
    def focus_sequence_(self) -> str | None:
        return self._state.details.get("focus_sequence")

    def contacts(self, *, gap: int | str | None = "auto") -> Floats:
        """Contact scores: a symmetric (L, L) array with a zero diagonal.

        A score is the Frobenius norm of a coupling block in the zero-sum gauge, without the gap
        state, less the average-product correction.

        Parameters
        ----------
        gap : int, None or "auto"
            The code of the gap. "auto" takes `-` in the alphabet; without an alphabet, code 0 if
            there are 21 or 5 states, as in the usual alphabets, and otherwise none.
        """
        n_sites, n_states = self._shape
        if gap == "auto":
            alphabet = self.alphabet_ or ("-" if n_states in (5, 21) else "")
            gap = alphabet.index("-") if "-" in alphabet else None
        if gap is not None and gap not in range(n_states):
            raise ValueError(f'gap must be a code below {n_states}, None or "auto", not {gap!r}')
        tables = self._pair_tables - self._pair_tables.mean(axis=1, keepdims=True)
        tables -= tables.mean(axis=2, keepdims=True)
        if gap is not None:
            tables[:, int(gap), :] = tables[:, :, int(gap)] = 0
        norms = np.zeros((n_sites, n_sites))
        norms[np.triu_indices(n_sites, 1)] = np.linalg.norm(tables, axis=(1, 2))
        norms += norms.T
        if norms.any():
            norms -= np.outer(norms.sum(axis=0), norms.sum(axis=0)) / norms.sum()
        np.fill_diagonal(norms, 0)
        return norms

    def top_contacts(self, top: int | None = None, *, min_separation: int = 5) -> pd.DataFrame:
        """The `top` pairs of `contacts`, or all, best first: sites `i` < `j` and their `score`.

        Sites are numbered as in `positions_`. Pairs fewer than `min_separation` apart are left
        out, since neighbours along the chain touch anyway.
        """
        first, second = np.triu_indices(self.n_features_in_, 1)
        sites, scores = self.positions_, self.contacts()[first, second]
        pairs = pd.DataFrame({"i": sites[first], "j": sites[second], "score": scores})
        apart = (pairs["j"] - pairs["i"]).abs() >= whole_number("min_separation", min_separation, 1)
        ranked = pairs[apart].sort_values(
            "score", ascending=False, kind="stable", ignore_index=True
        )
        return ranked if top is None else ranked.head(whole_number("top", top, 1))

    def score_mutations(self, mutations: Iterable[str], sequence: str | None = None) -> Floats:
        """log p(mutant) - log p(sequence) for each mutant: below 0 for a harmful one.

        Parameters
        ----------
        mutations : list of str
            Such as "A23G", in the numbering of `positions_`. "A23G,L40P" is a double mutant.
        sequence : str, optional
            The aligned sequence to mutate; by default the focus sequence.
        """
        alphabet = self._letters("score_mutations")
        sequence = sequence or self.focus_sequence_
        if sequence is None:
            raise ValueError("the model has no focus sequence; give the one to mutate as sequence=")
        mutations = [mutations] if isinstance(mutations, str) else list(mutations)
        rows = np.repeat(self._rows([sequence]), 1 + len(mutations), axis=0)
        if (rows[0] == _native.MISSING).any():
            raise ValueError(f"the sequence to mutate has letters outside {alphabet!r}")
        for row, mutant in zip(rows[1:], mutations, strict=True):
            changed = set()
            for mutation in re.split(r"[,:;/+\s]+", mutant.strip().upper()):
                if not (parts := _MUTATION.fullmatch(mutation)):
                    raise ValueError(f"cannot read the mutation {mutant!r}; write it like 'A23G'")
                column = self._column_at(int(parts[2]))
                if parts[1] != (present := alphabet[rows[0, column]]):
                    raise ValueError(f"{mutation}: the sequence has {present} at {parts[2]}")
                if column in changed:
                    raise ValueError(f"{mutant} changes site {parts[2]} twice")
                changed.add(column)
                row[column] = self._code(parts[3])
        potentials = self.distribution_.log_potential(rows)
        return np.asarray(potentials[1:] - potentials[0])

    def sample_sequences(
        self,
        n: int = 1,
        *,
        fixed: Mapping[int, str] | None = None,
        random_state: RandomState = None,
    ) -> list[str]:
        """`n` fresh sequences. `fixed` maps sites, numbered as in `positions_`, to their letters.

        `sample(given=...)` does the same, but counts sites from 0 like the arrays.
        """
        self._letters("sample_sequences")
        given = {self._column_at(site): letter for site, letter in (fixed or {}).items()}
        return list(self.sample(n, given=given or None, random_state=random_state).sequences)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    @property
    def _shape(self) -> tuple[int, int]:
        return self.n_features_in_, len(self._encoding.levels[0])

    @property
    def _pair_tables(self) -> Floats:
        n_sites, n_states = self._shape
        return self.parameters_[n_sites * n_states :].reshape(-1, n_states, n_states)

    def _new_state(self, X: Any, y: None) -> State:
        if _is_sequences(X):
            raise ValueError("fit takes no strings: use gibbsfit.io.Alignment.from_sequences")
        if isinstance(X, Alignment):
            details = {key: getattr(X, key) for key in ("alphabet", "positions", "focus_sequence")}
            return State(Encoding.of([tuple(range(len(X.alphabet)))] * X.codes.shape[1]), details)
        table = as_table(X)
        categories = (
            range(self._count_states(table)) if self.categories is None else self.categories
        )
        return State(Encoding.infer(table, categories, "shared"))

    def _count_states(self, table: Table) -> int:
        if self.n_states is not None:
            n_states = whole_number("n_states", self.n_states, 1)
        else:
            numbers, n_states = coerced_to_numbers(table), 2
            if numbers is None:
                raise TypeError(
                    "for Potts the argument must be an Alignment or codes, no string but a whole "
                    "number in each cell; for other labels give categories, or use MRF"
                )
            for _, block in blocks(numbers):
                codes = distinct(block)
                if min(codes, default=0) < 0:
                    raise ValueError("Negative values in data: codes start at 0, and NaN is a gap")
                if not all(float(code).is_integer() for code in codes):
                    raise ValueError("Potts takes whole numbers, but X has fractions or infinity")
                n_states = max(n_states, int(max(codes, default=0)) + 1)
        if n_states > _native.MAX_LEVELS:
            raise ValueError(
                f"codes must be below {_native.MAX_LEVELS}, but reach {n_states - 1}; "
                "mark a missing cell with NaN, or give the Alignment itself"
            )
        return n_states

    def _structure(self, state: State) -> dict[str, Any]:
        return {"kind": "potts", "levels": state.encoding.n_levels}

    def _flatten(self, fields: Any, couplings: Any) -> Floats:
        n_sites, n_states = self._shape
        couplings = finite_array("couplings", couplings, (n_sites, n_sites, n_states, n_states))
        first, second = np.triu_indices(n_sites, 1)
        upper, lower = couplings[first, second], couplings[second, first].transpose(0, 2, 1)
        if couplings.diagonal().any() or not np.allclose(upper, lower, rtol=1e-6, atol=1e-9):
            raise ValueError(
                "couplings[i, j] must be couplings[j, i].T, and zero for i = j; "
                "for one triangle J, give J + J.transpose(1, 0, 3, 2)"
            )
        return np.concatenate([finite_array("fields", fields, self._shape).ravel(), upper.ravel()])

    def _rows(self, X: Any) -> Codes:
        if _is_sequences(X):
            X = Alignment.from_sequences(X, self._letters("reading sequences"))
        if not isinstance(X, Alignment):
            return super()._rows(X)
        if len(X.alphabet) != self._shape[1] or self.alphabet_ not in (None, X.alphabet):
            mine = self.alphabet_ or f"{self._shape[1]} states"
            raise ValueError(f"the alignment's alphabet is {X.alphabet}, but the model has {mine}")
        self._check_width(X.codes)
        return np.ascontiguousarray(X.codes, dtype=np.uint8)

    def _weights(self, X: Any, sample_weight: Any) -> Any:
        is_weighted = sample_weight is None and isinstance(X, Alignment)
        return X.weights if is_weighted else sample_weight

    def _given(self, given: Any) -> Codes:
        if self.alphabet_ and isinstance(given, Mapping):
            given = {i: self._code(x) if isinstance(x, str) else x for i, x in given.items()}
        return super()._given(given)

    def _labelled(self, rows: Codes, like: Any = None) -> Any:
        alphabet = self.alphabet_
        if isinstance(like, Alignment):
            return replace(like, codes=rows)
        if _is_sequences(like):
            return decode(rows, self._letters("writing sequences"))
        if like is None and alphabet:
            names = numbered_names(len(rows))
            return Alignment(rows, alphabet, names, self.positions_, self.focus_sequence_)
        return super()._labelled(rows, like)

    def _letters(self, purpose: str) -> str:
        if self.alphabet_ is None:
            raise ValueError(f"{purpose} needs an alphabet: fit the model on an Alignment")
        return self.alphabet_

    def _code(self, letter: str) -> int:
        alphabet = self._letters("a letter")
        if letter not in list(alphabet):
            raise ValueError(f"the letter {letter!r} is not in the alphabet {alphabet!r}")
        return alphabet.index(letter)

    def _column_at(self, position: int) -> int:
        columns = self._state.cached(
            "columns", lambda: {site: i for i, site in enumerate(self.positions_.tolist())}
        )
        if position not in columns:
            raise ValueError(f"the model has no site {position!r}; it has {listing(columns)}")
        return columns[position]


def _is_sequences(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and all(isinstance(row, str) for row in X)
