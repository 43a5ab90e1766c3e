"""Reading a saved estimator."""

from typing import Any

from gibbsfit import _model_file
from gibbsfit._arguments import finite_array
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
    return model
