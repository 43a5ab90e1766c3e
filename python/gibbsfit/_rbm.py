"""The restricted Boltzmann machine."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from gibbsfit import _native
from gibbsfit._arguments import finite_array, row_weights, whole_number
from gibbsfit._binary import BinaryEstimator
from gibbsfit._estimator import Data
from gibbsfit._hidden import HiddenLayer
from gibbsfit._state import State
from gibbsfit._table import (
    Table,
    as_table,
    blocks,
    coerced_to_numbers,
    dtypes_of,
    in_order,
    is_sparse,
)
from gibbsfit._types import Floats


@dataclass(eq=False, repr=False)
class RBM(HiddenLayer, BinaryEstimator):
    """Binary visible and hidden units: p(v, h) ∝ exp(a·v + b·h + hᵀWv), with units 0 or 1.

    In training a value between 0 and 1 is a probability, drawn afresh for each minibatch.
    `transform` takes such values too, but they have no likelihood.
    See `Estimator` for the other arguments and `DensityEstimator` for the calls.

    Parameters
    ----------
    n_hidden : int
    binarize : float, optional
        Read numbers above this threshold as 1 and the others as 0.

    Attributes
    ----------
    components_ : (H, D) array
    intercept_visible_ : (D,) array
    intercept_hidden_ : (H,) array
    """

    n_hidden: int = 16
    binarize: float | None = None
    _: KW_ONLY
    categories: Any = None

    _kind = "RBM"

    @classmethod
    def from_parameters(
        cls, components: Any, intercept_visible: Any, intercept_hidden: Any, **settings: Any
    ) -> Self:
        """A model with the given W, a and b. `settings` go to the constructor."""
        n_hidden, n_visible = finite_array("components", components, (None, None)).shape
        arrays = components, intercept_visible, intercept_hidden
        model = cls(**{"n_hidden": n_hidden, **settings})
        return model._with_parameters(intercept_visible, n_visible, (0, 1), *arrays)

    @classmethod
    def from_sklearn(cls, model: Any, **settings: Any) -> Self:
        """A copy of a fitted `sklearn.neural_network.BernoulliRBM`."""
        check_is_fitted(model)
        visible = model.intercept_visible_
        if hasattr(model, "feature_names_in_"):
            visible = pd.Series(visible, index=model.feature_names_in_)
        return cls.from_parameters(model.components_, visible, model.intercept_hidden_, **settings)

    @property
    def components_(self) -> Floats:
        n_visible, n_hidden = self.n_features_in_, self._n_features_out
        return self.parameters_[n_visible + n_hidden :].reshape(n_visible, n_hidden).T

    @property
    def intercept_visible_(self) -> Floats:
        return self.parameters_[: self.n_features_in_]

    @property
    def intercept_hidden_(self) -> Floats:
        return self.parameters_[self.n_features_in_ :][: self._n_features_out]

    @property
    def _n_features_out(self) -> int:
        return int(self._state.structure["n_hidden"])

    def _new_state(self, X: Any, y: None) -> State:
        table = as_table(X)
        if self._probabilities(table) is None:
            return super()._new_state(table, y)
        return self._zero_one_state(table)

    def _structure(self, state: State) -> dict[str, Any]:
        n_hidden = whole_number("n_hidden", self.n_hidden)
        return {"kind": "rbm", "n_visible": state.encoding.n_variables, "n_hidden": n_hidden}

    def _flatten(self, components: Any, intercept_visible: Any, intercept_hidden: Any) -> Floats:
        n_visible, n_hidden = self.n_features_in_, self._n_features_out
        return np.concatenate(
            [
                finite_array("intercept_visible", intercept_visible, (n_visible,)),
                finite_array("intercept_hidden", intercept_hidden, (n_hidden,)),
                finite_array("components", components, (n_hidden, n_visible)).T.ravel(),
            ]
        )

    def _data(self, X: Any, y: None, sample_weight: Any) -> tuple[Data, int]:
        numbers = self._matching_probabilities(X)
        if numbers is None:
            return super()._data(X, y, sample_weight)
        numbers = numbers.astype(np.float32, copy=False)
        cells = np.ascontiguousarray(numbers.toarray() if is_sparse(numbers) else numbers)
        weights = row_weights(sample_weight, len(cells))
        return _native.Dataset.from_probabilities(self._native_model(), cells, weights), len(cells)

    def _hidden_probabilities(self, X: Any) -> Floats:
        numbers = self._matching_probabilities(X)
        if numbers is None:
            return super()._hidden_probabilities(X)
        # The probabilities stand in for the units, as in scikit-learn.
        hidden: Floats = expit(numbers @ self.components_.T + self.intercept_hidden_)
        if np.isnan(hidden).any():
            raise ValueError("transform takes probabilities or missing cells, but not both")
        return hidden

    def _matching_probabilities(self, X: Any) -> Table | None:
        encoding, table = self._encoding, as_table(X)
        self._check_width(table)
        numbers = self._probabilities(in_order(table, encoding.names))
        return numbers if numbers is not None and set(encoding.levels) == {(0, 1)} else None

    def _probabilities(self, table: Table) -> Table | None:
        """The table's numbers, if they lie from 0 to 1 and some lie between."""
        if self.binarize is not None or self.categories is not None:
            return None
        if not any(dtype.kind in "fO" for dtype in set(dtypes_of(table))):
            return None
        numbers, has_fractions = coerced_to_numbers(table), False
        if numbers is None:
            return None
        for _, block in blocks(numbers):
            if ((block < 0) | (block > 1)).any():
                return None
            has_fractions = has_fractions or bool(((block > 0) & (block < 1)).any())
        return numbers if has_fractions else None
