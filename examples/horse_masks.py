"""Cut horses out of photographs with a grid CRF, beside logistic regression on the same features.

    python examples/horse_masks.py DIR

DIR holds weizmann_horses_32.npz. The CRF is fitted twice: with one table for all edges of a
direction, and with `contrast`, which lets pixels that look alike be tied more strongly.
"""

from pathlib import Path
from typing import Any

import loaders
import numpy as np
import script
from scipy.spatial.distance import cdist
from scipy.special import logit
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

import gibbsfit as gf

COLOUR_WIDTH = 0.06


def pixel_features(image: Any, prior: Any) -> Any:
    """The colour, how often this place is horse, and how often the places of like colour are."""
    colours = image.reshape(-1, 3)
    likeness = np.exp(cdist(colours, colours, "sqeuclidean") / (-2 * COLOUR_WIDTH**2))
    vote = likeness @ prior.ravel() / likeness.sum(axis=1)
    return np.dstack([image, logit(prior), logit(vote).reshape(prior.shape)])


def by_pixel(features: Any) -> Any:
    return features.reshape(-1, features.shape[-1])


def whitened_features(images: Any, masks: Any, test_images: Any) -> list[Any]:
    prior = 0.01 + 0.98 * masks.mean(axis=0)
    parts = [np.array([pixel_features(it, prior) for it in part]) for part in (images, test_images)]
    whitening = PCA(whiten=True).fit(by_pixel(parts[0]))
    return [whitening.transform(by_pixel(part)).reshape(part.shape) for part in parts]


def plot(rows: dict[str, Any], path: Path) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(len(rows), figsize=(8, len(rows)), layout="constrained")
    for ax, (name, pictures) in zip(axes, rows.items(), strict=True):
        ax.imshow(np.hstack(pictures[:9]), cmap="gray", interpolation="nearest")
        ax.set(xticks=[], yticks=[], ylabel=name.replace(", ", ",\n"))
    figure.savefig(path, dpi=80)


def main(argv: list[str] | None = None) -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--max-iter", type=int, default=100)
    parser.add_argument("--learner", default="psmc", choices=gf.learners.NAMES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path, help="a file for a picture of the first test images")
    args = parser.parse_args(argv)

    (images, masks), _, (test_images, test_masks) = loaders.horses(args.folder)
    if args.quick:
        args.max_iter = 60
        images, masks, test_images, test_masks = (
            part[:32, ::4, ::4] for part in (images, masks, test_images, test_masks)
        )
    train, test = whitened_features(images, masks, test_images)

    logistic = LogisticRegression().fit(by_pixel(train), masks.ravel())
    predictions = {"logistic": logistic.predict(by_pixel(test)).reshape(test_masks.shape)}
    for name, contrast in {"CRF": False, "CRF, contrast": True}.items():
        crf = gf.CRF(
            "grid",
            contrast=contrast,
            learner=args.learner,
            max_iter=args.max_iter,
            monitor=False,
            n_threads=args.threads,
            random_state=args.seed,
        )
        predictions[name] = crf.fit(train, masks).predict(test, decode="marginal")
    for name, predicted in predictions.items():
        print(f"{name}: pixel accuracy {np.mean(predicted == test_masks):.4f}")
    if args.plot:
        plot({"image": test_images, "truth": test_masks} | predictions, args.plot)


if __name__ == "__main__":
    main()
