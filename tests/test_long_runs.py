"""Runs that are stopped, interrupted, killed or short of disk lose nothing."""

import math
import shutil
import signal
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from children import capped, linux_only, start
from joblib import Parallel, delayed
from numpy.testing import assert_array_equal
from oracle import example, frugal, with_gaps
from sklearn.base import clone

import gibbsfit as gf
from gibbsfit import _training
from gibbsfit.learners import NAMES

ROWS = example("rbm")[1].draw(300)
FORMAT_1 = Path(__file__).parent / "format_1" / "checkpoints"


def bits(*shape):
    return np.random.default_rng(0).integers(2, size=shape, dtype=np.uint8)


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def rbm(**settings):
    return gf.RBM(3, **{"max_iter": 30, "random_state": 0, **settings})


def assert_same_run(model, other):
    assert_array_equal(model.parameters_, other.parameters_)
    assert model.history_.drop(columns="time").equals(other.history_.drop(columns="time"))


def assert_resumes(model, data, path, stops=(3, 11)):
    """Stopped and resumed on other numbers of threads, the run is the same."""
    unbroken, updates = clone(model).set_params(n_threads=1).fit(**data), []
    for threads, stop in enumerate((*stops, None), 2):

        def note(model, stop=stop):
            updates.append(model.n_iter_)
            return model.n_iter_ == stop

        resumed = clone(model).set_params(checkpoint=path, n_threads=threads)
        resumed.fit(**data, callback=note)
    assert updates == list(range(1, unbroken.n_iter_ + 1))
    assert_same_run(resumed, unbroken)


# Resuming. `test_training` has the same for plain RBMs.

PROBLEMS = {
    "gaps": (gf.RBM(3, batch_size=64), {"X": with_gaps(ROWS), "validation": with_gaps(ROWS[:9])}),
    "sparse ising": (gf.Ising(l1=0.02), {"X": ROWS, "sample_weight": np.arange(300.0)}),
    "crf": (gf.CRF(batch_size=7), {"X": normal(20, 2), "y": with_gaps(ROWS[:20], 0.1)}),
}


@pytest.mark.parametrize(
    ("problem", "learner"),
    [(it, name) for it in PROBLEMS for name in NAMES if name != "empl" or it == "gaps"],
)
def test_every_learner_resumes(problem, learner, tmp_path):
    model, data = PROBLEMS[problem]
    model = clone(model).set_params(learner=frugal(learner, 16), max_iter=16, random_state=0)
    assert_resumes(model, data, tmp_path / "run")


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (gf.RBM(64), {"X": bits(300, 200)}),
        (gf.RBM(4), {"X": np.random.default_rng(0).random((300, 9))}),
        (gf.RBM(4, optimizer=gf.optimizers.SGD(0.1, 0.1, 0.9)), {"X": ROWS}),
        (gf.RBM(4, optimizer="adam"), {"X": ROWS}),
        (gf.Potts(), {"X": bits(300, 30) + bits(30, 300).T}),
        (gf.MRF(factors=[(0, 1, 2), (2, 3), (4,)]), {"X": ROWS}),
        (gf.BipartiteMRF(2, receptive_field=(2, 2)), {"X": bits(50, 4, 4)}),
        (gf.CRF("chain"), {"X": list(normal(9, 5, 2)), "y": list(ROWS[:9])}),
        (gf.CRF("grid"), {"X": list(normal(4, 3, 3, 2)), "y": list(bits(4, 3, 3))}),
    ],
    ids=["wide", "grey", "momentum", "adam", "potts", "factors", "image", "chain", "grid"],
)
def test_every_model_and_optimizer_resumes(model, data, tmp_path):
    assert_resumes(model.set_params(max_iter=16, random_state=0), data, tmp_path / "run")


