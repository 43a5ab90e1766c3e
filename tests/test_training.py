"""The course of a fit: budgets, callbacks, starts, chunks, checkpoints, signals and processes."""

import _thread
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import example, frugal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import gibbsfit as gf
from gibbsfit.learners import NAMES


@pytest.fixture(scope="module")
def rows():
    return example("rbm")[1].draw(600)


def rbm(**settings):
    return gf.RBM(3, **{"max_iter": 40, "random_state": 0, **settings})


def test_history_and_budgets(rows):
    model = rbm().fit(rows)
    assert (model.n_iter_, model.stop_reason_) == (40, "max_iter")
    assert {"update", "time", "rate", "sweeps", "n_steps", "ess"} <= set(model.history_)
    assert (np.diff(model.history_["update"]) == 1).all()
    assert model.history_["time"].is_monotonic_increasing
    assert rbm(max_iter=10**9, max_time=0.2).fit(rows).stop_reason_ == "max_time"


def test_sweeps_grow_with_the_passes_only_in_a_large_hidden_layer():
    rows = np.random.default_rng(0).random((20, 256)) < 0.5

    def sweeps_a_particle(n_hidden, **settings):
        learner = gf.learners.PSMC(4, jumps=False, renewal=False, carry_weights=False, **settings)
        model = gf.RBM(n_hidden, learner=learner, max_iter=801, monitor=False, random_state=0)
        return list(model.fit(rows).history_["sweeps"].iloc[[399, 400, 800]] / 4)

    assert sweeps_a_particle(256) == [1, 2, 3]
    assert sweeps_a_particle(256, n_sweeps=1) == sweeps_a_particle(8) == [1, 1, 1]


@pytest.mark.parametrize("renewal", [False, True])
def test_scouts_fill_in_a_mode_far_from_the_data(renewal):
    rows = np.random.default_rng(0).random((200, 256)) < 0.025
    # One mode is like the rows; in a far deeper one, every visible unit is on.
    weights = np.outer(np.tile([0.06, -0.06], 128), np.ones(256))
    start = gf.RBM.from_parameters(weights, np.full(256, 4), -weights.sum(axis=1) / 2)
    model = gf.RBM(
        256,
        learner=gf.learners.PSMC(renewal=renewal),
        optimizer=gf.optimizers.SGD(0.04),
        init=start.parameters_,
        max_iter=801,
        monitor=False,
        random_state=0,
    ).fit(rows)
    probes = np.vstack([np.ones(256), rows])
    hidden = np.logaddexp(0, probes @ model.components_.T + model.intercept_hidden_)
    all_on, *of_rows = probes @ model.intercept_visible_ + hidden.sum(axis=1)
    assert (all_on < np.mean(of_rows)) == renewal


def test_max_time_includes_reading_the_data(rows, monkeypatch):
    clock = iter(range(0, 10**9, 1000))
    monkeypatch.setattr("gibbsfit._fitting.time.monotonic", lambda: next(clock))
    model = rbm(max_iter=None, max_time=500).fit(rows)
    assert model.stop_reason_ == "max_time"
    assert model.n_iter_ <= 1


def test_validation_selects_the_model():
    rng = np.random.default_rng(0)
    train, validation = rng.integers(2, size=(30, 10)), rng.integers(2, size=(500, 10))
    model = gf.Ising(l2=0, max_iter=500, random_state=0)
    overfitted = model.fit(train).score(validation)
    assert model.fit(train, validation=validation).score(validation) > overfitted + 0.3
    assert model.history_["validation"].notna().any()


def test_a_callback_sees_every_update_and_changes_nothing(rows):
    seen = []
    model = rbm().fit(rows, callback=lambda m: seen.append((m.n_iter_, m.score(rows))))
    assert [n for n, _ in seen] == list(range(1, 41))
    assert len({score for _, score in seen}) > 30
    assert_array_equal(model.parameters_, rbm().fit(rows).parameters_)
    stopped = rbm().fit(rows, callback=lambda m: len(m.history_) == 7)
    assert (stopped.n_iter_, stopped.stop_reason_) == (7, "callback")


def test_a_model_pickled_in_mid_run_keeps_its_typical_rows(rows):
    model = rbm().partial_fit(rows)
    copy = pickle.loads(pickle.dumps(model))
    assert copy.distribution_.reference is not None
    assert_array_equal(copy.distribution_.reference, model.distribution_.reference)


def test_sparse_with_progress_equals_dense_without(rows, capsys):
    quiet = rbm().fit(rows)
    assert capsys.readouterr() == ("", "")
    loud = rbm(verbose=True).fit(sparse.csr_array(rows))
    printed = capsys.readouterr()
    assert_array_equal(loud.parameters_, quiet.parameters_)
    assert not printed.out
    assert all(word in printed.err for word in ("100%", "left", "log_likelihood=-"))


def test_every_form_of_init(rows, tmp_path):
    first = rbm().fit(rows)
    first.save(tmp_path / "first.gfit")
    arrays = {
        "components": first.components_,
        "intercept_visible": first.intercept_visible_,
        "intercept_hidden": first.intercept_hidden_,
    }
    for init in (first.parameters_, tmp_path / "first.gfit", arrays, tuple(arrays.values())):
        assert_array_equal(
            clone(rbm(init=init, max_iter=0)).fit(rows).parameters_, first.parameters_
        )
    assert not gf.Ising(init="zeros", max_iter=0).fit(rows).parameters_.any()
    with pytest.raises(ValueError, match="parameters_"):
        rbm(init=first).fit(rows)
    with pytest.raises(ValueError, match="another kind"):
        gf.Ising(init=tmp_path / "first.gfit").fit(rows)


