"""The pictures show the numbers that they claim to."""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from oracle import example

import gibbsfit as gf

plt.switch_backend("agg")


@pytest.fixture(autouse=True)
def _every_figure_must_render():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def test_training_shows_likelihood_steps_and_ess():
    rows = example("ising")[1].draw(200)
    model = gf.Ising(max_iter=60, random_state=0).fit(rows, validation=rows[:50])
    scores, steps, ess = gf.plot.training(model).axes
    assert [line.get_label() for line in scores.lines] == ["training", "validation"]
    np.testing.assert_array_equal(steps.lines[0].get_ydata(), model.history_["n_steps"].dropna())
    np.testing.assert_array_equal(ess.lines[0].get_ydata(), model.history_["ess"].dropna())
    with pytest.raises(ValueError, match="no history"):
        gf.plot.training(example("ising")[0])


def test_images_are_laid_out_row_by_row():
    rows = np.arange(18).reshape(3, 6)
    sheet = gf.plot.images(rows, (2, 3)).axes[0].images[0].get_array()
    np.testing.assert_array_equal(sheet[1:3, 5:8], rows[1].reshape(2, 3))
    np.testing.assert_array_equal(sheet[4:6, 1:4], rows[2].reshape(2, 3))
    with pytest.raises(ValueError, match="no images of 4 by 4"):
        gf.plot.images(rows, (4, 4))


def test_filters_come_strongest_first():
    model = gf.RBM.from_parameters([[1, 0, 0], [0, -4, 2]], np.zeros(3), np.zeros(2))
    drawn = gf.plot.filters(model).axes[0].images[0].get_array()
    np.testing.assert_array_equal(drawn, [[0, -1, 0.5], [1, 0, 0]])


def test_a_network_draws_names_as_they_are():
    tables = {(r"$\x - $9", "b"): [[1, 0], [0, 1]], ("b", "c"): [[0, 1], [1, 0]]}
    ax = gf.plot.network(gf.MRF.from_tables(tables)).axes[0]
    assert [text.get_text() for text in ax.get_legend().texts] == ["positive", "negative"]
    assert len(ax.texts) == 3
    empty = gf.Ising.from_parameters(np.zeros(3), np.zeros((3, 3)))
    assert "of 0 edges" in gf.plot.network(empty).axes[0].get_title()


def test_a_contact_map_counts_hits_in_the_numbering_of_the_focus():
    model, _ = example("potts", positions=[10, 11, 15, 20])
    best = model.top_contacts(min_separation=5)
    assert set(zip(best["i"], best["j"], strict=True)) == {(10, 15), (10, 20), (11, 20), (15, 20)}
    assert best["score"].is_monotonic_decreasing
    truth = np.zeros((4, 4), dtype=bool)
    truth[1, 3] = truth[0, 1] = True
    ax = gf.plot.contacts(model, truth).axes[0]
    assert [text.get_text() for text in ax.get_legend().texts] == ["known", "1 right", "3 wrong"]


def test_moments_put_data_across_and_samples_up():
    model, oracle = example("ising")
    report = model.check(oracle.draw(300), n_samples=300, random_state=0)
    points = gf.plot.moments(report).axes[0].collections[0].get_offsets()
    assert set(map(tuple, points.data)) == set(zip(*report.moments["means"], strict=True))


def test_a_comparison_shows_every_seed():
    rows = example("ising")[1].draw(100)
    table = gf.compare(gf.Ising(), rows, rows, ["pcd"], seeds=2, max_iter=20)
    drawn = gf.plot.comparison(table).axes[0].lines[0].get_xdata()
    assert list(drawn) == [run["log_likelihood"] for run in table.attrs["runs"]]


def test_without_matplotlib_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"gibbsfit\[plot\]"):
        gf.plot.images([[0.0]])
