"""Training on two real local ranks. Run as a script, this file is what each rank does."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import example
from sklearn.base import clone

import gibbsfit as gf

MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
pytestmark = pytest.mark.skipif(
    not (MPIEXEC and find_spec("mpi4py")), reason="needs mpi4py and mpiexec"
)
ROWS = example("rbm")[1].draw(2000)


def launch(folder, *arguments):
    command = [MPIEXEC, "-n", "2", sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


def rbm(**settings):
    return gf.RBM(3, **{"max_iter": 30, "random_state": 0, "mpi": True, **settings})


def problems():
    """Estimators, each with the arguments of `fit`."""
    rng = np.random.default_rng(0)
    words = pd.DataFrame(rng.choice(["a", "b"], (200, 3)), columns=list("xyz"))
    words.loc[0, "x"] = "rare"  # Only one shard can have this level.
    features = rng.normal(size=(300, 4))
    labels = (features[:, :3] + rng.normal(size=(300, 3)) > 0).astype(int)
    lengths = rng.integers(2, 9, 40)
    chains = [features[:n] for n in lengths], [labels[n : 2 * n, 0] for n in lengths]
    sequences = gf.io.Alignment.from_sequences(
        ["".join(row) for row in rng.choice(list("-ACGT"), (150, 4))], "dna"
    )
    weights = rng.exponential(size=len(ROWS)) * (ROWS[:, 0] + 0.1)
    return {
        "weighted": (gf.Ising(learner="exact"), {"X": ROWS, "sample_weight": weights}),
        "words": (gf.MRF(learner="exact"), {"X": words}),
        "alignment": (gf.Potts(learner="exact"), {"X": sequences}),
        "crf": (gf.CRF(learner="exact"), {"X": features, "y": labels}),
        "chain": (gf.CRF("chain", learner="exact"), {"X": chains[0], "y": chains[1]}),
        "psmc": (gf.Ising(max_iter=400, random_state=0), {"X": ROWS}),
        "psmc-crf": (gf.CRF(max_iter=200, random_state=0), {"X": features, "y": labels}),
    }


def refusal(fit):
    try:
        fit()
    except (ValueError, FloatingPointError) as error:
        return str(error)
    return "accepted"


def succeed(rank):
    """Everything that needs no job of its own."""
    gf._mpi._VALUES_AT_ONCE = 100  # So that the longer gradients go in pieces.
    found = {
        name: model.set_params(mpi=True).fit(**data) for name, (model, data) in problems().items()
    }
    found["unseeded"] = rbm(random_state=None).fit(ROWS, validation=ROWS[:99])
    found["timed"] = rbm(max_iter=None, max_time=0.3).fit(ROWS)
    found["shared"] = rbm(learner=gf.learners.PCD(n_particles=100), max_iter=3).fit(ROWS)
    found["unbroken"] = rbm().fit(ROWS)

    def resumed(path):
        updates = []
        model = rbm(checkpoint=path).fit(ROWS, callback=lambda m: updates.append(m.n_iter_))
        return updates[0], model

    def stop_at(update, path):
        return rbm(checkpoint=path).fit(ROWS, callback=lambda m: rank and m.n_iter_ == update)

    found["stopped"] = stop_at(7, "a")
    found["resumed"] = resumed("a")

    # As if killed when the first rank had replaced its file, and the second not yet.
    stop_at(7, "b")
    if rank:
        shutil.copy("b.rank1", "older")
    stop_at(12, "b")
    if rank:
        os.replace("b.rank1", "b.rank1.new")
        os.replace("older", "b.rank1")
    found["torn"] = resumed("b")
    if rank:
        os.remove("b.rank1")
    found["lost"] = refusal(lambda: resumed("b"))

    def interrupt(model):
        if rank and model.n_iter_ == 9:
            signal.raise_signal(signal.SIGINT)

    found["interrupted"] = rbm(checkpoint="c").fit(ROWS, callback=interrupt)
    found["after interrupt"] = resumed("c")
    found["data"] = refusal(lambda: rbm().fit(ROWS[rank::2]))
    found["settings"] = refusal(lambda: rbm(l1=rank).fit(ROWS))
    found["few"] = refusal(lambda: rbm().fit(ROWS[:1]))
    Path(f"found{rank}").write_bytes(pickle.dumps(found))


def fail(rank):
    gf._mpi._FAILURE_SECONDS = 0.3

    def callback(model):
        if rank and model.n_iter_ == 5:
            raise RuntimeError("planted")

    rbm(max_iter=10**9).fit(ROWS, callback=callback)


def die(rank):
    rbm(max_iter=10**9).fit(ROWS, callback=lambda m: rank and m.n_iter_ == 5 and os._exit(9))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mpi")


@pytest.fixture(scope="module")
def found(folder):
    job = launch(folder, "-m", "mpi4py", __file__, "succeed")
    assert job.returncode == 0, job.stderr
    return [pickle.loads((folder / f"found{rank}").read_bytes()) for rank in range(2)]


def test_all_ranks_get_the_same_model(found):
    for name in [*problems(), "unseeded", "timed", "stopped", "interrupted"]:
        first, second = (own[name] for own in found)
        assert_array_equal(first.parameters_, second.parameters_, err_msg=name)
        assert (first.n_iter_, first.stop_reason_) == (second.n_iter_, second.stop_reason_)
    assert found[0]["timed"].stop_reason_ == "max_time"


@pytest.mark.parametrize("name", ["weighted", "words", "alignment", "crf", "chain"])
def test_exact_gradients_of_shards_add_up(found, name):
    model, data = problems()[name]
    assert_allclose(found[0][name].parameters_, model.fit(**data).parameters_, atol=1e-4)


@pytest.mark.parametrize("name", ["psmc", "psmc-crf"])
def test_two_ranks_reach_the_likelihood_of_one(found, name):
    model, data = problems()[name]
    alone = model.fit(**data).score(**data)
    start = clone(model).set_params(max_iter=0).fit(**data).score(**data)
    # What fitting so many parameters to the data's own noise gains.
    noise = len(model.parameters_) / (2 * len(data["X"]))
    assert abs(found[0][name].score(**data) - alone) < noise < alone - start


def test_the_particles_are_shared_out(found):
    alone = rbm(learner=gf.learners.PCD(n_particles=100), max_iter=3, mpi=False).fit(ROWS)
    assert 2 * found[0]["shared"].history_["sweeps"].iloc[-1] == alone.history_["sweeps"].iloc[-1]


def test_one_rank_stops_all(found):
    stops = {name: found[0][name] for name in ("stopped", "interrupted")}
    assert [(m.n_iter_, m.stop_reason_) for m in stops.values()] == [
        (7, "callback"),
        (9, "interrupted"),
    ]


@pytest.mark.parametrize(("name", "first"), [("resumed", 8), ("torn", 13), ("after interrupt", 10)])
def test_a_resumed_job_equals_an_unbroken_one(found, name, first):
    for own in found:
        assert own[name][0] == first
        assert_array_equal(own[name][1].parameters_, own["unbroken"].parameters_)


def test_refusals_reach_every_rank(found, folder):
    for own in found:
        assert "not of one run" in own["lost"]
        assert "differ in their data" in own["data"]
        assert "differ in their settings" in own["settings"]
        assert "too few" in own["few"]
    with pytest.raises(ValueError, match="other data"):
        rbm(checkpoint=folder / "a", mpi=False).fit(ROWS)
    with pytest.raises(ValueError, match="mpi=False"):
        rbm().partial_fit(ROWS)


@pytest.mark.parametrize(("fault", "words"), [("fail", "RuntimeError: planted"), ("die", "")])
def test_a_failed_rank_ends_the_job(tmp_path, fault, words):
    job = launch(tmp_path, __file__, fault)
    assert job.returncode != 0
    assert words in job.stderr


def test_the_command_speaks_once(tmp_path):
    np.savetxt(tmp_path / "rows.csv", ROWS, "%d", ",")
    fit = "-m", "gibbsfit", "fit", "rows.csv", "-o", "m.gfit", "--mpi", "--max-iter", 20, "--json"
    job = launch(tmp_path, *fit, "--particles", 64)
    assert job.returncode == 0, job.stderr
    assert json.loads(job.stdout)["n_iter"] == gf.load(tmp_path / "m.gfit").n_iter_ == 20
    assert job.stderr.count("model: ising") == 1
    job = launch(tmp_path, *fit, "--ignore", "absent")
    assert job.returncode == 1
    assert job.stderr.count("Error:") == 1


if __name__ == "__main__":
    from mpi4py import MPI

    globals()[sys.argv[1]](MPI.COMM_WORLD.rank)