def test_a_run_resumes_while_it_averages_and_seeks_its_end(tmp_path):
    model = gf.Ising(learner=frugal("psmc", 16), random_state=0)
    n_updates = clone(model).fit(ROWS).n_iter_
    assert_resumes(model, {"X": ROWS}, tmp_path / "run", (n_updates // 3, n_updates - 5))


def test_a_time_budget_counts_the_time_before_the_stop(tmp_path):
    def dawdle(model):
        time.sleep(0.5)
        return True

    model = rbm(max_iter=None, max_time=100, checkpoint=tmp_path / "run")
    model.fit(ROWS, callback=dawdle).set_params(max_time=0.4).fit(ROWS)
    assert (model.n_iter_, model.stop_reason_) == (2, "max_time")


@pytest.mark.parametrize(
    ("settings", "data"),
    [
        ({}, {"X": np.vstack([ROWS[:-1], 1 - ROWS[-1]])}),
        ({}, {"sample_weight": np.arange(300.0)}),
        ({}, {"validation": ROWS[:9]}),
        *[
            ({name: value}, {})
            for name, value in {
                "n_hidden": 4,
                "learner": gf.learners.PSMC(ess_threshold=0.8),
                "optimizer": "sgd",
                "max_iter": 31,
                "max_time": 100,
                "batch_size": 9,
                "l2": 0.1,
                "init": np.full(23, 0.1),
                "random_state": 1,
            }.items()
        ],
    ],
    ids=lambda change: "".join(change),
)
def test_another_run_is_refused_and_leaves_the_checkpoint(settings, data, tmp_path):
    model = rbm(checkpoint=tmp_path / "run").fit(ROWS, callback=lambda model: True)
    saved = model.checkpoint.read_bytes()
    with pytest.raises(ValueError, match=r"made with .*other"):
        model.set_params(**settings).fit(**{"X": ROWS} | data)
    assert model.checkpoint.read_bytes() == saved


def test_a_checkpoint_overwrites_no_other_file(tmp_path):
    rbm().fit(ROWS).save(path := tmp_path / "file")
    for content in (path.read_bytes(), b"a,b\n0,1\n1,0\n"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="checkpoint file"):
            rbm(checkpoint=path).fit(ROWS)
        assert path.read_bytes() == content


def run_of_format_1(name, path):
    """The call that wrote `format_1/checkpoints/name`, when stopped after five updates."""
    cells = np.arange(36).reshape(9, 4)
    rows = cells**2 % 7 % 2
    learner = frugal(name if name in NAMES else "psmc", 4)
    settings = {"learner": learner, "max_iter": 8, "random_state": 0, "checkpoint": path}
    if name == "crf":
        return partial(gf.CRF(**settings).fit, cells[:3, :2] / 8, rows[:3])
    return partial(gf.RBM(2, **settings).fit, rows, validation=rows[:3])


@pytest.mark.parametrize("saved", sorted(FORMAT_1.iterdir()), ids=lambda path: path.name)
def test_checkpoints_of_format_1_keep_resuming(saved, tmp_path):
    """Never write these files again."""
    updates, fit = [], run_of_format_1(saved.name, shutil.copy(saved, tmp_path))
    model = fit(callback=lambda it: updates.append(it.n_iter_))
    assert updates == [6, 7, 8]
    assert np.isfinite(model.parameters_).all()


# Kills and full disks.


@pytest.fixture
def always_saving(monkeypatch):
    monkeypatch.setattr(_training, "_SLICE_SECONDS", 0.0)
    monkeypatch.setattr(_training._Checkpoints, "save_if_due", _training._Checkpoints.save)


@linux_only
@pytest.mark.usefixtures("always_saving")
def test_fifty_kills_change_nothing(tmp_path):
    path, delays = tmp_path / "run", np.random.default_rng(0).uniform(0, 0.02, 50)
    model, rows = gf.RBM(40, max_iter=10**6, random_state=0, monitor=False), bits(50, 100)
    model.set_params(learner=frugal("psmc", 32), n_threads=1)

    def written():
        return path.exists() and path.stat().st_mtime_ns

    for delay in delays:
        before, child = (
            written(),
            start(partial(clone(model).set_params(checkpoint=path).fit, rows)),
        )
        while written() == before and child.is_alive():
            time.sleep(0.001)
        time.sleep(delay)
        child.kill()
        child.join()
        assert child.exitcode == -signal.SIGKILL
    resumed = clone(model).set_params(checkpoint=path).fit(rows, callback=lambda model: True)
    assert resumed.n_iter_ > len(delays)
    assert_same_run(resumed, model.fit(rows, callback=lambda it: it.n_iter_ == resumed.n_iter_))


def fill_the_disk(n_bytes):
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, resource.RLIM_INFINITY))


