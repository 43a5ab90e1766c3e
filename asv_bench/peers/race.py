"""The time to reach the best likelihood that a peer finds on MNIST within its budget.

Each of a peer's settings gets a pilot run, and the best gets the whole budget. Its time is that of
its best snapshot. Ours is the whole of the first `fit`, on a ladder of `max_time`, that does as
well. Every choice is made on held-out rows; the table gives the likelihood of the test rows.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np
import torch
from rbms.bernoulli_bernoulli.classes import BBRBM
from rbms.training.pcd import fit_batch_pcd
from sklearn.neural_network import BernoulliRBM

import gibbsfit as gf
from benchmarks.workloads import Rows, mnist

from .digits import training_rows
from .measure import Line, Options, duration, timed

_PILOT_SHARE = 0.05
_SNAPSHOT_SHARES = (0.25, 0.5, 1.0)
_LADDER_SHARES = [1.5**-rung for rung in range(16, -1, -1)]
_PRECISION = 0.3


class _Peer(Protocol):
    def update(self) -> None: ...
    def model(self) -> gf.RBM: ...


class _ScikitLearn:
    def __init__(self, rows: Rows, n_hidden: int, rate: float, batch: int) -> None:
        self._rows, self._rng = rows.astype(np.float32), np.random.RandomState(0)
        self._rbm = BernoulliRBM(n_hidden, learning_rate=rate, batch_size=batch, random_state=0)
        self._rbm.set_params(n_iter=1).fit(self._rows[:batch])

    def update(self) -> None:
        # The step of `fit`, which has no time limit. `partial_fit` would cast to float64.
        chosen = self._rng.randint(len(self._rows), size=self._rbm.batch_size)
        self._rbm._fit(self._rows[chosen], self._rng)

    def model(self) -> gf.RBM:
        return gf.RBM.from_sklearn(self._rbm)


class _Rbms:
    """The loop of `rbms.training.pcd.train`, spared its log file and its loader's lost rows."""

    def __init__(self, rows: Rows, n_hidden: int, rate: float, batch: int, sweeps: int) -> None:
        torch.manual_seed(0)
        self._rows, self._sweeps = torch.from_numpy(rows).float(), sweeps
        self._weights = torch.ones(batch)
        data = SimpleNamespace(data=self._rows)
        self._rbm = BBRBM.init_parameters(n_hidden, data, torch.device("cpu"), torch.float32)
        self._rbm.init_grad()
        self._chains = self._rbm.init_chains(batch)
        self._optimizer = torch.optim.SGD(self._rbm.parameters(), lr=rate, maximize=True)

    def update(self) -> None:
        batch = self._rows[torch.randint(len(self._rows), self._weights.shape)], self._weights
        with torch.no_grad():
            self._chains, _ = fit_batch_pcd(batch, self._chains, self._rbm, self._sweeps, 1.0)
            self._optimizer.step()

    def model(self) -> gf.RBM:
        weights, visible, hidden = (array.numpy() for array in self._rbm.parameters())
        return gf.RBM.from_parameters(weights.T, visible, hidden)


_PEERS: dict[str, tuple[Callable[..., _Peer], list[dict[str, Any]]]] = {
    "scikit-learn": (
        _ScikitLearn,
        [
            {"rate": 0.05, "batch": 100},
            {"rate": 0.01, "batch": 100},
            {"rate": 0.01, "batch": 20},
            {"rate": 0.002, "batch": 20},
        ],
    ),
    "rbms": (
        _Rbms,
        [
            {"rate": 0.1, "batch": 200, "sweeps": 1},
            {"rate": 0.02, "batch": 200, "sweeps": 1},
            {"rate": 0.1, "batch": 200, "sweeps": 10},
            {"rate": 0.02, "batch": 200, "sweeps": 10},
        ],
    ),
}


@dataclass(frozen=True)
class _Result:
    model: gf.RBM
    seconds: float
    score: float


def race(n_hidden: int, options: Options) -> Iterator[Line]:
    train, held_out = np.split(training_rows(options), [55_000])
    test = mnist("t10k")

    def judge(label: str, model: gf.RBM, seconds: float) -> _Result:
        score = model.log_likelihood(held_out, precision=_PRECISION).value
        print(f"{n_hidden} units, {label}: {score:.2f} after {duration(seconds)}", file=sys.stderr)
        return _Result(model, seconds, score)

    def describe(result: _Result) -> str:
        estimate = result.model.log_likelihood(test, precision=_PRECISION)
        doubt = "" if estimate.reliable else ", an unreliable estimate"
        return f"{duration(result.seconds)} ({estimate.value:.1f}{doubt})"

    def best_of_run(name: str, settings: dict[str, Any], shares: tuple[float, ...]) -> _Result:
        peer = _PEERS[name][0](train, n_hidden, **settings)
        snapshots = _snapshots(peer, [share * options.budget for share in shares])
        results = [judge(f"{name} {settings}", *snapshot) for snapshot in snapshots]
        return max(results, key=lambda result: result.score)

    @cache
    def ours(share: float) -> _Result:
        limit = share * options.budget
        model = gf.RBM(n_hidden, max_time=limit, n_threads=options.threads, random_state=0)
        return judge("gibbsfit", model, timed(partial(model.fit, train))())

    for name, (_, grid) in _PEERS.items():
        pilots = [best_of_run(name, settings, (_PILOT_SHARE,)).score for settings in grid]
        settings = grid[int(np.argmax(pilots))]
        target = best_of_run(name, settings, _SNAPSHOT_SHARES)
        for share in _LADDER_SHARES:
            if (own := ours(share)).score >= target.score:
                break
        yield Line(
            f"MNIST, {n_hidden} units: time to the peer's best in {duration(options.budget)}",
            ", ".join([name, *(f"{key} {value}" for key, value in settings.items())]),
            describe(own),
            describe(target),
            f"{target.seconds / own.seconds:.1f}×" if own.score >= target.score else "not reached",
            "≥ 30×",
        )


def _snapshots(peer: _Peer, times: list[float]) -> Iterator[tuple[gf.RBM, float]]:
    """The model at each of the times. The clock stands still while it is judged."""
    spent, update = 0.0, timed(peer.update)
    for limit in times:
        while spent < limit:
            spent += update()
        yield peer.model(), spent
