"""What the two binary models share: thresholding numbers, and inferring off and on."""

import math
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from gibbsfit._density import DensityEstimator
from gibbsfit._encoding import Encoding
from gibbsfit._levels import Levels, declared_levels
from gibbsfit._native import MISSING
from gibbsfit._state import State
from gibbsfit._table import Table, as_table, blocks, coerced_to_numbers, in_order, names_of
from gibbsfit._types import Codes


class BinaryEstimator(DensityEstimator):
    """A model whose variables are off or on."""

    binarize: float | None
    categories: Any

    def _new_state(self, X: Any, y: None) -> State:
        table = as_table(X)
        if self.binarize is None:
            return State(Encoding.infer(table, self.categories, "binary"))
        return self._zero_one_state(table)

    @staticmethod
    def _zero_one_state(table: Table) -> State:
        n = table.shape[1]
        return State(Encoding([(0, 1)] * n, [np.dtype(np.int64)] * n, names_of(table)))

    def _with_parameters(self, labelled: Any, n: int, usual: Levels, *arrays: Any) -> Self:
        """Become fitted on `n` variables, which are named if `labelled` is a Series."""
        names = labelled.index.tolist() if isinstance(labelled, pd.Series) else None
        declared = declared_levels(self.categories, names or list(range(n)))
        usual = usual if self.binarize is None else (0, 1)
        levels = [declared.get(column, usual) for column in range(n)]
        if any(len(pair) != 2 for pair in levels):
            raise ValueError("categories must give two levels, off and on, to each variable")
        return self._adopt(State(Encoding.of(levels, names)), *arrays)

    def _encode(self, table: Table, encoding: Encoding | None = None) -> Codes:
        threshold = self.binarize
        if threshold is None:
            return super()._encode(table, encoding)
        if isinstance(threshold, bool) or not isinstance(threshold, Real) or math.isnan(threshold):
            raise ValueError(f"binarize must be a threshold such as 0.5, not {threshold!r}")
        numbers = coerced_to_numbers(in_order(table, self._encoding.names))
        if numbers is None:
            raise TypeError("binarize needs numbers: each argument must be no string but a number")
        codes = np.empty(numbers.shape, dtype=np.uint8)
        for rows, block in blocks(numbers):
            codes[rows] = block > threshold
            if block.dtype.kind == "f" and not np.isfinite(block).all():
                if np.isinf(block).any():
                    raise ValueError("X holds infinity; mark a missing cell with NaN")
                codes[rows][np.isnan(block)] = MISSING
        return codes