@linux_only
@pytest.mark.usefixtures("always_saving")
def test_a_full_disk_costs_neither_the_run_nor_the_last_checkpoint(tmp_path):
    model = rbm(checkpoint=tmp_path / "run")

    def fit():
        with pytest.warns(UserWarning, match="checkpoint.* update 4") as warned:
            model.fit(ROWS, callback=lambda it: it.n_iter_ == 5 and fill_the_disk(100))
        assert len(warned) == 1
        return model

    assert_same_run(capped(fit), unbroken := rbm().fit(ROWS))
    assert list(tmp_path.iterdir()) == [model.checkpoint]
    assert clone(model).fit(ROWS, callback=lambda model: True).n_iter_ == 5
    assert_same_run(model.fit(ROWS), unbroken)


@linux_only
def test_a_full_disk_leaves_every_output_as_it_was(tmp_path):
    path, potts = tmp_path / "old.csv", example("potts")[0]
    writers = [
        potts.save,
        partial(gf.io.write_table, ROWS),
        partial(gf.io.write_uai, potts),
        partial(gf.io.write_adabmdca, potts, alphabet="ABC"),
        partial(gf.io.write_fasta, ["ACGT"] * 50),
    ]

    def write():
        fill_the_disk(100)
        for writer in writers:
            with pytest.raises(OSError, match=r"old\.csv"):
                writer(path)

    path.write_text("old")
    capped(write)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


# Ctrl-C.


def wide(n_visible=784, n_hidden=500):
    weights = normal(n_hidden, n_visible) / 4
    return gf.RBM.from_parameters(weights, -weights.sum(axis=0) / 2, -weights.sum(axis=1) / 2)


def glass(n_spins):
    half = np.triu(normal(n_spins, n_spins), 1)
    return gf.Ising.from_parameters(np.zeros(n_spins), half + half.T, categories=[0, 1])


def grid_crf():
    return gf.CRF("grid", max_iter=0).fit(list(normal(2, 3, 3, 2)), list(bits(2, 3, 3)))


def population(n_particles=2000):
    return gf.particles.Population(
        gf.RBM.from_parameters(np.zeros((500, 784)), np.zeros(784), np.zeros(500)).distribution_,
        n_particles,
        0,
    )


def fit_by(learner, **settings):
    model = gf.RBM(500, learner=NAMES[learner]().set_params(**settings), max_iter=10**9)
    return partial(model.fit, bits(300, 784))


# Each makes a call that would take many seconds.
LONG_CALLS = {
    "psmc": lambda: fit_by("psmc", n_sweeps=10**5),
    "smc": lambda: fit_by("smc", n_sweeps=10**5),
    "cd": lambda: fit_by("cd", n_sweeps=10**5),
    "pcd": lambda: fit_by("pcd", n_sweeps=10**5),
    "pt": lambda: fit_by("pt", n_sweeps=10**5),
    "tt": lambda: fit_by("tt", n_temperatures=10**4),
    "mcmcmle": lambda: fit_by("mcmcmle", n_sweeps=10**5),
    "empl": lambda: fit_by("empl", n_draws=1000),
    "pl": lambda: partial(gf.Potts(learner="pl").fit, bits(50_000, 400)),
    "exact": lambda: partial(gf.RBM(22, learner="exact").fit, bits(300, 784)),
    "crf fit": lambda: partial(gf.CRF("grid").fit, list(normal(8, 90, 90, 2)), bits(8, 90, 90)),
    "partial_fit": lambda: partial(gf.RBM(500, batch_size=1).partial_fit, bits(9999, 784)),
    "compare": lambda: partial(gf.compare, rbm(max_iter=10**9), ROWS, ROWS),
    "penalty_path": lambda: partial(gf.penalty_path, rbm(max_iter=10**9), ROWS, ROWS),
    "ebic_path": lambda: partial(gf.ebic_path, gf.Ising(max_iter=10**9), ROWS),
    "anneal": lambda: partial(wide().log_partition, precision=1e-4),
    "sum a layer": lambda: partial(wide(2000, 25).log_partition, method="exact"),
    "sum all": lambda: partial(glass(25).log_partition, method="exact"),
    "sample": lambda: partial(wide().sample, 20_000),
    "gibbs": lambda: partial(wide().gibbs, bits(100, 784), 10**6),
    "score": lambda: partial(wide(784, 5000).score_samples, bits(100_000, 784)),
    "score gaps": lambda: partial(wide().score_samples, with_gaps(bits(500, 784))),
    "transform": lambda: partial(wide().transform, with_gaps(bits(500, 784))),
    "impute": lambda: partial(wide().impute, with_gaps(bits(500, 784))),
    "impute jointly": lambda: partial(wide().impute, with_gaps(bits(500, 784)), decode="joint"),
    "impute draws": lambda: partial(wide().impute, with_gaps(bits(500, 784)), draws=500),
    "marginals": lambda: wide().marginals,
    "check": lambda: partial(wide().check, bits(100, 784)),
    "predict": lambda: partial(grid_crf().predict, list(normal(50, 90, 90, 2))),
    "predict_proba": lambda: partial(grid_crf().predict_proba, list(normal(50, 90, 90, 2))),
    "sweep": lambda: partial(population().sweep, 10**6),
    "bridge": lambda: partial(population().bridge, wide().distribution_, n_sweeps=10**4),
    "population": lambda: partial(gf.particles.Population, wide().distribution_, 20_000),
    "weights": lambda: partial(getattr, gf.io.Alignment(*sequences(200_000)), "weights"),
}


