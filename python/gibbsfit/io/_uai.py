"""Models and evidence in the format of the UAI inference competitions."""

import json
import os
from collections.abc import Mapping

from gibbsfit import _native
from gibbsfit._arguments import whole_number
from gibbsfit._density import DensityEstimator
from gibbsfit._factors import log_tables
from gibbsfit._mrf import MRF
from gibbsfit._types import FilePath
from gibbsfit.io._files import naming, read_lines, write_bytes


def read_uai(path: FilePath, evidence: FilePath | Mapping[int, int] | None = None) -> MRF:
    """Read a MARKOV or BAYES file as an `MRF` whose variables and levels are numbered from 0.

    `evidence` is a file, or a dict from variable to level. It gives every other level of those
    variables a potential of zero, so `log_partition` is the natural log of Z with the evidence
    applied (`.PR` files hold log10).
    """
    observed: str | list[tuple[int, int]] | None = None
    if isinstance(evidence, Mapping):
        observed = [
            (
                whole_number("a variable of the evidence", i),
                whole_number(f"the level of {i}", level),
            )
            for i, level in evidence.items()
        ]
    elif evidence is not None:
        with naming(evidence):
            observed = "\n".join(read_lines(evidence)) if os.path.getsize(evidence) else None
    with naming(path):
        distribution = _native.read_uai("\n".join(read_lines(path)), observed)
        structure = json.loads(distribution.model.structure)
        categories = [range(n_levels) for n_levels in structure["levels"]]
        tables = log_tables(structure, distribution.parameters)
        return MRF.from_tables(tables, dict(enumerate(categories)))


def write_uai(model: DensityEstimator, path: FilePath) -> None:
    """Write a fitted `MRF`, `Ising`, `Potts` or `BipartiteMRF` as a MARKOV file.

    The format has no labels: variables are in the order of the columns, hidden ones last, and
    levels in that of `categories_`.
    """
    if not isinstance(model, DensityEstimator):
        raise ValueError(f"write_uai takes a model of a table and then a path, not {model!r}")
    write_bytes(path, _native.write_uai(model.distribution_).encode())