def test_warm_start_goes_on_and_a_failed_fit_keeps_the_model(rows):
    model = rbm(warm_start=True).fit(rows)
    continued = rbm(init=model.parameters_).fit(rows).parameters_
    assert_array_equal(model.fit(rows).parameters_, continued)
    with pytest.raises(ValueError, match="warm_start=False"):
        model.set_params(n_hidden=4).fit(rows)
    with pytest.raises(ValueError, match="sample_weight"):
        model.set_params(warm_start=False).fit(rows, sample_weight=[1])
    assert_array_equal(model.parameters_, continued)


@pytest.mark.parametrize("kind", ["ising", "rbm", "mrf"])
def test_partial_fit_learns_from_large_chunks(kind):
    truth, oracle = example(kind)
    model = clone(truth).set_params(learner=gf.learners.PSMC(n_particles=100), random_state=0)
    for seed in range(10):
        assert model.partial_fit(oracle.draw(10_000, seed)) is model
    assert model.n_iter_ == len(model.history_) == 1000
    assert oracle.p @ (oracle.log_p - model.score_samples(oracle.rows)) < 0.05


def test_partial_fit_goes_on_after_fit(rows):
    model = rbm(batch_size=200).fit(rows).partial_fit(rows)
    assert model.n_iter_ == 43
    assert (np.diff(model.history_["update"]) == 1).all()


@pytest.mark.parametrize("learner", NAMES)
def test_a_resumed_run_equals_an_unbroken_one(rows, tmp_path, learner):
    unbroken = rbm(learner=frugal(learner)).fit(rows, validation=rows[:50])
    broken = rbm(learner=frugal(learner), checkpoint=tmp_path / "run", n_threads=1)
    broken.fit(rows, validation=rows[:50], callback=lambda m: m.n_iter_ == 17)
    updates = []
    resumed = clone(broken).set_params(n_threads=2)
    resumed.fit(rows, validation=rows[:50], callback=lambda m: updates.append(m.n_iter_))
    assert updates[0] == 18
    assert_array_equal(resumed.parameters_, unbroken.parameters_)
    assert resumed.history_.drop(columns="time").equals(unbroken.history_.drop(columns="time"))


def test_a_checkpoint_resumes_only_its_own_run(rows, tmp_path):
    model = rbm(checkpoint=tmp_path / "run", random_state=None, max_time=100).fit(rows)
    assert_array_equal(clone(model).fit(rows).parameters_, model.parameters_)
    with pytest.raises(ValueError, match="data"):
        clone(model).fit(rows[:100])
    with pytest.raises(ValueError, match="settings"):
        clone(model).set_params(l1=0.1).fit(rows)
    with pytest.raises(OSError, match="absent"):
        rbm(checkpoint=tmp_path / "absent" / "run").fit(rows)


def test_ctrl_c_leaves_a_usable_model(rows):
    timer = threading.Timer(0.5, _thread.interrupt_main)
    timer.start()
    with pytest.warns(UserWarning, match="interrupted"):
        model = rbm(max_iter=10**9).fit(rows)
    assert model.stop_reason_ == "interrupted"
    assert np.isfinite(model.score(rows))


def fit_wide(_=None):
    rows = np.random.default_rng(0).integers(2, size=(500, 300))
    return gf.RBM(64, max_iter=3, n_threads=2, random_state=0).fit(rows)


def test_python_threads():
    with ThreadPoolExecutor(3) as pool:
        for model in pool.map(fit_wide, range(3)):
            assert_array_equal(model.parameters_, fit_wide().parameters_)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_fits_and_uses_its_parents_model():
    model, rows = fit_wide(), np.zeros((2000, 300), dtype=np.uint8)
    swept = model.gibbs(rows, random_state=0)

    def child():
        assert_array_equal(model.gibbs(rows, random_state=0), swept)
        assert_array_equal(fit_wide().parameters_, model.parameters_)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0


def test_grid_search_in_two_processes(rows):
    grid = {"n_hidden": [0, 3], "learner__n_particles": [100]}
    search = GridSearchCV(rbm(learner=gf.learners.PCD(), max_iter=400), grid, cv=2, n_jobs=2)
    assert search.fit(rows).best_params_["n_hidden"] == 3


def test_text_labels_do_not_depend_on_the_hash_seed():
    script = (
        "import gibbsfit as gf; rows = [['a', 'x', 1], ['b', 'y', 'k'], ['c', 'x', 2.5]];"
        "print(gf.MRF(max_iter=5, random_state=0).fit(rows).sample(20).tolist())"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": s}
        )
        for s in "12"
    )
    assert first == second


def test_python_makes_no_copy_of_byte_data():
    rows = np.random.default_rng(0).integers(2, size=(20_000, 400), dtype=np.uint8)
    tracemalloc.start()
    gf.RBM(4, max_iter=1).fit(rows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < rows.nbytes / 4