def sequences(count):
    codes = np.random.default_rng(0).integers(4, size=(count, 50), dtype=np.uint8)
    return codes, "ACGT", ["name"] * count, np.arange(50)


def seconds_to_answer(prepare, after=0.15):
    """In processor time, on one thread, so that a busy machine does not matter."""
    call = prepare()
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_PROF, after)
    due = time.process_time() + after
    with warnings.catch_warnings(action="ignore"):
        try:
            call()
        except KeyboardInterrupt:
            return time.process_time() - due
    return math.nan if signal.setitimer(signal.ITIMER_PROF, 0)[0] else time.process_time() - due


@linux_only
@pytest.mark.parametrize("call", LONG_CALLS)
def test_ctrl_c_answers_within_a_second(call):
    assert capped(partial(seconds_to_answer, LONG_CALLS[call]), seconds=4, megabytes=8000) < 1


def test_ctrl_c_leaves_a_model_and_a_checkpoint_that_resumes(tmp_path):
    model = rbm(checkpoint=tmp_path / "run")
    with pytest.warns(UserWarning, match="interrupted.* 9 updates"):
        model.fit(ROWS, callback=lambda it: it.n_iter_ == 9 and signal.raise_signal(signal.SIGINT))
    assert np.isfinite(model.score(ROWS))
    assert_same_run(model.fit(ROWS), rbm().fit(ROWS))


# Divergence, and other processes.


@pytest.mark.parametrize("learner", NAMES)
@pytest.mark.parametrize("rate", [1e3, 1e30, 1e308])
def test_a_wild_rate_gives_advice_or_finite_results(learner, rate):
    model = rbm(learner=frugal(learner, 16), optimizer=gf.optimizers.SGD(rate), max_iter=8, l2=0)
    try:
        model.fit(ROWS)
    except FloatingPointError as error:
        assert "Lower the optimizer's rate" in str(error)  # noqa: PT017
        assert not hasattr(model, "parameters_")
    else:
        for result in (model.parameters_, model.score_samples(ROWS), model.transform(ROWS)):
            assert np.isfinite(result).all()


def test_divergence_is_an_error_and_keeps_the_earlier_model():
    model = rbm().fit(ROWS)
    before = model.parameters_
    with pytest.raises(FloatingPointError, match=r"diverged.*Lower the optimizer's rate"):
        model.set_params(optimizer=gf.optimizers.SGD(1e3), l2=10, max_iter=999).fit(ROWS)
    assert_array_equal(model.parameters_, before)


@linux_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["threading", "multiprocessing"])
def test_joblib(backend):
    """`test_training` has joblib's default backend, under `GridSearchCV`."""
    model, rows = gf.RBM(64, max_iter=3, n_threads=2, random_state=0), bits(300, 200)
    model.fit(rows)
    for fitted in Parallel(2, backend)(delayed(clone(model).fit)(rows) for _ in range(2)):
        assert_same_run(fitted, model)
