"""Sweeps and single updates, beside the same work in other programs."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import dimod
import numpy as np
import torch
from adabmDCA.sampling import gibbs_sampling, prepare_sampler
from dwave.samplers import SimulatedAnnealingSampler
from scipy import sparse
from sklearn.neural_network import BernoulliRBM

import gibbsfit as gf
from benchmarks.workloads import Rows, dense_ising, lattice_ising, random_potts, random_rows

from .digits import trained_rbm, training_rows
from .measure import Contender, Line, Options, best_times, duration, speed_up, timed

# The peers' sweeps all cost the same, so that a short run of theirs gives the price of a long one.
_PEER_SWEEPS = 5


def rbm_sweeps(options: Options) -> Iterator[Line]:
    model = trained_rbm(options, n_threads=options.threads)
    rows = model.gibbs(training_rows(options)[:1000], 20, random_state=0)
    arrays = model.components_, model.intercept_visible_, model.intercept_hidden_
    weights, visible_bias, hidden_bias = (array.astype(np.float32) for array in arrays)

    peer = BernoulliRBM(len(hidden_bias), random_state=0)
    peer.components_ = weights
    peer.intercept_visible_, peer.intercept_hidden_ = visible_bias, hidden_bias

    def scikit_learn() -> None:
        visible = rows
        for _ in range(_PEER_SWEEPS):
            visible = peer.gibbs(visible.astype(np.float32))

    def pytorch() -> None:
        w, a, b = map(torch.from_numpy, (weights, visible_bias, hidden_bias))
        visible = torch.from_numpy(rows).float()
        for _ in range(_PEER_SWEEPS):
            hidden = _draw(torch.addmm(b, visible, w.T))
            visible = _draw(torch.addmm(a, hidden, w))

    n_units = _PEER_SWEEPS * len(rows)
    peers = {"scikit-learn": timed(scikit_learn, n_units), "PyTorch": timed(pytorch, n_units)}
    ours = timed(lambda: model.gibbs(rows, 100), 100 * len(rows))
    work = "RBM 784 × 500 trained on MNIST, 1,000 particles: a particle's sweep, in a run of 100"
    yield speed_up(work, ours, peers, "≥ 10×", options)


def _draw(fields: Any) -> Any:
    """Faster than `torch.bernoulli`."""
    return torch.rand_like(fields).lt_(fields.sigmoid_())


def pcd_update(options: Options) -> Iterator[Line]:
    # `partial_fit` would cast to float64, and dense products take no notice of the weights.
    rows = training_rows(options)[:5000].astype(np.float32)
    peer = BernoulliRBM(500, batch_size=100, n_iter=1, random_state=0)
    peers = {"scikit-learn": timed(lambda: peer.fit(rows), len(rows) / 100)}
    ours = _Update(options, gf.learners.PCD(100, n_sweeps=1))
    work = "A PCD-1 update of it, 100 rows and 100 chains, default optimiser"
    yield speed_up(work, ours, peers, "≥ 5×", options)


def psmc_update(options: Options) -> Iterator[Line]:
    # A rate so low that the search finds one step to be enough.
    slow = gf.optimizers.Tuned(rate=1e-5)
    psmc = _Update(
        options, gf.learners.PSMC(100, renewal=False, jumps=False, carry_weights=True), slow
    )
    pcd = _Update(options, gf.learners.PCD(100, n_sweeps=1), slow)
    own, other = best_times({"psmc": psmc, "pcd": pcd}, options.repeats).values()
    n_steps = psmc.model.history_["n_steps"].mean()
    work = f"A PSMC update of it without renewal or jumps (mean H {n_steps:.2f})"
    result = f"{own / other:.2f}× the time"
    yield Line(work, "our PCD-1", duration(own), duration(other), result, "≤ 1.3×")


class _Update:
    """The mean time of an update within a fit that goes on from the trained RBM."""

    def __init__(self, options: Options, learner: Any, optimizer: Any = None) -> None:
        self._rows = training_rows(options)[:10_000]
        self.model = gf.RBM(
            500,
            learner=learner,
            optimizer=optimizer,
            init=trained_rbm(options).parameters_,
            batch_size=100,
            max_iter=200,
            monitor=False,
            n_threads=options.threads,
            random_state=0,
        )

    def __call__(self) -> float:
        return float(self.model.fit(self._rows).history_["time"].diff().mean())


def potts_sweeps(options: Options) -> Iterator[Line]:
    for n_sites, n_sweeps in (53, 20), (202, 4):
        yield _potts_line(random_potts(n_sites, n_threads=options.threads), n_sweeps, options)


def _potts_line(model: gf.Potts, n_sweeps: int, options: Options) -> Line:
    rows = model.gibbs(random_rows(model, 1000), random_state=0)
    couplings = np.ascontiguousarray(model.couplings_.transpose(0, 2, 1, 3), dtype=np.float32)
    parameters = {
        "bias": torch.from_numpy(model.fields_.astype(np.float32)),
        "coupling_matrix": torch.from_numpy(couplings),
    }
    chains = torch.nn.functional.one_hot(torch.from_numpy(rows).long(), 21).float()

    def adabmdca(sampler: Any) -> Contender:
        sampler(chains[:2], parameters, 2, 1.0)  # TorchScript optimises during its first calls.
        return timed(lambda: sampler(chains, parameters, 1, 1.0), rows.size)

    peers = {
        "adabmDCA": adabmdca(gibbs_sampling),
        "adabmDCA, scripted": adabmdca(prepare_sampler("gibbs", torch.device("cpu"))),
    }
    ours = timed(lambda: model.gibbs(rows, n_sweeps), n_sweeps * rows.size)
    work = f"Potts, L = {rows.shape[1]}, q = 21, 1,000 particles: a site's Gibbs update"
    return speed_up(work, ours, peers, "≥ 25×", options)


def ising_sweeps(options: Options) -> Iterator[Line]:
    # dwave-samplers has one thread.
    cases = [
        ("dense, 200 spins", dense_ising(200, n_threads=1), 500, "≥ 6×"),
        ("64 × 64 lattice", lattice_ising(64, n_threads=1), 100, "≥ 12×"),
    ]
    for name, model, n_sweeps, goal in cases:
        rows = model.gibbs(random_rows(model, 256), 20, random_state=0)
        # It runs one chain after another, so that a few chains give the price of all.
        peers = {
            f"dwave-samplers, {rule}": _dwave(model, rows[:32], n_sweeps, rule)
            for rule in ("Gibbs", "Metropolis")
        }
        ours = timed(partial(model.gibbs, rows, n_sweeps), n_sweeps * rows.size)
        work = f"Ising, {name}, 256 particles, one thread: a spin's update"
        yield speed_up(work, ours, peers, goal, options)


def _dwave(model: gf.Ising, rows: Rows, n_sweeps: int, rule: str) -> Contender:
    upper = sparse.triu(sparse.coo_array(model.couplings_))
    problem = dimod.BinaryQuadraticModel.from_numpy_vectors(
        -model.fields_, (upper.row, upper.col, -upper.data), 0.0, dimod.Vartype.SPIN
    )

    def seconds_an_update() -> float:
        result = SimulatedAnnealingSampler().sample(
            problem,
            beta_schedule_type="custom",
            beta_schedule=[1.0] * n_sweeps,
            initial_states=2 * rows.astype(np.int8) - 1,
            proposal_acceptance_criteria=rule,
            seed=0,
        )
        # Its own clock, which leaves out its conversions.
        return float(result.info["timing"]["sampling_ns"]) * 1e-9 / (n_sweeps * rows.size)

    return seconds_an_update
