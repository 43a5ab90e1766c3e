"""Alignment files, the focus sequence and sequence weights."""

import gzip

import numpy as np
import pytest

from gibbsfit.io import Alignment, read_alignment, write_fasta

SEQUENCES = ["MK-LW", "MRELW", "-KEL-"]
FASTA = ">a first\nMK-LW\n>b\nMRELW\n>c\n-KEL-\n"
SAVINGS = {
    "fasta": FASTA,
    "lower case": FASTA.lower(),
    "dots as gaps": FASTA.replace("-", "."),
    "wrapped, crlf, bom": "\ufeff>a\r\nMK-\r\nLW\r\n\r\n>b\r\nMRE LW \r\n>c\r\n-KEL-",
    "case as decoration": FASTA.replace("MRELW", "MRelW"),
    "a2m": ">a\nMK..-LW\n>b\nMRggELW\n>c\n-Kg.EL-\n",
    "a3m": "#5\t1\n>ss_pred\nCCHHC\n>a\nMK-LW\n>b\nMRggELW\n>c\n-KEaL-\n\0",
    "stockholm": "# STOCKHOLM 1.0\n#=GF ID x\na MK.\nb MRE\nc .KE\n\na LW\nb LW\nc L.\n//\n",
    "stockholm with rf": "# STOCKHOLM 1.0\na MK.-LW\nb MRGELW\nc -K.EL-\n#=GC RF xx.xxx\n//\n",
    "gzip": gzip.compress(FASTA.encode()),
    "utf-16": FASTA.encode("utf-16"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "family.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_alignment(path, **options)

    return read


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_saving_gives_the_same_alignment(read, saving):
    alignment = read(SAVINGS[saving])
    assert (alignment.names, alignment.sequences) == (["a", "b", "c"], SEQUENCES)
    assert alignment.codes[0].tolist() == [11, 9, 0, 10, 19]


@pytest.mark.parametrize(
    "content",
    [
        ">b\nMR..ELW\n>a/10-15\nMKgg-LW\n",
        ">b\nMRELW\n>a/10-15\nMKgg-LW\n",
        "# STOCKHOLM 1.0\nb MR..ELW\na/10-15 MKGG-LW\n#=GC RF xx..xxx\n//\n",
    ],
)
def test_the_focus_numbers_its_inserted_residues_too(read, content):
    alignment = read(content, focus="a")
    assert alignment.positions.tolist() == [10, 11, 14, 15]
    assert (alignment.focus_sequence, alignment.sequences[0]) == ("MKLW", "MRLW")


def test_unknown_letters_are_missing_cells_and_reported(read, capsys):
    content = FASTA + ">d\nMXBLX\n"
    assert (read(content).codes[3] == 255).tolist() == [False, True, True, False, True]
    assert "2 X, 1 B" in capsys.readouterr().err
    assert read(content, handle_unknown="drop").names == ["a", "b", "c"]
    assert "left out 1 sequences" in capsys.readouterr().err


def test_nucleotides(read):
    rna = read(">a\nACGUU\n>b\nAC-TN\n")
    assert (rna.alphabet, rna.sequences) == ("-ACGU", ["ACGUU", "AC-UN"])
    assert read(">a\nACGT\n").alphabet == "-ACGT"
    assert len(read(">a\nACGT\n", alphabet="protein").alphabet) == 21


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (FASTA + ">d\nMK\n", {}, "sequence d has 2 columns, but 3 of the 4 have 5"),
        (FASTA + ">d\n", {}, "sequence d has 0 columns"),
        (FASTA + ">d\nMK1LW\n", {}, "'1' at column 3"),
        ("a,b\n0,1\n", {}, "not FASTA"),
        (">a\n", {}, "no sequences"),
        ("# STOCKHOLM 1.0\na MK\n", {}, "cut short"),
        (SAVINGS["stockholm"] * 2, {}, "second alignment"),
        (">DYR_ECOLI/1-2\nMK\n", {"focus": "DYR_ECOL"}, "did you mean 'DYR_ECOLI/1-2'"),
        (">a/1-2\nMK\n>a/5-6\nMK\n", {"focus": "a"}, "several sequences"),
        (FASTA, {"alphabet": "protien"}, "one of protein, rna, dna"),
        (FASTA, {"identity": 80}, "at most 1"),
    ],
)
def test_refusals(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


def test_weights_count_neighbours_at_exactly_the_threshold_and_duplicates():
    alignment = Alignment.from_sequences(["AAAAA", "AAAAA", "AAAAC", "AAACC", "WWWWW"])
    np.testing.assert_allclose(alignment.weights, [1 / 3, 1 / 3, 1 / 4, 1 / 2, 1])
    np.testing.assert_allclose(alignment[2:].weights, [1 / 2, 1 / 2, 1])


def test_fasta_round_trip(tmp_path):
    alignment = Alignment.from_sequences(SEQUENCES)
    for rows, alphabet in [(alignment, None), (SEQUENCES, None), (alignment.codes, "protein")]:
        write_fasta(rows, tmp_path / "out.fasta.gz", alphabet=alphabet)
        assert read_alignment(tmp_path / "out.fasta.gz").sequences == SEQUENCES
    with pytest.raises(ValueError, match="codes must be 0 to 4"):
        write_fasta(alignment.codes, tmp_path / "out.fasta", alphabet="rna")


def test_an_alignment_as_an_array_is_its_codes():
    assert np.asarray(Alignment.from_sequences(["AC", "U-"], "rna")).tolist() == [[1, 2], [4, 0]]


def test_dhfr_has_the_effective_count_of_plmc(data_dir):
    alignment = read_alignment(
        data_dir / "protein/DHFR.a2m.gz", focus="DYR_ECOLI", handle_unknown="drop"
    )
    assert alignment.shape == (3616, 159)
    assert alignment.n_effective == pytest.approx(1568.1, abs=0.05)


@pytest.mark.parametrize(("name", "shape"), [("fn3.sto", (98, 117)), ("globins4.sto", (4, 171))])
def test_real_stockholm_files(data_dir, name, shape):
    assert read_alignment(data_dir / "protein" / name).shape == shape
