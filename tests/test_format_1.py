"""Model files of format 1 keep their meaning. Never write the files in `format_1` again."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from oracle import KINDS, example
from test_crf import FORMS, problem

import gibbsfit as gf
from gibbsfit.cli import main

FOLDER = Path(__file__).with_name("format_1")


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_of_a_table(kind):
    truth, oracle = example(kind)
    model = gf.load(FOLDER / f"{kind}.gfit")
    assert type(model) is type(truth)
    assert_allclose(model.score_samples(oracle.rows), oracle.log_p, atol=1e-4)


@pytest.mark.parametrize("form", FORMS)
def test_a_crf(form):
    _, X, Y, oracles = problem(form, 6)
    wanted = [oracle.score([y.ravel()])[0] for oracle, y in zip(oracles, Y, strict=True)]
    assert_allclose(gf.load(FOLDER / f"crf_{form}.gfit").score_examples(X, Y), wanted, atol=1e-4)


def test_a_model_of_sequences():
    model, (_, oracle) = gf.load(FOLDER / "sequences.gfit"), example("potts")
    wild, mutant = oracle.score(np.array([[0, 2, 2, 0], [0, 2, 0, 0]]))
    assert (model.alphabet_, model.focus_sequence_) == ("A-C", "ACCA")
    assert_allclose(model.score_mutations(["C8A"]), mutant - wild, atol=1e-4)


def test_a_fit_from_the_command_line_keeps_its_run_labels_and_bins(tmp_path):
    model = gf.load(FOLDER / "survey.gfit")
    assert (model.learner, model.stop_reason_) == (gf.learners.PCD(n_particles=20), "max_iter")
    assert list(model.history_["update"].diff().dropna()) == [1] * 4
    assert list(model.categories_["pain"]) == ["Mild", "None", "Sévère"]
    (tmp_path / "new.csv").write_text("pain,age\nNone,21\n")
    line = ["score", str(FOLDER / "survey.gfit"), str(tmp_path / "new.csv"), "--header", "--json"]
    score = json.loads(CliRunner().invoke(main, line).stdout)["value"]
    assert score == model.score([["None", "up to 34.5"]])
