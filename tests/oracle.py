"""Small models with asymmetric parameters, and their distributions by brute force in NumPy."""

import itertools

import numpy as np
from scipy.special import logsumexp
from scipy.stats import chi2

import gibbsfit as gf

KINDS = ["ising", "ising_graph", "rbm", "potts", "mrf", "factors", "bipartite", "sparse", "image"]
HIDDEN_KINDS = ["rbm", "bipartite", "sparse", "image"]
EDGES = [(0, 1), (2, 1), (3, 0), (2, 3), (4, 2)]
SPARSE_EDGES = [(2, 1), (0, 0), (1, 0), (1, 1)]


class Oracle:
    """Every state of a model as codes, with its log-probability."""

    def __init__(self, n_levels, log_potential, labels=None):
        self.n_levels = n_levels
        self.codes = np.array(list(itertools.product(*map(range, n_levels))))
        self.rows = self.codes if labels is None else np.array(labels)[self.codes]
        self.log_potentials = np.array([log_potential(x) for x in self.codes])
        self.log_z = logsumexp(self.log_potentials)
        self.log_p = self.log_potentials - self.log_z
        self.p = np.exp(self.log_p)

    def matching(self, row):
        return ((self.rows == row) | np.isnan(row)).all(axis=1)

    def score(self, rows):
        return np.array([logsumexp(self.log_p[self.matching(row)]) for row in rows])

    def posterior(self, row):
        p = self.p * self.matching(row)
        return p / p.sum()

    def marginals(self, row):
        p = self.posterior(row)
        return [np.bincount(x, p, k) for x, k in zip(self.codes.T, self.n_levels, strict=True)]

    def draw(self, n, seed=0):
        return self.rows[np.random.default_rng(seed).choice(len(self.p), n, p=self.p)]

    def counts(self, rows):
        index = {tuple(row): i for i, row in enumerate(self.rows)}
        return np.bincount([index[tuple(row)] for row in rows], minlength=len(self.p))


def assert_drawn_from(counts, p):
    """A chi-squared test that a true sampler fails about once in a million runs."""
    expected = counts.sum() * p
    assert counts[p == 0].sum() == 0
    rare = expected < 10
    counts = np.append(counts[~rare], counts[rare].sum())
    expected = np.append(expected[~rare], expected[rare].sum())
    statistic = ((counts - expected) ** 2 / np.maximum(expected, 10)).sum()
    assert statistic < chi2.isf(1e-6, len(counts))


def frugal(name, n_particles=64):
    """A learner with little effort, which is enough for these models."""
    learner = gf.learners.NAMES[name]()
    effort = {"n_particles": n_particles, "n_temperatures": 3}
    return learner.set_params(**{key: effort[key] for key in effort if hasattr(learner, key)})


def interactions(tables):
    """Tables without row or column means, which would only skew the marginals."""
    tables = tables - tables.mean(axis=-1, keepdims=True)
    return tables - tables.mean(axis=-2, keepdims=True)


def with_gaps(rows, share=0.3, seed=0):
    return np.where(np.random.default_rng(seed).random(rows.shape) < share, np.nan, rows)


def ising_oracle(h, J):
    def log_potential(x):
        s = 2 * x - 1
        return h @ s + s @ J @ s / 2

    return Oracle([2] * len(h), log_potential, labels=[-1, 1])


def table_oracle(n_levels, tables):
    return Oracle(n_levels, lambda x: sum(t[tuple(x[list(s)])] for s, t in tables.items()))


def hidden_oracle(n_levels, unary, fields):
    """`fields(x)` is (hidden variables, states)."""
    oracle = Oracle(n_levels, lambda x: unary(x) + logsumexp(fields(x), axis=1).sum())
    oracle.fields = np.array([fields(x) for x in oracle.codes])
    return oracle


