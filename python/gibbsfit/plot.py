"""Pictures of a fit, a model or a comparison. Each function returns a matplotlib figure.

They need the `plot` extra. Those that draw one panel take an `ax` to draw it in.
"""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy

from gibbsfit._check import CheckReport
from gibbsfit._estimator import Estimator
from gibbsfit._extras import require
from gibbsfit._networks import Network
from gibbsfit._potts import Potts
from gibbsfit._rbm import RBM
from gibbsfit._wording import short_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = ["comparison", "contacts", "filters", "images", "moments", "network", "training"]

_BLUE, _RED, _GREY = "#2166ac", "#c0392b", "#7f7f7f"
_HEALTH = {
    "n_steps": "bridge steps H",
    "ess": "ESS",
    "swap_rate": "swap rate",
    "acceptance": "acceptance",
    "objective": "objective",
}
_MAX_POINTS = 20_000


def training(model: Estimator) -> "Figure":
    """The likelihood along a fit, above the learner's health: for PSMC, H and the ESS."""
    history = model.history_.set_index("update").dropna(axis=1, how="all")
    scores = {"log_likelihood": ("training", _BLUE), "validation": ("validation", _RED)}
    scores = {name: style for name, style in scores.items() if name in history}
    health = [name for name in _HEALTH if name in history]
    if not scores and not health:
        raise ValueError("the model has no history to draw: fit it, with monitor=True")
    heights = [2.6] * bool(scores) + [1.3] * len(health)
    figure, axes = _panels(len(heights), 1, (7, sum(heights) + 0.5), heights, sharex=True)
    for name, (label, colour) in scores.items():
        axes[0].plot(history[name].dropna(), ".-", color=colour, label=label, markersize=4)
    if scores:
        axes[0].set_ylabel("log-likelihood (nats a row)")
        axes[0].legend(frameon=False, loc="lower right")
        _zoom_on_the_end(axes[0])
    for ax, name in zip(axes[bool(scores) :], health, strict=True):
        values = history[name].dropna()
        ax.plot(values, color=_BLUE, alpha=0.2, linewidth=0.5)
        ax.plot(values.rolling(len(values) // 50 + 1, 1, center=True).mean(), color=_BLUE)
        ax.set_ylabel(_HEALTH[name])
        if name != "objective":
            ax.set_ylim(0, 1.05 * max(1, values.max()))
    axes[-1].set_xlabel("update")
    figure.align_ylabels()
    return figure


def images(
    rows: Any, shape: tuple[int, int] | None = None, *, ax: "Axes | None" = None
) -> "Figure":
    """Rows, such as samples, as a sheet of images. Flat rows are square unless `shape` is given."""
    return _sheet(np.asarray(rows, dtype=np.float64), shape, ax, cmap="Greys")


def filters(
    model: RBM, shape: tuple[int, int] | None = None, *, top: int = 100, ax: "Axes | None" = None
) -> "Figure":
    """The weights of the `top` strongest hidden units, each on its own scale; red is positive."""
    weights = model.components_[np.argsort(-np.linalg.norm(model.components_, axis=1))[:top]]
    weights = weights / np.abs(weights).max(axis=1, keepdims=True).clip(1e-12)
    return _sheet(weights, shape, ax, cmap="RdBu_r", vmin=-1, vmax=1)


def network(model: Network, *, top: int = 40, ax: "Axes | None" = None) -> "Figure":
    """The `top` strongest edges, with variables on a circle and linked ones close together."""
    figure, ax = _panel(ax, (8, 7.5))
    every = model.edges(confidence=None)
    edges, names = every.head(top), model._encoding.variables
    if len(names) > 60:
        names = list(dict.fromkeys([*edges["source"], *edges["target"]]))
    finite = edges["strength"].abs().replace(np.inf, np.nan).fillna(edges["strength"].abs().min())
    sizes = np.nan_to_num(finite / finite.max(), nan=1.0)
    ends = [(names.index(a), names.index(b)) for a, b in edges[["source", "target"]].to_numpy()]
    angles = 2 * np.pi * (_seats(len(names), ends, sizes) + 0.5) / max(len(names), 1)
    points = np.column_stack([np.cos(angles), np.sin(angles)])
    kinds = np.where(edges["df"] > 1, 2, edges["strength"] < 0)
    colours, t = (_BLUE, _RED, _GREY), np.linspace(0, 1, 30)[:, np.newaxis]
    for (i, j), size, kind in reversed(list(zip(ends, sizes, kinds, strict=True))):
        bend = 0.3 * (points[i] + points[j])
        curve = (1 - t) ** 2 * points[i] + 2 * t * (1 - t) * bend + t**2 * points[j]
        ax.plot(*curve.T, color=colours[kind], linewidth=5 * size, alpha=0.25 + 0.65 * size)
    ax.scatter(*points.T, s=45, color="white", edgecolors="black", zorder=3)
    for name, (x, y) in zip(names, points, strict=True):
        turn = math.degrees(math.atan2(y, abs(x))) * (1 if x >= 0 else -1) * (len(names) > 24)
        side = "center" if abs(x) < 0.1 and not turn else "left" if x >= 0 else "right"
        align = {"ha": side, "va": "center", "rotation_mode": "anchor"}
        label = _literal(short_name(name, 34))
        ax.text(
            1.07 * x,
            (1.13 if side == "center" else 1.07) * y,
            label,
            rotation=turn,
            fontsize=9,
            **align,
        )
    for kind in np.unique(kinds):
        label = ("positive", "negative", "more than two levels")[kind]
        ax.plot([], [], color=colours[kind], linewidth=3, label=label)
    if len(edges):
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False)
    reach = 1.9 if len(names) > 24 else 1.2
    ax.set(aspect="equal", xlim=(-1.9, 1.9), ylim=(-reach, reach))
    ax.set_title(f"The {len(edges)} strongest of {len(every)} edges")
    ax.set_axis_off()
    return figure


def contacts(
    model: Potts,
    truth: Any = None,
    *,
    top: int | None = None,
    min_separation: int = 5,
    ax: "Axes | None" = None,
) -> "Figure":
    """The `top` pairs, by default as many as there are sites, above the map of all scores.

    `truth` is a symmetric (L, L) boolean array of known contacts, which marks hits and misses.
    """
    figure, ax = _panel(ax, (6.8, 5.8))
    scores, positions = model.contacts(), model.positions_
    best = model.top_contacts(len(scores) if top is None else top, min_separation=min_separation)
    shown = np.where(np.tri(len(scores), k=-1, dtype=bool).T, scores, np.nan)
    ceiling = max(best["score"].quantile(0.85), 1e-12) if len(best) else 1.0
    mesh = ax.pcolormesh(positions, positions, shown, cmap="Blues", vmin=0, vmax=ceiling)
    figure.colorbar(mesh, ax=ax, label="contact score", shrink=0.8, extend="max")
    size = (260 / (np.ptp(positions) + 1)) ** 2
    x, y = best["j"].to_numpy(), best["i"].to_numpy()
    if truth is None:
        ax.scatter(y, x, max(size, 4), _BLUE, linewidths=0, label=f"top {len(best)} pairs")
    else:
        known = np.asarray(truth, dtype=bool)
        if known.shape != scores.shape:
            raise ValueError(f"truth must have shape {scores.shape}, not {known.shape}")
        known = known | known.T
        sites = (positions[k] for k in np.nonzero(np.triu(known, 1)))
        ax.scatter(*sites, 1.2 * size, "#dddddd", marker="s", linewidths=0, label="known")
        hit = known[np.searchsorted(positions, y), np.searchsorted(positions, x)]
        for chosen, colour, label in ((hit, _BLUE, "right"), (~hit, _RED, "wrong")):
            label = f"{chosen.sum()} {label}"
            ax.scatter(y[chosen], x[chosen], max(size, 4), colour, linewidths=0, label=label)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    ax.set(aspect="equal", xlabel="site", ylabel="site")
    return figure


def moments(report: CheckReport) -> "Figure":
    """The statistics of data against those of fresh samples, from `model.check(X)`."""
    figure, axes = _panels(1, len(report.moments), (3.1 * len(report.moments), 3.3))
    for ax, (name, (data, samples)) in zip(axes, report.moments.items(), strict=True):
        # The largest statistics show a misfit; the rest crowd around zero, and are thinned.
        order = np.argsort(-np.maximum(np.abs(data), np.abs(samples)))
        kept = np.append(order[:_MAX_POINTS], order[_MAX_POINTS :: len(order) // _MAX_POINTS + 1])
        size = np.clip(300 / math.sqrt(len(kept)), 3, 25)
        ax.scatter(data[kept], samples[kept], size, _BLUE, alpha=0.5, linewidths=0, rasterized=True)
        low, high = min(*ax.get_xlim(), *ax.get_ylim()), max(*ax.get_xlim(), *ax.get_ylim())
        ax.axline((low, low), slope=1, color=_GREY, linewidth=0.8, zorder=0)
        correlation = report.table["correlation"][name]
        title = "activity (cumulative)" if name == "activity" else f"{name}: r = {correlation:.3f}"
        ax.set(title=title, xlabel="data", xlim=(low, high), ylim=(low, high), aspect="equal")
        ax.locator_params(nbins=5)
    axes[0].set_ylabel("samples")
    return figure


def comparison(table: pd.DataFrame) -> "Figure":
    """The result of `gibbsfit.compare`: each seed's test likelihood, and its course in training."""
    if "runs" not in table.attrs:
        raise ValueError("comparison takes the table that gibbsfit.compare returned")
    figure, (scores, curves) = _panels(1, 2, (10, max(3.6, 0.4 * len(table) + 1)))
    for row, (label, mean) in enumerate(table["log_likelihood"].items()):
        runs = [run for run in table.attrs["runs"] if run["learner"] == label]
        values = [run["log_likelihood"] for run in runs]
        scores.plot(values, [row] * len(runs), "o", color=f"C{row}", alpha=0.6)
        scores.plot(mean, row, "|", color="black", markersize=16)
        for run in filter(lambda run: run["curve"], runs):
            curves.plot(*np.transpose(run["curve"]), ".-", color=f"C{row}", alpha=0.7, linewidth=1)
    labels = [
        _literal(short_name(label)) + " (diverged)" * bool(np.isnan(mean))
        for label, mean in table["log_likelihood"].items()
    ]
    scores.set_yticks(range(len(table)), labels)
    for row, tick in enumerate(scores.get_yticklabels()):
        tick.set_color(f"C{row}")
    scores.set(xlabel="test log-likelihood (nats a row)", ylim=(len(table) - 0.5, -0.5))
    scores.locator_params(axis="x", nbins=5)
    curves.set(xlabel="seconds", ylabel="training log-likelihood")
    _zoom_on_the_end(curves)
    return figure


def _panels(
    n_rows: int, n_columns: int, size: tuple[float, float], heights: Any = None, **options: Any
) -> tuple["Figure", Any]:
    figure, axes = require("matplotlib.pyplot", "plot").subplots(
        n_rows,
        n_columns,
        figsize=size,
        height_ratios=heights,
        squeeze=False,
        layout="constrained",
        **options,
    )
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes.ravel()


def _panel(ax: Any, size: tuple[float, float]) -> tuple["Figure", Any]:
    if ax is None:
        ax = _panels(1, 1, size)[1][0]
    return ax.figure, ax


def _zoom_on_the_end(ax: "Axes") -> None:
    """Cut off the steep start of learning curves, which would flatten the rest."""
    curves = [y for line in ax.lines if len(y := np.asarray(line.get_ydata())) > 1]
    if curves:
        high = max(y.max() for y in curves)
        low = min(y[len(y) // 10 :].min() for y in curves)
        if high > low:
            floor = max(ax.get_ylim()[0], low - (high - low))
            ax.set_ylim(floor, high + 0.08 * (high - floor))


def _sheet(rows: Any, shape: tuple[int, int] | None, ax: Any, **colours: Any) -> "Figure":
    if shape is None and rows.ndim == 3:
        shape = rows.shape[1:]
    size = math.prod(rows.shape[1:])
    height, width = shape or (math.isqrt(size),) * 2
    if shape is None and height * width != size:  # not images: one line of a heat map each
        figure, ax = _panel(ax, (8, 4))
        ax.imshow(rows, aspect="auto", interpolation="nearest", **colours)
        ax.set(xlabel="variable", yticks=[])
        return figure
    if height * width != size or not len(rows):
        raise ValueError(f"an array of shape {rows.shape} holds no images of {height} by {width}")
    across = math.ceil(math.sqrt(len(rows)))
    down = math.ceil(len(rows) / across)
    tiles = np.full((down * across, height + 1, width + 1), np.nan)
    tiles[: len(rows), 1:, 1:] = rows.reshape(-1, height, width)
    sheet = (
        tiles.reshape(down, across, height + 1, -1).swapaxes(1, 2).reshape(down * (height + 1), -1)
    )
    sheet = np.pad(sheet, (0, 1), constant_values=np.nan)
    figure, ax = _panel(ax, (6.5, 6.5 * sheet.shape[0] / sheet.shape[1]))
    ax.imshow(sheet, interpolation="nearest", **colours)
    ax.set(facecolor="#d8dde3", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    return figure


def _seats(n: int, ends: list[tuple[int, int]], sizes: Any) -> Any:
    """Each variable's place around the circle."""
    if n < 3:
        return np.arange(n)
    distances = np.ones((n, n))
    for (i, j), size in zip(ends, sizes, strict=True):
        distances[i, j] = distances[j, i] = 1 - size
    tree = hierarchy.linkage(distances[np.triu_indices(n, 1)], "average", optimal_ordering=True)
    return np.argsort(hierarchy.leaves_list(tree))


def _literal(text: str) -> str:
    """matplotlib reads text between dollar signs as mathematics."""
    return text.replace("$", r"\$")
