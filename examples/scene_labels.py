"""Several labels for each photograph, by a CRF on the complete graph of six labels.

    python examples/scene_labels.py DIR

DIR holds scene-train.arff.gz and scene-test.arff.gz. Six labels can be enumerated, so PSMC is
set beside the exact gradient, and beside the same model without edges.
"""

from typing import Any

import loaders
import script
from sklearn.metrics import precision_recall_fscore_support
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gibbsfit as gf

MODELS: dict[str, dict[str, Any]] = {
    "psmc": {},
    "exact": {"learner": "exact"},
    "no edges": {"learner": "exact", "graph": []},
}


def f1(truth: Any, predicted: Any) -> float:
    """From precision and recall averaged over the labels, as in Xiong's thesis."""
    precision, recall, *_ = precision_recall_fscore_support(
        truth, predicted, average="macro", zero_division=0
    )
    return float(2 * precision * recall / (precision + recall))


def main(argv: list[str] | None = None) -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(argv)

    train, _, (features, labels) = loaders.scene(args.folder)
    max_iter = 30 if args.quick else None
    if args.quick:
        train, features, labels = [part[::4] for part in train], features[::4], labels[::4]
    for name, settings in MODELS.items():
        crf = gf.CRF(max_iter=max_iter, n_threads=args.threads, random_state=args.seed, **settings)
        model = make_pipeline(StandardScaler(), crf).fit(*train)
        print(
            f"{name}: F1 {f1(labels, model.predict(features)):.3f}, "
            f"test log-likelihood {model.score(features, labels):.3f}, {crf.n_iter_} updates",
            flush=True,
        )


if __name__ == "__main__":
    main()
