"""What is particular to one estimator: graphs, ties, images, sequences and given parameters."""

import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import EDGES, example, image_oracle
from scipy import sparse
from sklearn.neural_network import BernoulliRBM

import gibbsfit as gf

QUICK = {"max_iter": 20, "random_state": 0}


def test_graph_helpers():
    assert gf.graphs.chain("abc") == [("a", "b"), ("b", "c")]
    assert gf.graphs.chain(3, periodic=True) == [(0, 1), (1, 2), (2, 0)]
    for periodic in (False, True):
        wanted = nx.grid_2d_graph(2, 4, periodic=periodic).edges
        edges = [tuple(sorted(edge)) for edge in gf.graphs.grid(2, 4, periodic=periodic)]
        assert sorted(edges) == sorted(tuple(sorted(4 * r + c for r, c in e)) for e in wanted)


def test_every_form_of_a_graph():
    table = pd.DataFrame(example("ising")[1].draw(100), columns=list("abcde"))
    named = nx.Graph([("abcde"[i], "abcde"[j]) for i, j in EDGES])
    matrix = nx.to_numpy_array(named, nodelist=list("abcde"))
    both_ways = EDGES + [edge[::-1] for edge in EDGES]
    frames = [nx.to_pandas_adjacency(named), nx.to_pandas_edgelist(named)]
    for graph in [both_ways, np.array(EDGES), named, matrix, sparse.csr_array(matrix), *frames]:
        couplings = gf.Ising(graph, **QUICK).fit(table).couplings_
        assert_array_equal(couplings.toarray() != 0, matrix != 0)
    with pytest.raises(ValueError, match="unknown column 'A'; did you mean 'a'"):
        gf.MRF([("A", "b")]).fit(table)


