"""adabmDCA's parameter file, both ways."""

import numpy as np
import pytest
from oracle import example

import gibbsfit as gf


def test_a_written_file_means_what_the_format_says(tmp_path):
    model, oracle = example("potts", alphabet="-AC")
    gf.io.write_adabmdca(model, tmp_path / "params.dat")
    lines = [line.split() for line in (tmp_path / "params.dat").read_text().splitlines()]
    assert all(int(line[1]) < int(line[2]) for line in lines if line[0] == "J")
    for codes, expected in zip(oracle.codes, oracle.log_potentials, strict=True):
        s = ["-AC"[code] for code in codes]
        fields = [x[3] for x in lines if x[0] == "h" and s[int(x[1])] == x[2]]
        pairs = [x[5] for x in lines if x[0] == "J" and [s[int(x[1])], s[int(x[2])]] == x[3:5]]
        assert sum(map(float, fields + pairs)) == pytest.approx(expected)
    back = gf.io.read_adabmdca(tmp_path / "params.dat", alphabet="-AC")
    np.testing.assert_array_equal(back.parameters_, model.parameters_)


def test_absent_entries_are_zero_and_the_triangles_add(tmp_path):
    (tmp_path / "p").write_text("# rna\nJ 0 2 A U 1.5\nJ 2 0 U A 0.25\nh 1 - -2e0\n")
    model = gf.io.read_adabmdca(tmp_path / "p")
    assert (model.alphabet_, model.fields_[1, 0]) == ("-ACGU", -2)
    assert model.couplings_[0, 2, 1, 4] == 1.75
    assert np.count_nonzero(model.parameters_) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("J 0 1 A C 1\n", "cut short"),
        ("h 0 A 1\nh 1 A\n", "not 'h 1 A'"),
        ("h -1 A 1\n", "whole numbers"),
        ("h 0 A 1\nh 0 A 2\n", "twice"),
        ("h 0 A nan\n", "finite"),
        ("J 2255 0 T T 2\nh 0 A 1\n", "no line for many"),
        ("h 0 7 1\n", "alphabet"),
        ("J 0 0 A C 1\nh 1 A 1\n", "zero for i = j"),
    ],
)
def test_refusals(tmp_path, text, message):
    (tmp_path / "p").write_text(text)
    with pytest.raises(ValueError, match=message):
        gf.io.read_adabmdca(tmp_path / "p")


def test_a_huge_site_number_is_refused_before_allocating(tmp_path):
    (tmp_path / "p").write_text("h 5000 W 1\n")
    with pytest.raises(MemoryError):
        gf.io.read_adabmdca(tmp_path / "p")
