"""Saving, loading and pickling estimators, and the UAI format."""

import datetime
import json
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import KINDS, example, table_oracle
from pandas.testing import assert_frame_equal
from sklearn.base import clone

import gibbsfit as gf
from gibbsfit import _native

QUICK = {"max_iter": 8, "random_state": 0}


@pytest.fixture(params=["file", "pickle"])
def round_trip(request, tmp_path):
    def through_a_file(model):
        model.save(tmp_path / "model.gfit")
        return gf.load(tmp_path / "model.gfit")

    return through_a_file if request.param == "file" else lambda m: pickle.loads(pickle.dumps(m))


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_comes_back_whole(kind, round_trip):
    truth, oracle = example(kind)
    rows, learner = oracle.draw(50), gf.learners.PCD(n_particles=30)
    model = clone(truth).set_params(learner=learner, optimizer=gf.optimizers.Adam(0.1), **QUICK)
    copy = round_trip(model.fit(rows))
    assert (type(copy), copy.learner, copy.optimizer) == (type(model), learner, model.optimizer)
    assert (copy.n_iter_, copy.stop_reason_, copy.l2_) == (8, "max_iter", model.l2_)
    assert_frame_equal(copy.history_, model.history_)
    assert_array_equal(copy.score_samples(rows), model.score_samples(rows))
    assert_array_equal(copy.sample(9), model.sample(9), strict=True)
    assert_array_equal(clone(copy).fit(rows).parameters_, model.parameters_)
    assert round_trip(copy.partial_fit(rows)).partial_fit(rows).n_iter_ == 10
    assert_array_equal(round_trip(truth).score_samples(rows), truth.score_samples(rows))


def test_labels_keep_their_types(round_trip):
    table = pd.DataFrame(
        {
            "text": ["1", '"é\n', "None"],
            3: pd.array([1, None, 2**60 + 1], dtype="Int64"),
            ("a", 1): [True, False, True],
            "mixed": pd.Series([1, "1", 2.5], dtype=object),
            "bins": pd.cut([1, 5, 9], [-np.inf, 3, 6, np.inf]),
            "time": pd.to_datetime(["2020-01-01", None, "2021-06-01"]).tz_localize("Europe/Rome"),
            "date": [datetime.date(2020, 1, day) for day in (1, 2, 2)],
            "small": np.float32([0.1, 0.2, 0.1]),
        }
    )
    model = gf.MRF(nx.Graph([("text", 3), (("a", 1), "bins")]), **QUICK).fit(table)
    copy = round_trip(model)
    assert_frame_equal(copy.sample(20), model.sample(20))
    assert copy.sample(1).dtypes.equals(table.dtypes)
    assert_array_equal(copy.score_samples(table), model.score_samples(table))


def test_crfs_and_sequence_models(round_trip):
    X, Y = [np.eye(2), np.ones((1, 2))], [["a", "b"], ["c"]]
    crf = gf.CRF("chain", **QUICK).fit(X, Y)
    assert round_trip(crf).score(X, Y) == crf.score(X, Y)
    potts = gf.Potts(**QUICK).fit(gf.io.Alignment.from_sequences(["ACG", "A-U"], "rna"))
    assert round_trip(potts).sample_sequences(5, fixed={3: "U"}) == potts.sample_sequences(
        5, fixed={3: "U"}
    )


def rewrite(path, change):
    stored = _native.load_model(path)
    _native.save_model(path, **stored | {"description": change(stored["description"])})


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_from_the_crate_needs_no_description(kind, tmp_path):
    model, oracle = example(kind)
    model.save(tmp_path / "model")
    rewrite(tmp_path / "model", lambda _: "my notes")
    assert_allclose(gf.load(tmp_path / "model").score_samples(oracle.rows), oracle.log_p, atol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "newer"),
        ({"estimator": "os.system"}, "damaged"),
        ({"estimator": "RBM"}, "cannot load"),
        ({"levels": [[0, 1]]}, "differ in number"),
        ({"levels": [[0, 1, 2]] * 5}, "do not match"),
        ({"settings": 3}, "damaged"),
        ({"names": ""}, "damaged"),
        ({"names": ["a"] * 5}, "repeats"),
        ({"dtypes": [1] * 5}, "dtype"),
        ({"settings": {"eval": "1"}}, "damaged"),
    ],
)
def test_a_damaged_description(change, message, tmp_path):
    example("ising")[0].save(tmp_path / "model")
    rewrite(tmp_path / "model", lambda text: json.dumps(json.loads(text) | change))
    with pytest.raises(ValueError, match=message):
        gf.load(tmp_path / "model")


def test_a_chain_crf_with_column_names_is_damaged(tmp_path):
    gf.CRF("chain", **QUICK).fit([np.eye(2)], [["a", "b"]]).save(tmp_path / "model")
    rewrite(tmp_path / "model", lambda text: json.dumps(json.loads(text) | {"names": [None]}))
    with pytest.raises(ValueError, match="damaged"):
        gf.load(tmp_path / "model")


def test_cut_foreign_and_absent_files(tmp_path):
    path, model = tmp_path / "model", example("ising")[0]
    model.save(path)
    for content in (path.read_bytes()[:-9], pickle.dumps(model), b""):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="file"):
            gf.load(path)
    with pytest.raises(FileNotFoundError):
        gf.load(tmp_path / "absent")


def test_read_uai(tmp_path):
    text = "MARKOV\n3\n2 3 2\n3\n2 1 0\n1 0\n1 0\n6\n1 2 0 4 5 6e-1\n2\n1 3\n2\n2 1\n"
    (tmp_path / "model.uai").write_text(text)
    (tmp_path / "model.evid").write_text("1 1 2\n")
    with np.errstate(divide="ignore"):
        tables = {(1, 0): np.log([[1, 2], [0, 4], [5, 0.6]]), (0,): np.log([2, 3])}
    oracle = table_oracle([2, 3, 2], tables)
    assert_allclose(
        gf.io.read_uai(tmp_path / "model.uai").score_samples(oracle.rows), oracle.log_p, atol=1e-5
    )
    for evidence in (tmp_path / "model.evid", {1: 2}):
        log_z = gf.io.read_uai(tmp_path / "model.uai", evidence).log_partition().value
        assert log_z == pytest.approx(np.log(2 * (5 * 2 + 0.6 * 3)))
    with pytest.raises(ValueError, match=r"model\.uai"):
        gf.io.read_uai(tmp_path / "model.uai", {1: 3})


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "rbm"])
def test_write_uai(kind, tmp_path):
    model, oracle = example(kind)
    gf.io.write_uai(model, tmp_path / "model.uai")
    copy = gf.io.read_uai(tmp_path / "model.uai")
    rows = np.full((len(oracle.codes), copy.n_features_in_), np.nan)
    rows[:, : model.n_features_in_] = oracle.codes
    assert_allclose(copy.score_samples(rows), oracle.log_p, atol=1e-4)


@pytest.mark.parametrize("name", ["Grids_12", "Promedus_24"])
def test_published_uai_models(name, data_dir):
    path = data_dir / "uai" / f"{name}.uai"
    published = float(path.with_suffix(".uai.PR").read_text().split()[-1]) * np.log(10)
    log_z = gf.io.read_uai(path, path.with_suffix(".uai.evid")).log_partition()
    assert log_z.value == pytest.approx(published, abs=0.01)