def test_given_parameters_come_back():
    ising, rbm, potts = (example(kind)[0] for kind in ("ising_graph", "rbm", "potts"))
    mrf, bipartite = example("factors")[0], example("bipartite")[0]
    tables = bipartite.visible_tables_, bipartite.hidden_tables_, bipartite.edge_tables_
    for model, copy in [
        (ising, gf.Ising.from_parameters(ising.fields_, ising.couplings_)),
        (rbm, gf.RBM.from_sklearn(rbm)),
        (potts, gf.Potts.from_parameters(potts.fields_, potts.couplings_)),
        (mrf, gf.MRF.from_tables(mrf.tables_, mrf.categories_)),
        (bipartite, gf.BipartiteMRF.from_parameters(*tables)),
    ]:
        rows = model.sample(20, random_state=0)
        assert_allclose(copy.score_samples(rows), model.score_samples(rows), atol=1e-5)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: gf.Ising.from_parameters([0, 0], [[0, 1], [0, 0]]), "symmetric"),
        (lambda: gf.Ising.from_parameters([0, 0], np.eye(2)), "diagonal"),
        (lambda: gf.Ising.from_parameters([0, 0], 1 - np.eye(2), graph=[]), "no edges"),
        (lambda: gf.Ising.from_parameters([0, np.nan], np.zeros((2, 2))), "finite"),
        (lambda: gf.RBM.from_parameters(np.zeros((2, 3)), [0, 0], [0, 0]), "intercept_visible"),
        (lambda: gf.Potts.from_parameters(np.zeros((2, 2)), np.ones((2, 2, 2, 2))), "zero for"),
        (lambda: gf.MRF.from_tables({(0,): [0, 0], (0, 1): np.zeros((3, 2))}), "shape"),
        (lambda: gf.MRF.from_tables({(0,): [0, np.nan]}), "NaN"),
        (lambda: gf.MRF(tied=[[(0, 1), (1, 2)]]).fit([[0, 0, 0], [1, 1, 1], [2, 1, 1]]), "shape"),
        (lambda: gf.MRF([], tied=[[(0, 1)]]).fit([[0, 1]]), "no edge"),
        (lambda: gf.BipartiteMRF(2, graph=[(0, 2)]).fit([[0, 1]]), "hidden variable"),
        (lambda: gf.BipartiteMRF(2, receptive_field=(2, 2)).fit([[0, 1]]), "image_shape"),
    ],
)
def test_inconsistent_models(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_from_sklearn():
    rows = example("rbm")[1].draw(100)
    theirs = BernoulliRBM(3, random_state=0).fit(rows)
    assert_allclose(gf.RBM.from_sklearn(theirs).transform(rows), theirs.transform(rows), atol=1e-5)


def test_tables_by_name():
    values = np.arange(6.0).reshape(2, 3)
    levels = {"sky": ["sun", "rain"], "road": ["dry", "wet", "ice"]}
    model = gf.MRF.from_tables([(("sky", "road"), values), (("road", "sky"), values.T)], levels)
    assert model.table("road", "sky").loc["wet", "rain"] == 8
    assert model.table("sky").to_dict() == {"sun": 0, "rain": 0}
    assert list(model.sample(1)) == ["sky", "road"]


def test_tied_tables_are_learnt_together():
    table = np.array([[1.0, -1, 0], [0, 0.5, 1], [-1, 1, 0]])
    truth = gf.MRF.from_tables(dict.fromkeys(gf.graphs.chain(4), table), random_state=0)
    rows = truth.sample(4000)
    for graph, tied in [
        (gf.graphs.chain(4), True),
        (gf.graphs.chain(4), "all"),
        ([(1, 0), (1, 2), (3, 2)], [gf.graphs.chain(4), [1, 2]]),
    ]:
        model = gf.MRF(graph, tied=tied, learner="exact", l2=0).fit(rows)
        assert_array_equal(model.table(0, 1), model.table(2, 3))
        assert model.table(1).equals(model.table(2)) == (tied is not True)
        assert truth.score(rows) - 1e-4 < model.score(rows) < truth.score(rows) + 0.01


def test_forbidden_pairs_and_larger_factors():
    bits = np.random.default_rng(0).integers(2, size=(500, 2))
    table = pd.DataFrame({"a": bits[:, 0], "b": bits[:, 1], "odd": bits.sum(axis=1) == 1})
    parity = gf.MRF(factors=[("a", "b", "odd")], learner="exact").fit(table)
    assert parity.score(table) > -2.2 * np.log(2)
    model = gf.MRF(forbidden={("b", "a"): [(1, 0)]}, **QUICK)
    drawn = model.fit(table.query("a >= b")).sample(300)
    assert (drawn["a"] >= drawn["b"]).all()
    assert model.table("a", "b").loc[0, 1] == -np.inf
    with pytest.raises(ValueError, match=r"(?i)forbidden|impossible|zero"):
        model.fit(table)


def test_a_hub_costs_its_edges():
    rows = np.random.default_rng(0).integers(3, size=(50, 101))
    model = gf.MRF([(0, leaf) for leaf in range(1, 101)], **QUICK).fit(rows)
    assert len(model.parameters_) == 101 * 3 + 100 * 9
    assert model.log_partition().method == "exact"


def test_a_model_too_large_is_refused_with_its_size():
    with pytest.raises(MemoryError, match=r"\d ?Gi?B"):
        gf.Potts(n_states=21).fit(np.zeros((2, 3000), dtype=np.uint8))


def test_an_image_model_carries_over_to_other_sizes():
    small, oracle = example("image")
    large = small.resize((3, 3))
    wanted = image_oracle(small.visible_tables_, small.hidden_tables_, small.edge_tables_, (3, 3))
    assert_allclose(large.score_samples(wanted.rows.reshape(-1, 3, 3)), wanted.log_p, atol=1e-4)
    assert small.n_features_in_ == 6
    patches = np.array(["dark", "light"])[oracle.draw(50).reshape(-1, 2, 3)]
    model = gf.BipartiteMRF(2, receptive_field=(2, 2), **QUICK).fit(patches)
    assert model.gibbs(patches).shape == patches.shape
    drawn = model.resize((5, 7)).sample(2)
    assert (drawn.shape, set(drawn.ravel())) == ((2, 5, 7), {"dark", "light"})
    with pytest.raises(ValueError, match="resize"):
        model.score(drawn)


@pytest.fixture
def protein():
    potts, oracle = example("potts")
    labels = {"alphabet": "A-C", "positions": [5, 6, 8, 9], "focus_sequence": "ACCA"}
    return gf.Potts.from_parameters(potts.fields_, potts.couplings_, **labels), oracle


def test_contacts_follow_their_definition_in_any_gauge(protein):
    model, _ = protein
    centring, norms = np.eye(3) - 1 / 3, np.zeros((4, 4))
    for i, j in np.ndindex(4, 4):
        norms[i, j] = np.linalg.norm((centring @ model.couplings_[i, j] @ centring)[::2, ::2])
    wanted = (norms - np.outer(norms.sum(0), norms.sum(0)) / norms.sum()) * (1 - np.eye(4))
    assert_allclose(model.contacts(), wanted, atol=1e-12)
    shifted = model.couplings_.copy()
    shifted[0, 1] += [1, 2, 4]
    shifted[1, 0] = shifted[0, 1].T
    assert_allclose(
        gf.Potts.from_parameters(model.fields_, shifted).contacts(gap=1), wanted, atol=1e-12
    )


def test_mutations(protein):
    model, oracle = protein
    wild, *mutants = oracle.score(np.array([[0, 2, 2, 0], [0, 2, 0, 0], [1, 2, 2, 2]]))
    assert_allclose(model.score_mutations(["C8A", "A5-,A9C"]), np.array(mutants) - wild, atol=1e-4)
    for mutation, message in [
        ("A8C", "has C at 8"),
        ("C7A", "no site 7"),
        ("C8W", "'W'"),
        ("8A", "A23G"),
        ("C8A,C8-", "twice"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.score_mutations([mutation])


def test_sequences_in_and_out(protein):
    model, oracle = protein
    drawn = model.sample_sequences(40, fixed={8: "-"}, random_state=0)
    assert {sequence[2] for sequence in drawn} == {"-"}
    assert model.sample(40, given={2: "-"}, random_state=0).sequences == drawn
    assert_allclose(
        model.score_samples(["AC-X"]), oracle.score(np.array([[0, 2, 1, np.nan]])), atol=1e-4
    )
    assert re.fullmatch("AC-[-AC]", model.impute(["AC-X"])[0])


def test_an_alignment_brings_its_weights():
    alignment = gf.io.Alignment.from_sequences(["ACGU"] * 4 + ["UGCA", "A-NU"], "rna")
    codes = np.where(alignment.codes == 255, np.nan, alignment.codes)
    for given, used in [(None, [0.25] * 4 + [1, 1]), (np.ones(6), None)]:
        model = gf.Potts(**QUICK).fit(alignment, sample_weight=given)
        assert_array_equal(model.fields_, gf.Potts(**QUICK).fit(codes, sample_weight=used).fields_)
    with pytest.raises(ValueError, match="alphabet"):
        model.score(gf.io.Alignment.from_sequences(["ACGT"], "dna"))
