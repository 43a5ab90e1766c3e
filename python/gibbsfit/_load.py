"""Reading a saved estimator."""

from typing import Any

import numpy as np

from gibbsfit import _model_file
from gibbsfit._arguments import finite_array, flag
from gibbsfit._bipartite import BipartiteMRF
from gibbsfit._crf import CRF
from gibbsfit._ising import Ising
from gibbsfit._mrf import MRF
from gibbsfit._potts import Potts
from gibbsfit._rbm import RBM
from gibbsfit._types import FilePath

_ESTIMATORS = {cls._kind: cls for cls in (BipartiteMRF, CRF, Ising, MRF, Potts, RBM)}


def load(path: FilePath) -> Any:
    """Read an estimator that `save` or the crate wrote. The file holds no code, so none is run."""
    kind, settings, state = _model_file.read(path)
    with _model_file.blaming(path):
        model = _ESTIMATORS[kind](**settings)
        if state.structure["kind"] not in _model_file.STRUCTURES[kind]:
            raise ValueError(f"its structure is not that of {kind}")
        model._fitted = state
        finite_array("parameters", state.parameters, (model._native_model().n_parameters,))
        _try_out(model)
    return model


def _try_out(model: Any) -> None:
    """Use each part of the description once, so that damage shows now and not in a later call."""
    state, encoding = model._state, model._encoding
    _agree(len(model.history_), model.n_iter_)
    first_levels = np.zeros((1, encoding.n_variables), dtype=np.uint8)
    _agree(encoding.encode(encoding.decode(first_levels)), first_levels)
    structure, details = state.structure, state.details
    if isinstance(model, CRF):
        _agree(np.ravel(structure["graph"]["levels"]), encoding.n_levels)
        _agree(details["n_features"], structure["n_features"])
        _agree(len(details["feature_names"] or model.coef_.T), model.n_features_in_)
        flag("single_label", details["single_label"])
        if structure["graph"]["form"] != "labels":
            _agree(encoding.names is None, True)
        return
    model._rows(model._labelled(first_levels))
    if structure["kind"] == "image":
        _agree(details["image_shape"], (structure["height"], structure["width"]))


def _agree(found: Any, wanted: Any) -> None:
    if not np.array_equal(found, wanted):
        raise ValueError("it is damaged: the parts of its description do not agree")
