"""The calls of every model of a table: fitting, scoring, sampling and filling gaps."""

import json
import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from gibbsfit import _fitting, _native
from gibbsfit._arguments import choice, row_weights, seed_from, whole_number
from gibbsfit._check import CheckReport, compare_moments
from gibbsfit._encoding import PerVariable
from gibbsfit._estimate import Estimate, heed, inference_options, mean_estimate
from gibbsfit._estimator import Data, Estimator
from gibbsfit._fitting import Callback
from gibbsfit._table import Table, as_table
from gibbsfit._types import Codes, Floats, RandomState

# Marginals are taken for about this many numbers at a time.
_MARGINALS_AT_ONCE = 1 << 22


class DensityEstimator(Estimator):
    """The calls of every estimator but `CRF`. See `Estimator` for the shared arguments.

    A table `X` is an array, a sparse matrix or a DataFrame, whose columns are matched by name.
    NaN or None is a missing cell. Rows come back as a DataFrame or a dense array, in their labels.
    A call that draws takes a `random_state`; without one, the model's own stream advances.
    """

    def fit(
        self,
        X: Any,
        y: None = None,
        *,
        sample_weight: Any = None,
        validation: Any = None,
        callback: Callback | None = None,
    ) -> Self:
        """Learn the parameters. Missing cells are summed out; no row is dropped or held out.

        Parameters
        ----------
        X : table
        y : ignored
        sample_weight : array, optional
            A weight of 3 is three copies of the row.
        validation : table, optional
            Rows whose likelihood selects the model that is kept, and may stop training.
        callback : callable, optional
            Called with the model after every update. Returning True stops training.
        """
        _fitting.fit(self, X, None, sample_weight, validation, callback)
        self._note_training(X, sample_weight)
        return self

    def partial_fit(self, X: Any, y: None = None, *, sample_weight: Any = None) -> Self:
        """Make one pass over `X`, keeping particles and optimiser from the previous call.

        The first call fixes the levels, so declare in `categories` any that it may not show.
        Budgets and checkpoints do not apply.
        """
        _fitting.partial_fit(self, X, None, sample_weight)
        self._note_training(None, None)  # A chunk may be new rows or the same ones again.
        return self

    @property
    def distribution_(self) -> _native.Distribution:
        """The model in the form that `gibbsfit.particles` takes."""
        state, threads = self._state, self._threads
        return state.cached(
            ("distribution", threads),
            lambda: _native.Distribution(
                self._native_model(), state.parameters, state.reference, threads
            ),
        )

    def log_partition(
        self,
        *,
        method: str = "auto",
        precision: float | None = None,
        random_state: RandomState = None,
    ) -> Estimate:
        """log Z, in nats. It is computed once for a fitted model, unless a seed is given.

        Parameters
        ----------
        method : {"auto", "exact", "anneal"}
            "auto" is exact where that is feasible.
        precision : float, optional
            The standard error at which annealing may stop.
        random_state : optional
            Makes a fresh estimate.
        """
        state, options = self._state, inference_options(method, precision)
        if random_state is not None:
            result = self.distribution_.log_partition(*options, seed_from(random_state))
        elif (known := state.log_partitions.get(options)) is not None:
            result = known
        else:
            result = self.distribution_.log_partition(*options, state.seed)
            state.log_partitions[options] = result
        return Estimate(*result[:3], heed(result[3]))

    def log_likelihood(
        self,
        X: Any,
        *,
        sample_weight: Any = None,
        method: str = "auto",
        precision: float | None = None,
        random_state: RandomState = None,
    ) -> Estimate:
        """The mean log-probability of the rows, in nats. The options are `log_partition`'s."""
        rows = self._rows(X)
        method, precision = inference_options(method, precision)
        # Annealing a few gaps would only add noise to an annealed log Z.
        gap_method = "exact" if method == "exact" else "auto"
        evidence = self.distribution_.log_evidence(rows, gap_method, precision)
        mean = mean_estimate(*evidence, self._weights(X, sample_weight))
        log_z = self.log_partition(method=method, precision=precision, random_state=random_state)
        return Estimate(
            mean.value - log_z.value,
            math.hypot(mean.stderr, log_z.stderr),
            "exact" if mean.method == log_z.method == "exact" else "anneal",
            mean.reliable and log_z.reliable,
        )

    def score_samples(self, X: Any) -> Floats:
        """The normalised log-probability of each row, its missing cells summed out."""
        rows = self._rows(X)
        values, _, _, advice = self.distribution_.log_evidence(rows, "auto", None)
        heed(advice)
        return values - self.log_partition().value

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """The mean of `score_samples`."""
        return self.log_likelihood(X, sample_weight=sample_weight).value

    def sample(
        self,
        n: int = 1,
        *,
        given: Mapping[Any, Any] | None = None,
        random_state: RandomState = None,
    ) -> Any:
        """`n` fresh draws from equilibrium. `given` maps variables to the levels they must have."""
        return self._labelled(self._draw(n, given, random_state))

    def gibbs(self, X: Any, n_sweeps: int = 1, *, random_state: RandomState = None) -> Any:
        """The complete rows `X` after `n_sweeps` Gibbs sweeps."""
        n_sweeps, seed = whole_number("n_sweeps", n_sweeps), self._state.next_seed(random_state)
        return self._labelled(self.distribution_.gibbs(self._rows(X), n_sweeps, seed), X)

    def marginals(
        self, given: Mapping[Any, Any] | None = None, *, random_state: RandomState = None
    ) -> PerVariable:
        """Each variable's probabilities, exact where feasible, given the levels of some.

        Returns a list of vectors in the order of `categories_`. For a model of a DataFrame they are
        Series indexed by level, and a column's name finds its own.
        """
        encoding, row = self._encoding, self._given(given)
        flat = self.distribution_.marginals(row[np.newaxis], self._state.next_seed(random_state))
        vectors: list[Any] = encoding.split(flat[0])
        if encoding.names:
            vectors = [
                pd.Series(vector, index=encoding.labels(column), name=encoding.names[column])
                for column, vector in enumerate(vectors)
            ]
        return PerVariable(vectors, encoding.variables)

    def impute(
        self,
        X: Any,
        *,
        decode: str = "marginal",
        draws: int | None = None,
        random_state: RandomState = None,
    ) -> Any:
        """A copy of `X` with its missing cells filled.

        Parameters
        ----------
        X : table
        decode : {"marginal", "joint"}
            The likeliest level of each cell by itself, which gets most cells right, or the
            likeliest completion of each row, which is approximate where inference is.
        draws : int, optional
            Return instead a list of this many tables, with the gaps drawn at random.
        random_state : optional
        """
        decode = choice("decode", decode, ("marginal", "joint"))
        rows, seed = self._rows(X), self._state.next_seed(random_state)
        if draws is not None:
            tables = self.distribution_.complete(rows, whole_number("draws", draws, 1), seed)
            return [self._labelled(table, X) for table in tables]
        filled = rows.copy()
        incomplete = np.flatnonzero((rows == _native.MISSING).any(axis=1))
        step = math.ceil(_MARGINALS_AT_ONCE / sum(self._encoding.n_levels))
        fill = self.distribution_.mode if decode == "joint" else self._likeliest_levels
        for start in range(0, len(incomplete), step):
            chosen = incomplete[start : start + step]
            filled[chosen] = fill(rows[chosen], seed ^ start)
        return self._labelled(filled, X)

    def check(
        self,
        X: Any,
        *,
        sample_weight: Any = None,
        n_samples: int = 5000,
        random_state: RandomState = None,
    ) -> CheckReport:
        """Compare means, pairs, triplets and activity of `X` with those of fresh samples.

        Missing cells are left out of each statistic, which assumes that they fall at random.
        """
        rows, seed = self._rows(X), self._state.next_seed(random_state)
        weights = row_weights(self._weights(X, sample_weight), len(rows))
        samples = self._draw(whole_number("n_samples", n_samples, 2), None, seed)
        return compare_moments(rows, weights, samples, self._encoding.n_levels, seed)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "density_estimator"
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.categorical = getattr(self, "binarize", None) is None
        return tags

    def _native_model(self) -> _native.Model:
        return _native.Model(json.dumps(self._state.structure))

    def _data(self, X: Any, y: None, sample_weight: Any) -> tuple[Data, int]:
        model, rows = self._native_model(), self._rows(X)
        weights = row_weights(self._weights(X, sample_weight), len(rows))
        return _native.Dataset(model, rows, weights), len(rows)

    def _validation_data(self, validation: Any) -> Data:
        return self._data(validation, None, None)[0]

    def _table(self, X: Any) -> Table:
        """`X` as a table of this model's variables."""
        return as_table(X)

    def _note_training(self, X: Any, sample_weight: Any) -> None:
        """Keep what later calls need to know of the training data, which is None if unknown."""

    def _given(self, given: Any) -> Codes:
        return self._encoding.encode_given(given)

    def _rows(self, X: Any) -> Codes:
        encoding, table = self._encoding, self._table(X)
        self._check_width(table)
        return self._encode(table, encoding)

    def _labelled(self, rows: Codes, like: Any = None) -> Any:
        """Rows in the form of the user's `like`, else of the training data."""
        return self._encoding.decode(rows, None if like is None else as_table(like))

    def _draw(self, n: int, given: Any, random_state: RandomState) -> Codes:
        n, seed = whole_number("n", n, 1), self._state.next_seed(random_state)
        rows, advice = self.distribution_.sample(
            n, None if given is None else self._given(given), seed
        )
        heed(advice)
        return rows

    def _likeliest_levels(self, rows: Codes, seed: int) -> Codes:
        marginals = self._encoding.split(self.distribution_.marginals(rows, seed))
        likeliest = np.stack([marginal.argmax(axis=1) for marginal in marginals], axis=1)
        return np.where(rows == _native.MISSING, likeliest, rows).astype(np.uint8)
