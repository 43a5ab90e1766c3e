"""Maximum-likelihood learning of discrete undirected graphical models.

The estimators are `Ising`, `RBM`, `MRF`, `Potts`, `BipartiteMRF` and `CRF`. `Estimator` describes
the arguments that they share, and `DensityEstimator` the calls of all but `CRF`.
"""

from gibbsfit import graphs, io, learners, optimizers, particles, plot
from gibbsfit._bipartite import BipartiteMRF
from gibbsfit._check import CheckReport
from gibbsfit._compare import compare
from gibbsfit._crf import CRF
from gibbsfit._density import DensityEstimator
from gibbsfit._ebic import ebic_path
from gibbsfit._estimate import Estimate, ReliabilityWarning
from gibbsfit._estimator import Estimator
from gibbsfit._ising import Ising
from gibbsfit._load import load
from gibbsfit._mrf import MRF
from gibbsfit._native import __version__
from gibbsfit._penalty import PenaltyPath, penalty_path
from gibbsfit._potts import Potts
from gibbsfit._rbm import RBM

__all__ = [
    "CRF",
    "MRF",
    "RBM",
    "BipartiteMRF",
    "CheckReport",
    "DensityEstimator",
    "Estimate",
    "Estimator",
    "Ising",
    "PenaltyPath",
    "Potts",
    "ReliabilityWarning",
    "__version__",
    "compare",
    "ebic_path",
    "graphs",
    "io",
    "learners",
    "load",
    "optimizers",
    "particles",
    "penalty_path",
    "plot",
]
