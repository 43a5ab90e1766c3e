"""Conditional random fields: labels given real features."""

import json
from dataclasses import KW_ONLY, dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import ClassifierTags

from gibbsfit import _fitting, _native
from gibbsfit._arguments import choice, flag, row_weights
from gibbsfit._edges import edges_of
from gibbsfit._encoding import Encoding
from gibbsfit._estimate import Estimate, heed, inference_options, mean_estimate
from gibbsfit._estimator import Data, Estimator
from gibbsfit._examples import Features, is_single_label, read_features, read_labels
from gibbsfit._fitting import Callback
from gibbsfit._state import State
from gibbsfit._types import Floats


@dataclass(eq=False, repr=False)
class CRF(Estimator):
    """Interacting labels given features: p(y | x) ∝ exp(Σ_i (b + Wx)_i[y_i] + Σ_ij T_ij[y_i, y_j]).

    Labels may have any levels, and NaN or None where they are missing. The default penalty suits
    standardised features. See `Estimator` for the other arguments; `categories` are the labels'.

    Parameters
    ----------
    graph : None, list of pairs, "chain" or "grid"
        With None (all pairs) or a graph on the labels, X is a dense or sparse (examples, features)
        table and Y is (examples, labels). For "chain", X is a list of dense or sparse (length,
        features) tables and Y a list of sequences. For "grid", X holds (height, width, features)
        arrays and Y (height, width) arrays. Chains and grids share weights, and may differ in size.
    contrast : bool
        For "grid": let labels agree more where the image is smooth. Each edge gains a third table,
        times exp(-d² / 2m), where d is the distance between the features of its two pixels and m
        the mean of d² over the image's edges.

    Attributes
    ----------
    coef_ : (states, features) array
        A row for each level of each label; for chains and grids, for each level.
    intercept_ : (states,) array
    tables_ : dict
        The table of each pair of labels; of "transition" (previous, next) for chains; of
        "horizontal" and "vertical" for grids, and of "similar" with `contrast`.
    """

    graph: Any = None
    _: KW_ONLY
    contrast: bool = False
    categories: Any = None

    _kind = "CRF"

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        validation: tuple[Any, Any] | None = None,
        callback: Callback | None = None,
    ) -> Self:
        """Learn the weights from features `X` and labels `y`.

        `validation` is a pair of features and labels. The rest is as in `DensityEstimator.fit`.
        """
        _fitting.fit(self, X, y, sample_weight, validation, callback)
        return self

    def partial_fit(self, X: Any, y: Any, *, sample_weight: Any = None) -> Self:
        """Make one pass over the examples, keeping the optimiser from the previous call."""
        _fitting.partial_fit(self, X, y, sample_weight)
        return self

    def predict(self, X: Any, decode: str = "joint") -> Any:
        """Labels in the form of the training labels.

        "joint" gives the likeliest labelling of each example, and is approximate where inference
        is. "marginal" gives each label's likeliest level, which gets most single labels right.
        """
        features, encoding = self._features(X), self._encoding
        if choice("decode", decode, ("joint", "marginal")) == "joint":
            codes = self._native_model().modes(self.parameters_, self._examples(features))
        else:
            likeliest = [marginal.argmax(axis=1) for marginal in self._marginals(features)]
            codes = np.stack(likeliest, axis=1).astype(np.uint8)
        labels = encoding.decode(codes.reshape(-1, encoding.n_variables))
        if features.shapes is not None:
            return features.by_example(labels[:, 0])
        if self._state.details["single_label"]:
            return np.asarray(labels)[:, 0]
        is_indexed = isinstance(X, pd.DataFrame) and encoding.names
        return labels.set_axis(X.index) if is_indexed else labels

    def predict_proba(self, X: Any) -> Any:
        """Each label's probabilities, in the order of `categories_`.

        Binary labels give the probability of their second level, in the shape of the labels.
        Otherwise chains and grids gain a last axis of levels, and a table of labels gives a list
        with an (examples, levels) array for each. One-dimensional labels give that array alone.
        """
        features = self._features(X)
        marginals = self._marginals(features)
        is_binary = set(self._encoding.n_levels) == {2}
        if features.shapes is not None:
            return features.by_example(marginals[0][:, 1] if is_binary else marginals[0])
        if self._state.details["single_label"]:
            return marginals[0]
        return np.stack([p[:, 1] for p in marginals], axis=1) if is_binary else marginals

    def log_likelihood(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        method: str = "auto",
        precision: float | None = None,
    ) -> Estimate:
        """The mean of log p(y | x) over the examples, in nats, missing labels summed out.

        The options are those of `DensityEstimator.log_partition`.
        """
        return mean_estimate(*self._log_likelihoods(X, y, method, precision), sample_weight)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The value of `log_likelihood`."""
        return self.log_likelihood(X, y, sample_weight=sample_weight).value

    def score_examples(self, X: Any, y: Any) -> Floats:
        """log p(y | x) for each example."""
        values, _, _, advice = self._log_likelihoods(X, y, "auto", None)
        heed(advice)
        return values

    @property
    def n_features_in_(self) -> int:
        return int(self._state.details["n_features"])

    @property
    def intercept_(self) -> Floats:
        return self.parameters_[: sum(self._encoding.n_levels)]

    @property
    def coef_(self) -> Floats:
        n_weights = self.n_features_in_ * len(self.intercept_)
        return self.parameters_[-n_weights:].reshape(self.n_features_in_, -1).T

    @property
    def tables_(self) -> dict[Any, Floats]:
        graph, names, levels = self._graph, self._encoding.variables, self._encoding.n_levels
        shapes: dict[Any, tuple[int, int]]
        if graph["form"] == "labels":
            edges = graph.get("edges")
            edges = combinations(range(len(levels)), 2) if edges is None else edges
            shapes = {(names[i], names[j]): (levels[i], levels[j]) for i, j in edges}
        else:
            keys = ["transition"] if graph["form"] == "chain" else ["horizontal", "vertical"]
            keys += ["similar"] if graph.get("contrast") else []
            shapes = dict.fromkeys(keys, (levels[0], levels[0]))
        tables, rest = {}, self.parameters_[sum(levels) :]
        for key, (height, width) in shapes.items():
            values, rest = np.split(rest, [height * width])
            tables[key] = values.reshape(height, width)
        return tables

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = tags.target_tags.multi_output = True
        tags.classifier_tags = ClassifierTags(multi_label=True)
        return tags

    @property
    def _form(self) -> str:
        """What the settings ask for."""
        is_named = isinstance(self.graph, str)
        return choice("graph", self.graph, ("chain", "grid")) if is_named else "labels"

    @property
    def _graph(self) -> Any:
        """What was fitted."""
        return self._state.structure["graph"]

    @property
    def _input_names(self) -> list[Any] | None:
        return self._state.details.get("feature_names")

    def _new_state(self, X: Any, y: Any) -> State:
        features = read_features(X, self._form, None)
        encoding = Encoding.infer(read_labels(y, features), self.categories, "own")
        details = {
            "n_features": features.matrix.shape[1],
            "feature_names": features.names,
            "single_label": features.shapes is None and is_single_label(y),
        }
        if details["single_label"]:
            encoding = Encoding(encoding.levels, encoding.dtypes)
        return State(encoding, details)

    def _structure(self, state: State) -> dict[str, Any]:
        levels = state.encoding.n_levels
        graph: dict[str, Any] = {"form": self._form, "levels": levels[0]}
        if flag("contrast", self.contrast) and self._form != "grid":
            raise ValueError('contrast compares neighbouring pixels, so it needs graph="grid"')
        if self._form == "grid":
            graph["contrast"] = bool(self.contrast)
        if self._form == "labels":
            edges = None if self.graph is None else edges_of(self.graph, state.encoding)
            graph |= {"levels": levels, "edges": None if edges is None else list(map(list, edges))}
        return {"kind": "crf", "n_features": state.details["n_features"], "graph": graph}

    def _native_model(self) -> _native.Crf:
        return _native.Crf(json.dumps(self._state.structure), self._threads)

    def _data(self, X: Any, y: Any, sample_weight: Any) -> tuple[_native.Examples, int]:
        features = self._features(X)
        table, n_labels = read_labels(y, features), self._encoding.n_variables
        if table.shape[1] != n_labels:
            raise ValueError(f"y has {table.shape[1]} labels, but the model has {n_labels}")
        weights = row_weights(sample_weight, features.n_examples)
        return self._examples(features, self._encode(table).ravel(), weights), features.n_examples

    def _validation_data(self, validation: Any) -> Data:
        if not isinstance(validation, tuple | list) or len(validation) != 2:
            raise ValueError("validation must be a pair of features and labels")
        return self._data(validation[0], validation[1], None)[0]

    def _features(self, X: Any) -> Features:
        features = read_features(X, self._graph["form"], self._input_names)
        self._check_width(features.matrix)
        return features

    def _examples(
        self, features: Features, labels: Any = None, weights: Floats | None = None
    ) -> _native.Examples:
        matrix, sizes = features.matrix, features.sizes(self._encoding.n_variables)
        indptr, indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        values = np.ascontiguousarray(matrix.data)
        return _native.Examples(
            self._native_model(), indptr, indices, values, sizes, labels, weights
        )

    def _marginals(self, features: Features) -> list[Floats]:
        flat = self._native_model().marginals(self.parameters_, self._examples(features))
        return self._encoding.split(flat.reshape(features.matrix.shape[0], -1))

    def _log_likelihoods(
        self, X: Any, y: Any, method: str, precision: float | None
    ) -> tuple[Floats, Floats, str, str | None]:
        examples, options = self._data(X, y, None)[0], inference_options(method, precision)
        return self._native_model().log_likelihoods(self.parameters_, examples, *options)