def example(kind, **settings):
    """A model built from parameters, and its oracle built from the same numbers."""
    normal = np.random.default_rng(KINDS.index(kind)).normal
    if kind in ("ising", "ising_graph"):
        h, J = normal(0, 0.5, 5), np.triu(normal(0, 0.6, (5, 5)), 1)
        J += J.T
        if kind == "ising_graph":
            J *= [[(i, j) in EDGES or (j, i) in EDGES for j in range(5)] for i in range(5)]
            settings["graph"] = EDGES
        return gf.Ising.from_parameters(h, J, **settings), ising_oracle(h, J)
    if kind == "rbm":
        W, a, b = normal(0, 1.5, (3, 5)), normal(0, 1, 5), normal(0, 1, 3)
        oracle = hidden_oracle([2] * 5, lambda x: a @ x, lambda x: np.outer(b + W @ x, [0, 1]))
        return gf.RBM.from_parameters(W, a, b, **settings), oracle
    if kind == "potts":
        h, J = normal(0, 0.5, (4, 3)), np.zeros((4, 4, 3, 3))
        tables = {(i,): h[i] for i in range(4)}
        for i, j in itertools.combinations(range(4), 2):
            tables[i, j] = J[i, j] = normal(0, 0.7, (3, 3))
            J[j, i] = J[i, j].T
        return gf.Potts.from_parameters(h, J, **settings), table_oracle([3] * 4, tables)
    if kind in ("mrf", "factors"):
        n_levels = [2, 3, 4, 2]
        scopes = [(0,), (1,), (3,), (2, 1), (0, 3)]
        scopes += [(3, 0, 2)] if kind == "factors" else [(0, 1), (2, 3)]
        tables = {s: normal(0, 0.8, [n_levels[i] for i in s]) for s in scopes}
        if kind == "factors":
            tables[2, 1][3, 0] = tables[3, 0, 2][1, 0, 2] = -np.inf
        return gf.MRF.from_tables(tables, **settings), table_oracle(n_levels, tables)
    if kind == "image":
        return image_example(normal, (2, 3), settings)
    n_levels, hidden = [3, 2, 3], normal(0, 0.5, (2, 3))
    edges = SPARSE_EDGES if kind == "sparse" else list(itertools.product(range(3), range(2)))
    visible, tables = (
        normal(0, 0.5, (3, 3)),
        2 * np.eye(3)[[1, 2, 0]] + normal(0, 0.5, (len(edges), 3, 3)),
    )
    visible[1, 2] = np.nan

    def fields(x):
        result = hidden.copy()
        for (i, j), table in zip(edges, tables, strict=True):
            result[j] += table[x[i]]
        return result

    oracle = hidden_oracle(n_levels, lambda x: visible[range(3), x].sum(), fields)
    if kind == "sparse":
        return gf.BipartiteMRF.from_parameters(
            visible, hidden, tables, graph=edges, **settings
        ), oracle
    dense = tables.reshape(3, 2, 3, 3)
    return gf.BipartiteMRF.from_parameters(visible, hidden, dense, **settings), oracle


def image_example(normal, shape, settings):
    visible, hidden, tables = (
        normal(0, 0.3, 2),
        normal(0, 0.5, (2, 2)),
        interactions(normal(0, 0.6, (2, 2, 2, 2, 2))) + normal(0, 0.1, (2, 2, 2, 2, 2)),
    )
    model = gf.BipartiteMRF.from_parameters(visible, hidden, tables, image_shape=shape, **settings)
    return model, image_oracle(visible, hidden, tables, shape)


def image_oracle(visible, hidden, tables, shape):
    (height, width), (n_maps, rise, run) = shape, tables.shape[:3]

    def fields(x):
        result = np.zeros((n_maps, height + rise - 1, width + run - 1, 2)) + hidden[:, None, None]
        for (row, column), level in np.ndenumerate(x.reshape(shape)):
            for dy, dx in np.ndindex(rise, run):
                result[:, row + rise - 1 - dy, column + run - 1 - dx] += tables[:, dy, dx, level]
        return result.reshape(-1, 2)

    return hidden_oracle([2] * (height * width), lambda x: visible[x].sum(), fields)
