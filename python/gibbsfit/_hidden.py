"""`transform`, for the models that have hidden variables."""

from typing import Any

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from gibbsfit._density import DensityEstimator
from gibbsfit._types import Floats


class HiddenLayer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, DensityEstimator):  # type: ignore[misc]
    """A model whose hidden variables serve as features."""

    def transform(self, X: Any) -> Floats:
        """The probabilities of the hidden variables given each row, averaged over its gaps.

        A variable with two states has one column, for state 1. Otherwise each state has one.
        """
        return self._hidden_probabilities(X)

    def _hidden_probabilities(self, X: Any) -> Floats:
        rows = self._rows(X)
        by_state = self.distribution_.hidden_probabilities(rows, self._state.seed)
        n_rows, n_hidden, n_states = by_state.shape
        if n_states == 2:
            return by_state[:, :, 1].copy()
        return by_state.reshape(n_rows, n_hidden * n_states)
