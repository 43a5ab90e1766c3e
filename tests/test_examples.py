"""Every script in examples/ runs in its quick mode, and prints figures that make sense."""

import math
import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
NUMBER = r"(?<![\w.-])-?\d+(?:\.\d+)?"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs a script in an empty folder, as its user would, and gives what it printed."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield run
    plt.close("all")


def after(label, output):
    """The numbers on the last line that starts with `label`."""
    rest = re.findall(rf"^ *{re.escape(label)}(?=[ :])(.*)", output, re.MULTILINE)[-1]
    return [float(number) for number in re.findall(NUMBER, re.sub(r"\bF1\b", "", rest))]


def is_picture(path):
    return plt.imread(path).std() > 0.05


def test_every_script_has_a_test():
    scripts = {it.stem for it in EXAMPLES.glob("*.py") if "__main__" in it.read_text("utf-8")}
    assert {name for name in scripts if f"test_{name}" not in globals()} == set()


def test_ten_spins(run):
    output = run("ten_spins", "--quick", "--plot", "curves.png")
    assert output.count("shortfall") == 3
    assert -3 < after("exact", output)[0] < 0  # The start is at -6.93.
    assert after("SMC", output)[4] > after("plain PSMC", output)[4] > 1  # H
    assert is_picture("curves.png")


def test_mnist_learners(run, data_dir):
    output = run("mnist_learners", data_dir, "--quick", "--plot", "curves.png")
    assert after("TT (H=100)", output)[-1] == 200 * (2 * 99 + 1)  # Sweeps: out, back, and one.
    early, late, *_ = after("PSMC", output)
    assert -220 < early < late < -170
    assert is_picture("curves.png")


def test_em_against_pcd_needs_no_data(run):
    output = run("em_against_pcd", "--quick")
    truth = after("the true model of spread 1", output)[0]
    for label in ("EM, default optimiser", "PSMC"):
        assert -12 * math.log(3) + 0.5 < after(label, output)[0] < truth


def test_em_against_pcd(run, data_dir):
    output = run("em_against_pcd", data_dir, "--quick", "--plot", "a.png", "--samples", "b.png")
    assert "silhouette patches" in output
    assert after("PSMC", output)[0] > -9 * math.log(2) + 0.5
    assert is_picture("a.png")
    assert is_picture("b.png")


def test_uai_log_z(run, data_dir):
    output = run("uai_log_z", data_dir, "--quick")
    exact, annealed = map(float, re.findall(rf"off by ({NUMBER})", output))
    assert abs(exact) < 0.01
    assert abs(annealed) < 0.1 or "unreliable" in output


def test_mushroom_imputation(run, data_dir):
    output = run("mushroom_imputation", data_dir, "--quick")
    commonest = after("filled correctly by each column's commonest level", output)[0]
    assert after("filled correctly by the MRF", output)[0] > commonest + 0.1


def test_scene_labels(run, data_dir):
    output = run("scene_labels", data_dir, "--quick")
    assert after("psmc", output)[0] > 0.6
    assert after("exact", output)[1] > after("no edges", output)[1]


def test_horse_masks(run, data_dir):
    output = run("horse_masks", data_dir, "--quick", "--plot", "masks.png")
    for label in ("logistic", "CRF", "CRF, contrast"):
        assert after(label, output)[0] > 0.8  # Three quarters of the pixels are background.
    assert is_picture("masks.png")


def test_mnist_rbm(run, data_dir):
    output = run("mnist_rbm", data_dir, "--quick", "--save", "a.gfit", "--samples", "a.png")
    assert -195 < after("test log-likelihood", output)[0] < -140  # Independent pixels: about -200.
    assert Path("a.gfit").exists()
    assert is_picture("a.png")


def test_likelihood_table(run, data_dir):
    output = run("likelihood_table", data_dir, "nltcs", "clusters", "--quick")
    nltcs, clusters = map(float, re.findall(rf"test ({NUMBER})", output))
    assert -8 < nltcs < -5.5  # Independent columns: -9.2.
    assert -50 < clusters < -23  # Independent columns: about -52; the source itself: -23.7.


def test_ablation(run, data_dir):
    output = run("ablation", data_dir, "nltcs", "--quick")
    scores = [float(it) for it in re.findall(rf"\| ({NUMBER}) \|", output)]
    assert len(scores) > 10
    assert all(-9.5 < score < -5.9 for score in scores)
    assert scores[0] > -9  # The default has left independent columns, at -9.3, behind.


def test_calibration(run):
    n_models, n_reliable, _, largest_error = after("all", run("calibration", "--quick"))
    assert n_reliable > n_models / 2
    assert largest_error < 0.6  # Three times the precision that is asked for.


def test_protein_contacts(run, data_dir):
    output = run("protein_contacts", data_dir, "--quick", "--psmc-time", 0)
    assert after("DHFR", output)[1] == 159
    assert after("precision in the top 53", output)[0] > 0.5  # By chance: 0.39.


def test_psmc_from_primitives(run):
    output = run("psmc_from_primitives")
    assert after("PlainPSMC", output)[0] == pytest.approx(after("PSMC", output)[0], abs=0.3)


def test_a_missing_file_is_named(run, tmp_path):
    with pytest.raises(SystemExit, match=r"found no mushroom\.csv"):
        run("mushroom_imputation", tmp_path)
