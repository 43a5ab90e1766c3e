"""`gibbsfit demo`: RBMs on scikit-learn's bundled digits, scored exactly."""

import time
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.neural_network import BernoulliRBM

import gibbsfit as gf
from gibbsfit.cli import _options as options
from gibbsfit.cli._output import note, print_json, print_table, save_picture

_N_HIDDEN = 16
# scikit-learn's learning rate and batch size; validation rows pick the pair, and the epoch.
_GRID = ((0.01, 10), (0.03, 10), (0.1, 10), (0.1, 50))
_CHECKS = 20


class _Fit(NamedTuple):
    model: gf.RBM
    curve: Any  # validation likelihood by seconds of training


@click.command()
@click.option(
    "--max-time",
    type=options.POSITIVE,
    metavar="SECONDS",
    default=4.0,
    help="For each of the six fits.  [default: 4]",
)
@click.option(
    "-o",
    "--plot",
    "picture",
    type=options.Output(),
    default="gibbsfit-demo.png",
    show_default=True,
    help="The picture of curves and samples.",
)
@options.seed
@options.common
def demo(
    max_time: float, picture: Path, seed: int | None, threads: int | None, as_json: bool
) -> None:
    """Train on 8 x 8 digits; compare PSMC, PCD and scikit-learn."""
    seed = seed or 0
    digits = np.random.default_rng(0).permutation(load_digits().data > 7).astype(np.uint8)
    train, valid, test = np.split(digits, [1200, 1450])
    note(
        f"RBMs with {_N_HIDDEN} hidden units on binarised digits: {len(train)} training, "
        f"{len(valid)} validation and {len(test)} test rows"
    )
    fits = {}
    for learner in ("psmc", "pcd"):
        note(f"training by {learner.upper()} for up to {max_time:g} s")
        model = gf.RBM(
            _N_HIDDEN, learner=learner, max_time=max_time, random_state=seed, n_threads=threads
        ).fit(train, validation=valid)
        curve = model.history_.set_index("time")["validation"].dropna()
        fits[f"gibbsfit {learner.upper()}"] = _Fit(model, curve)
    note(f"training scikit-learn's BernoulliRBM with {len(_GRID)} settings, {max_time:g} s each")
    grid = [_fit_sklearn(train, valid, *setting, max_time, seed) for setting in _GRID]
    fits["scikit-learn"] = max(grid, key=lambda fit: fit.curve.max())

    scores = {name: fit.model.log_likelihood(test, method="exact") for name, fit in fits.items()}
    table = pd.DataFrame(
        {"learner": list(scores), "log_likelihood": list(map(float, scores.values()))}
    )
    if as_json:
        print_json(table)
    else:
        click.echo("Exact test log-likelihood, in nats an image (higher is better):")
        print_table(table)
    try:
        save_picture(picture, lambda: _draw(fits, test, seed))
    except ImportError as error:
        click.echo(f"No picture: {error}", err=True)


def _fit_sklearn(
    train: Any, valid: Any, rate: float, batch_size: int, seconds: float, seed: int
) -> _Fit:
    """Its best checkpoint. The time spent on scoring is not charged to it."""
    machine = BernoulliRBM(_N_HIDDEN, learning_rate=rate, batch_size=batch_size, random_state=seed)
    batches = np.split(train.astype(np.float64), len(train) // batch_size)
    machine.partial_fit(batches[0])
    spent, checkpoints = 0.0, {}
    while spent < seconds:
        start = time.perf_counter()
        while time.perf_counter() - start < seconds / _CHECKS:
            for batch in batches:
                machine.partial_fit(batch)
        spent += time.perf_counter() - start
        checkpoints[spent] = gf.RBM.from_sklearn(machine)
    curve = pd.Series({when: model.score(valid) for when, model in checkpoints.items()})
    return _Fit(list(checkpoints.values())[curve.argmax()], curve)


def _draw(fits: dict[str, _Fit], test: Any, seed: int) -> Any:
    figure, (curves, data, samples) = gf.plot._panels(1, 3, (12, 4), width_ratios=[1.4, 1, 1])
    for name, fit in fits.items():
        curves.plot(fit.curve, label=name)
    curves.set(xlabel="seconds", ylabel="nats an image", title="Validation log-likelihood")
    curves.legend(frameon=False, loc="lower right")
    gf.plot._zoom_on_the_end(curves)
    gf.plot.images(test[:49], ax=data)
    gf.plot.images(fits["gibbsfit PSMC"].model.sample(49, random_state=seed), ax=samples)
    data.set_title("Test digits")
    samples.set_title("Samples after PSMC")
    return figure
