"""gibbsfit against itself: more threads, larger jobs, and memory."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gibbsfit as gf
from benchmarks.workloads import Clusters, random_potts, random_rows

from .digits import trained_rbm, training_rows
from .measure import Line, Options, added_megabytes, best_times, duration, speed_up, timed

Work = Callable[[], Any]


def threads(options: Options) -> Iterator[Line]:
    digits, spins = training_rows(options)[:10_000], Clusters(10).draw(1000)

    def rbm_sweeps(n: int) -> Work:
        return partial(trained_rbm(options, n_threads=n).gibbs, digits[:1000], 50)

    def rbm_fit(n: int) -> Work:
        return partial(gf.RBM(500, max_iter=100, n_threads=n, random_state=0).fit, digits)

    def potts_sweeps(n: int) -> Work:
        model = random_potts(202, n_threads=n)
        return partial(model.gibbs, random_rows(model, 1000), 4)

    def small_fit(n: int) -> Work:
        return partial(gf.Ising(max_iter=1000, n_threads=n, random_state=0).fit, spins)

    for name, work, goal in [
        ("50 sweeps of the RBM, 1,000 particles", rbm_sweeps, "≥ 1.8×"),
        ("fitting an RBM 784 × 500, 100 updates", rbm_fit, "≥ 1.8×"),
        ("4 Potts sweeps, L = 202, 1,000 particles", potts_sweeps, "≥ 1.8×"),
        ("fitting ten spins, 1,000 updates", small_fit, "≥ 1×"),
    ]:
        one = {"one thread": timed(work(1))}
        yield speed_up(f"Two threads: {name}", timed(work(2)), one, goal, options)


def growth(options: Options) -> Iterator[Line]:
    for name, prepare in [
        ("particles (RBM 784 × 100, from 2,000)", _more_particles),
        ("rows (one pass of an RBM 784 × 100, from 10,000)", _more_rows),
        ("edges (Ising lattice, from 4,096)", _more_edges),
    ]:
        fits = {str(factor): timed(prepare(factor, options.threads)) for factor in (10, 1)}
        large, usual = best_times(fits, options.repeats).values()
        more, less = (added_megabytes(prepare, factor, options.threads) for factor in (10, 1))
        yield Line(
            f"Fitting with ten times the {name}",
            "the usual size",
            f"{duration(large)}, {more:.0f} MB",
            f"{duration(usual)}, {less:.1f} MB",
            f"{large / usual:.1f}× the time, {more / less:.1f}× the memory",
            "≤ 11×",
        )


def _more_particles(factor: int, n_threads: int) -> Work:
    return _fit(gf.RBM(100), Clusters(784).draw(1000), 2000 * factor, 5, n_threads)


def _more_rows(factor: int, n_threads: int) -> Work:
    return _fit(gf.RBM(100), Clusters(784).draw(10_000 * factor), 100, 100 * factor, n_threads)


def _more_edges(factor: int, n_threads: int) -> Work:
    model = gf.Ising(gf.graphs.grid(32, 64 * factor, periodic=True))
    return _fit(model, Clusters(32 * 64 * factor).draw(1000), 256, 10, n_threads)


def _fit(model: Any, rows: Any, n_particles: int, n_updates: int, n_threads: int) -> Work:
    # One step a bridge, so that both sizes make the same number of sweeps.
    learner = gf.learners.PSMC(n_particles, n_sweeps=1, renewal=False, jumps=False, max_steps=1)
    model.set_params(learner=learner, batch_size=100, max_iter=n_updates, monitor=False)
    return partial(model.set_params(n_threads=n_threads, random_state=0).fit, rows)


def memory(options: Options) -> Iterator[Line]:
    rows = training_rows(options)
    added = added_megabytes(_fit_mnist, options)
    data = f"{rows.nbytes / 1e6:.0f} MB of data"
    work = "Peak memory of fitting uint8 MNIST, 500 units"
    yield Line(work, "before `fit`", "", data, f"{added:.0f} MB more", "≤ 150 MB")


def _fit_mnist(options: Options) -> Work:
    model = gf.RBM(500, max_iter=200, n_threads=options.threads, random_state=0)
    return partial(model.fit, training_rows(options))
