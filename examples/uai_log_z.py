"""log Z of six models from the UAI 2014 competition, exactly and by annealing alone.

    python examples/uai_log_z.py DIR

DIR holds NAME.uai, NAME.uai.evid and the published answer NAME.uai.PR for each model.
"""

import math
import warnings
from pathlib import Path

import loaders
import script

import gibbsfit as gf

NAMES = ["Grids_11", "Grids_12", "Segmentation_11", "DBN_11", "Promedus_24", "ObjectDetection_74"]


def read(folder: Path, name: str) -> tuple[gf.MRF, float]:
    """The model with its evidence applied, and the published log Z in nats."""
    model, evidence, answer = (
        loaders.find(folder, "uai", f"{name}.uai{suffix}") for suffix in ("", ".evid", ".PR")
    )
    return gf.io.read_uai(model, evidence), math.log(10) * float(answer.read_text().split()[-1])


def main(argv: list[str] | None = None) -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(argv)

    for name in NAMES[-1:] if args.quick else NAMES:
        model, published = read(args.folder, name)
        model.set_params(n_threads=args.threads)
        print(f"{name}: published {published:.3f}")
        for method in ("exact", "anneal"):
            # The printed line says so too.
            with warnings.catch_warnings(action="ignore", category=gf.ReliabilityWarning):
                estimate = model.log_partition(method=method, random_state=args.seed)
            error = estimate.value - published
            print(f"  {script.in_words(estimate)}, off by {error:.3f}", flush=True)


if __name__ == "__main__":
    main()
