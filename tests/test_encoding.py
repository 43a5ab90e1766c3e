"""Users' tables: codings, dtypes, names, levels and gaps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse

import gibbsfit as gf

QUICK = {"max_iter": 20, "random_state": 0}
BITS = np.random.default_rng(0).integers(2, size=(60, 4)) * [1, 1, 1, 0]
CODINGS = {
    "bytes": BITS.astype(np.uint8),
    "floats": BITS.astype(float),
    "half floats": BITS.astype(np.float16),
    "big-endian": BITS.astype(">i4"),
    "column-major": np.asfortranarray(BITS),
    "spins": 2 * BITS - 1,
    "black and white": 255 * BITS,
    "booleans": BITS.astype(bool),
    "words": np.array(["no", "yes"])[BITS],
    "other words": np.array(["cat", "dog"], dtype=object)[BITS],
    "lists": BITS.tolist(),
    "sparse": sparse.coo_matrix(BITS),
    "frame": pd.DataFrame(BITS, columns=list("abcd")),
    "mixed frame": pd.DataFrame(BITS).astype({0: bool, 1: "Int8", 2: "category", 3: "boolean"}),
}


@pytest.fixture
def survey():
    columns = {
        "pain": pd.Series(["None", "Mild", "Severe", None], dtype=object),
        "size": pd.Categorical(["S", "L", None, "S"], ["S", "M", "L"], ordered=True),
        "count": pd.array([3, None, 10, 3], dtype="Int64"),
        "smokes": pd.array([True, False, True, None], dtype="boolean"),
        "town": pd.array(["=A1", "Å", None, "Å"], dtype="string"),
        "score": [0.5, np.nan, 1.5, 1.5],
    }
    return pd.DataFrame(columns).set_axis([7, 5, 5, 1])


@pytest.mark.parametrize("estimator", [gf.Ising, gf.RBM, gf.MRF])
@pytest.mark.parametrize("coding", CODINGS)
def test_every_binary_coding_gives_one_model(estimator, coding):
    table = CODINGS[coding]
    plain, model = estimator(**QUICK).fit(BITS), estimator(**QUICK).fit(table)
    assert_array_equal(model.parameters_, plain.parameters_)
    assert_array_equal(model.score_samples(table), plain.score_samples(BITS))
    assert_array_equal(model.score_samples(model.sample(9)), plain.score_samples(plain.sample(9)))
    if isinstance(table, pd.DataFrame):
        assert_frame_equal(model.gibbs(table, 0), table)
    elif isinstance(table, np.ndarray):
        assert_array_equal(model.gibbs(table, 0), table)
        assert model.sample(1).dtype == table.dtype.newbyteorder("=")


def test_columns_with_pairs_of_their_own():
    table = pd.DataFrame({"sex": ["m", "f", "m"], "vote": ["y", "n", "n"], "alive": ["y"] * 3})
    model = gf.Ising(**QUICK).fit(table)
    assert [list(levels) for levels in model.categories_] == [["f", "m"], ["n", "y"], ["n", "y"]]
    with pytest.raises(ValueError, match=r"'alive' shows only the level 'sure'.*categories"):
        gf.Ising().fit(table.assign(alive="sure"))
    declared = gf.Ising(categories={"alive": ["sure", "hardly"]}, **QUICK)
    assert declared.fit(table.assign(alive="sure")).marginals()["alive"].idxmax() == "sure"


def test_frames_keep_labels_and_dtypes(survey):
    model = gf.MRF(**QUICK).fit(survey)
    assert list(model.categories_["pain"]) == ["Mild", "None", "Severe"]
    assert list(model.categories_[1]) == ["S", "M", "L"]
    assert list(model.feature_names_in_) == list(survey)
    drawn = model.sample(5, given={"pain": "None", "count": 10})
    assert drawn.dtypes.equals(survey.dtypes)
    assert (drawn["pain"] == "None").all()
    assert (drawn["count"] == 10).all()
    filled = model.impute(survey)
    assert filled.notna().all(axis=None)
    assert filled.dtypes.equals(survey.dtypes)
    assert filled.index.equals(survey.index)
    known = survey.notna().to_numpy()
    assert_array_equal(filled.to_numpy()[known], survey.to_numpy()[known])


def test_columns_match_by_name(survey):
    model, turned = gf.MRF(**QUICK).fit(survey), survey.iloc[:, ::-1]
    assert_array_equal(model.score_samples(turned), model.score_samples(survey))
    assert_array_equal(model.score_samples(survey.to_numpy()), model.score_samples(survey))
    assert_frame_equal(model.impute(turned), model.impute(survey).iloc[:, ::-1])
    with pytest.raises(ValueError, match="lacks 'town'; the model has no 'city'"):
        model.score(survey.rename(columns={"town": "city"}))
    with pytest.raises(ValueError, match="lacks 'town'"):
        model.score(survey.drop(columns="town"))


def test_an_unseen_level_is_an_error_or_a_gap(survey):
    for table, strange, gap, message in [
        (survey, survey.assign(pain="Awful"), survey.assign(pain=None), r"'pain'.*'Awful'"),
        (BITS, [[0, 1, 7, 0]], [[0, 1, np.nan, 0]], r"column 2.*level 7"),
    ]:
        model = gf.MRF(**QUICK).fit(table)
        with pytest.raises(ValueError, match=message):
            model.score_samples(strange)
        model.set_params(handle_unknown="missing")
        assert_array_equal(model.score_samples(strange), model.score_samples(gap))


def test_every_spelling_of_a_gap():
    model = gf.MRF(**QUICK).fit([["a", "x"], ["b", "y"], ["c", np.nan]])
    assert list(model.categories_[1]) == ["x", "y"]
    masked = np.ma.array([["a", "x"]], mask=[[False, True]])
    scores = [model.score([["a", gap]]) for gap in (None, np.nan, pd.NA, pd.NaT)]
    assert_allclose([*scores, model.score(masked)], np.log(model.marginals()[0][0]), atol=1e-5)


def test_filled_words_are_not_cut_to_the_width_of_the_input():
    model = gf.MRF(handle_unknown="missing", **QUICK).fit([["a", "long"], ["b", "longer"]])
    assert model.impute(np.array([["a", "?"]]))[0, 1] in ("long", "longer")


def test_binarize():
    grey = np.where(BITS, 200.0, 30.0) + np.arange(60)[:, None] / 2
    grey[0, 0] = np.nan
    bits = np.where(np.isnan(grey), np.nan, BITS)
    for estimator in (gf.RBM, gf.Ising):
        model = estimator(binarize=127, **QUICK).fit(grey)
        assert_array_equal(
            model.score_samples(grey), estimator(**QUICK).fit(bits).score_samples(bits)
        )


def test_probabilities_are_learnt_and_transformed_but_not_scored():
    grey = np.tile([0.1, 0.5, 0.8], (200, 1))
    model = gf.RBM(2, max_iter=300, random_state=0).fit(grey)
    assert_allclose([p[1] for p in model.marginals()], grey[0], atol=0.03)
    fields = grey @ model.components_.T + model.intercept_hidden_
    assert_allclose(model.transform(grey), 1 / (1 + np.exp(-fields)))
    with pytest.raises(ValueError, match="probability"):
        model.score(grey)


@pytest.mark.parametrize(
    ("model", "table", "message"),
    [
        (gf.RBM(), np.arange(256).reshape(-1, 2), "binarize=.*X / 255"),
        (gf.RBM(), [[0.5, -0.5], [0.1, 0], [0.2, 1]], "binarize"),
        (gf.Ising(), [["a"], ["b"], ["c"]], "3 levels.*MRF"),
        (gf.Ising(), [[0, np.inf], [0, 0]], "infinity"),
        (gf.RBM(binarize=0.5), [[0, np.inf]], "infinity"),
        (gf.MRF(), pd.DataFrame({"id": np.arange(50_000).astype(str)}), "'id' has 50000 levels"),
        (gf.MRF(), np.linspace(0, 1, 100).reshape(-1, 1), "continuous"),
        (gf.MRF(), [["a", None], ["b", None], ["c", None]], "column 1 is all missing"),
        (gf.MRF(), pd.DataFrame([[0, 1]], columns=["a", "a"]), "rename 'a'"),
        (gf.MRF(), pd.DataFrame({"a": []}), "empty"),
        (gf.MRF(), np.empty((0, 3)), "0 sample"),
        (gf.MRF(), [0, 1, 0], "2D"),
        (gf.MRF(categories=[[0, 1]]), [[0, 1]], "1 lists for 2 columns"),
        (gf.MRF(categories=[0, 0]), [[0, 0]], "distinct"),
        (gf.MRF(categories={"agee": [1]}), pd.DataFrame({"age": [1]}), "did you mean 'age'"),
        (gf.Potts(), [[0, -1]], "Negative"),
        (gf.Potts(), [[0, 0.5]], "whole numbers"),
        (gf.Potts(), [[0, 255]], "below 255"),
        (gf.Potts(n_states=3), [[0, 3]], "level 3"),
    ],
)
def test_bad_tables(model, table, message):
    with pytest.raises(ValueError, match=message):
        model.fit(table)
