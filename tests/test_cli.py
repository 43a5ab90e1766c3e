"""The command line, from a user's file to an answer."""

import json
import shlex
import subprocess
import sys
from functools import partialmethod
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import gibbsfit as gf
from gibbsfit.cli import main

QUICK = "--max-iter 60 --seed 0"


def run(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def answer(line):
    return json.loads(run(f"{line} --json").stdout)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    """A survey in which `drinks` repeats `smokes`, and a family whose sites 11 and 17 agree."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    smokes = rng.choice(["yes", "no"], 120)
    survey = pd.DataFrame(
        {
            "id": rng.permutation(120) + 1000,
            "smokes": smokes,
            "drinks": np.where(np.arange(120) % 10, smokes, ""),
            "pain": rng.choice(["None", "Mild", "=Severe"], 120),
            "remark": [f"=note({i}, x)" for i in range(120)],
        }
    )
    survey.to_csv("survey.csv", index=False)
    np.savetxt("bits.dat", rng.integers(2, size=(80, 9)), "%d", delimiter="")
    letters = rng.choice(list("ACDE"), (150, 8))
    letters[0], letters[:, 6] = list("ACDEACAE"), np.append("A", letters[1:, 0])
    rows = [f">s{i}/11-18\n{''.join(row)}\n" for i, row in enumerate(letters)]
    Path("family.fasta").write_text("".join(rows) + ">unsure\nCCDEACXE\n")


@pytest.fixture
def survey_model():
    return run(f"fit survey.csv -o m.gfit {QUICK}")


def test_fit_sets_aside_identifiers_and_free_text_and_says_so(survey_model):
    assert "set aside column 'id'" in survey_model.stderr
    assert "set aside column 'remark'" in survey_model.stderr
    levels = answer("info m.gfit")["levels"]
    assert list(levels) == ["smokes", "drinks", "pain"]
    assert levels["pain"] == ["=Severe", "Mild", "None"]


@pytest.mark.parametrize(
    ("arguments", "kind"),
    [
        ("survey.csv", "MRF"),
        ("survey.csv --ignore pain", "Ising"),
        ("survey.csv --hidden 2", "BipartiteMRF"),
        ("bits.dat --hidden 2", "RBM"),
        ("bits.dat --model potts --learner pl", "Potts"),
        ("family.fasta", "Potts"),
    ],
)
def test_every_kind_of_model_goes_through_every_command(arguments, kind):
    assert answer(f"fit {arguments} -o m.gfit --max-iter 5")["model"] == kind
    data = arguments.split()[0]
    assert answer(f"score m.gfit {data} --precision 0.5")["value"] < 0
    assert len(answer("sample m.gfit -n 3")) == 3
    assert answer(f"impute m.gfit {data} -o filled.txt")["n_left"] == 0
    assert f"model: {kind}" in run("info m.gfit --plot m.png").stdout
    assert Path("m.png").read_bytes().startswith(b"\x89PNG")


def test_score_gives_the_estimate_and_each_row(survey_model):
    model, table = gf.load("m.gfit"), gf.io.read_table("survey.csv")[["smokes", "drinks", "pain"]]
    assert answer("score m.gfit survey.csv -o rows.csv") == model.log_likelihood(table)._asdict()
    np.testing.assert_allclose(
        pd.read_csv("rows.csv")["log_likelihood"], model.score_samples(table)
    )
    assert "pairs" in run("score m.gfit survey.csv --check --plot m.svg").stdout


def test_columns_match_whatever_their_order_and_case(survey_model):
    gf.io.write_table(
        gf.io.read_table("survey.csv").iloc[:, ::-1].rename(columns=str.upper), "b.xlsx"
    )
    assert answer("score m.gfit b.xlsx") == answer("score m.gfit survey.csv")


def test_impute_fills_the_gaps_and_leaves_every_other_byte(survey_model):
    before = Path("survey.csv").read_text()
    expected = before.replace(",yes,,", ",yes,yes,").replace(",no,,", ",no,no,")
    assert expected != before
    assert run("impute m.gfit survey.csv").stdout == expected
    assert answer("impute m.gfit survey.csv -o survey.csv --decode joint")["n_filled"] == 12
    assert Path("survey.csv").read_text() == expected


def test_samples_obey_seed_and_conditions_and_can_be_read_back(survey_model):
    assert {row["pain"] for row in answer("sample m.gfit --given pain==Severe")} == {"=Severe"}
    assert answer("sample m.gfit --seed 1") == answer("sample m.gfit --seed 1")
    assert answer("sample m.gfit -n 50") != answer("sample m.gfit -n 50")
    run("sample m.gfit -n 50 -o s.csv --seed 0")
    assert ",=Severe" not in Path("s.csv").read_text()
    assert answer("score m.gfit s.csv")["reliable"]


def test_a_continuous_column_is_refused_or_binned_and_later_files_follow():
    age = np.random.default_rng(0).normal(50, 10, 120).round(1)
    table = pd.DataFrame({"age": age, "old": age > np.median(age)})
    table.to_csv("ages.csv", index=False)
    assert "--bins" in run("fit ages.csv -o m.gfit", 1).stderr
    run(f"fit ages.csv -o m.gfit --bins 4 {QUICK}")
    Path("new.csv").write_text("age,old\n20,\n90,\n,True\n")
    assert run("impute m.gfit new.csv --header").stdout == "age,old\n20,False\n90,True\n,True\n"


def test_shuffled_row_numbers_are_set_aside_but_distinct_measurements_are_not():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.integers(2, size=60), "pay": rng.permutation(10**5)[:60]})
    table.sample(frac=0.9, random_state=0).to_csv("shuffled.csv")
    notes = run("fit shuffled.csv -o m.gfit", 1).stderr
    assert "set aside column 'column 1'" in notes
    assert "'pay' look continuous" in notes


@pytest.mark.parametrize("command", ["fit -o m.gfit", "compare --learners pl --seeds 1"])
def test_validation_rows_may_show_a_new_level(command):
    Path("new.csv").write_text("smokes,drinks,pain\nyes,no,Awful\nno,no,Mild\n")
    notes = run(f"{command} survey.csv --validation new.csv --header --max-iter 5").stderr
    assert "training does not show, in 'pain'" in notes


def test_a_weight_column_counts_rows():
    Path("counts.csv").write_text("a,b,n\nx,u,30\nx,v,10\ny,u,20\ny,v,40\n")
    run("fit counts.csv -o m.gfit --weights n --learner exact --l2 0")
    shares = np.array([0.3, 0.1, 0.2, 0.4])
    assert answer("score m.gfit counts.csv")["value"] == pytest.approx(
        shares @ np.log(shares), 1e-3
    )


def test_grey_images():
    np.save("grey.npy", np.random.default_rng(0).integers(256, size=(60, 3, 3), dtype=np.uint8))
    assert "--grey 255" in run("fit grey.npy -o m.gfit", 1).stderr
    for option in "--grey 255", "--binarize 127":
        run(f"fit grey.npy -o m.gfit --hidden 2 {option} --validation grey.npy {QUICK}")
        assert answer("score m.gfit grey.npy")["value"] == pytest.approx(-9 * np.log(2), abs=0.7)


def test_ebic_keeps_the_one_real_edge():
    run(f"fit survey.csv -o m.gfit --l1 ebic --learner exact {QUICK}")
    assert "intervals are inexact" in run("info m.gfit --edges edges.csv").stderr
    assert pd.read_csv("edges.csv")[["source", "target"]].to_numpy().tolist() == [
        ["smokes", "drinks"]
    ]


def test_proteins():
    assert answer("info family.fasta --handle-unknown drop")["n_rows"] == 150
    best = answer(f"contacts family.fasta --focus s0 --top 1 {QUICK}")
    assert [(pair["i"], pair["j"]) for pair in best] == [(11, 17)]
    run(f"fit family.fasta --focus s0 -o m.gfit --learner pl {QUICK}")
    assert run("contacts m.gfit --top 1 --plot map.pdf").stdout.startswith("i,j,score\n11,17,")
    single, double = answer("score m.gfit --mutation A11C --mutation A11C,A17C")
    assert single["score"] < double["score"]
    run("sample m.gfit -n 5 --fixed 12=w -o new.fasta")
    assert [row[1] for row in gf.io.read_alignment("new.fasta").sequences] == ["W"] * 5
    assert run("impute m.gfit family.fasta").stdout.endswith(">unsure\nCCDEACCE\n")


def test_compare():
    rows = answer(
        "compare survey.csv survey.csv --learners pcd,pl --seeds 2 --max-iter 9 --plot c.png"
    )
    assert [(row["learner"], row["updates"]) for row in rows] == [("pcd", 9), ("pl", 9)]
    assert "training rows" in run("compare bits.dat --learners pl --max-iter 3 --seeds 1").stderr


def test_an_interrupted_fit_keeps_its_model_and_resumes_from_the_checkpoint(monkeypatch):
    def interrupt(model):
        if model.n_iter_ == 10:
            raise KeyboardInterrupt

    line = "fit bits.dat --max-iter 40 --seed 0 -o"
    with monkeypatch.context() as patch:
        patch.setattr(gf.Ising, "fit", partialmethod(gf.Ising.fit, callback=interrupt))
        run(f"{line} part.gfit --checkpoint run.ckpt", 130)
    assert gf.load("part.gfit").n_iter_ == 10
    assert "Error" in run(f"{line} other.gfit --checkpoint run.ckpt --learner pcd", 1).stderr
    run(f"{line} resumed.gfit --checkpoint run.ckpt")
    run(f"{line} whole.gfit")
    np.testing.assert_array_equal(
        gf.load("resumed.gfit").parameters_, gf.load("whole.gfit").parameters_
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit survey.csv -o m.gfit --max-tiem 3", "--max-time"),
        ("fit survey.csv -o m.gfit --learner psmx", "Did you mean 'psmc'"),
        ("fit survey.csv -o m.gfit --model ising", "'pain' has 3 levels"),
        ("fit survey.csv -o m.gfit --model mrf --hidden 3", "--hidden is for"),
        ("fit survey.csv -o m.gfit --ignore pian", "did you mean 'pain'"),
        ("fit survey.csv -o m.gfit --binarize 0.5", "must hold numbers"),
        ("fit survey.csv -o m.gfit --plot a.doc", "must end in"),
        ("fit survey.csv -o m.gfit --max-time nan", "max-time"),
        ("fit survey.csv -o survey.csv", "is an input"),
        ("fit survey.csv -o nowhere/m.gfit", "does not exist"),
        ("fit absent.csv -o m.gfit", "does not exist"),
        ("fit m.gfit -o n.gfit", "is a model file"),
        ("score survey.csv survey.csv", "survey.csv"),
        ("score m.gfit bits.dat", "lacks the model's columns"),
        ("score m.gfit family.fasta", "must be a table"),
        ("score m.gfit odd.csv --header", "--handle-unknown missing"),
        ("sample m.gfit --given pain=Mold", "did you mean 'Mild'"),
        ("sample m.gfit --fixed 1=A", "use --given"),
        ("contacts m.gfit", "needs a Potts model"),
        ("info cut.gfit", "cut.gfit"),
    ],
)
def test_an_error_is_one_line_and_touches_no_file(line, message):
    run("fit survey.csv -o m.gfit --max-iter 1")
    Path("cut.gfit").write_bytes(Path("m.gfit").read_bytes()[:-9])
    Path("odd.csv").write_text("smokes,drinks,pain\nyes,no,Awful\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = CliRunner().invoke(main, [*shlex.split(line), "--quiet"], catch_exceptions=False)
    assert result.exit_code != 0
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)
    assert message in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_demo_scores_three_learners_and_draws():
    scores = answer("demo --max-time 0.2")
    assert [row["learner"] for row in scores] == ["gibbsfit PSMC", "gibbsfit PCD", "scikit-learn"]
    assert all(-64 * np.log(2) < row["log_likelihood"] < 0 for row in scores)
    assert Path("gibbsfit-demo.png").stat().st_size > 10_000


def test_the_module_runs_and_describes_a_data_file():
    command = [sys.executable, "-m", "gibbsfit", "info", "survey.csv"]
    assert "12 empty" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("name", "gaps"),
    [
        ("vote.csv", 392),
        ("vote.arff", 392),
        ("mushroom.csv", 2480),
        ("steak-risk-survey.csv", 470),
        ("SCOTUS_n9_N895_Data.dat", 0),
    ],
)
def test_real_surveys_untouched(data_dir, name, gaps):
    path = shlex.quote(str(data_dir / "survey" / name))
    run(f"fit {path} -o m.gfit --max-iter 10 --seed 0")
    assert answer(f"score m.gfit {path} --precision 0.5")["value"] < 0
    assert answer(f"impute m.gfit {path} -o filled")["n_filled"] == gaps
    assert gf.io.read_table("filled").notna().all(axis=None)
