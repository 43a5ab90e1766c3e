"""Past each limit, the refusal is quick and comes before the memory is taken."""

import gzip
import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from children import capped, linux_only
from oracle import example
from scipy import sparse

import gibbsfit as gf

pytestmark = linux_only


def levels(n_rows, n_columns, n_levels=2):
    return np.tile(np.arange(n_rows)[:, np.newaxis] % n_levels, n_columns).astype(np.uint16)


def file(content):
    Path("input").write_bytes(content if isinstance(content, bytes) else content.encode())
    return "input"


def huge_file(start=b"a,b\n"):
    """Of 4 GiB, which take no room on the disk."""
    with open(file(start), "r+b") as stream:
        stream.truncate(1 << 32)
    return "input"


def archive_that_claims_2_gib():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", "a,b\n")
        archive.infolist()[0].file_size = 1 << 31
    return file(buffer.getvalue())


def npy_header(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), header)
    return file(buffer.getvalue())


def rbm():
    return example("rbm")[0]


def train(learner, n_columns=50):
    return gf.RBM(3, learner=learner, max_iter=1).fit(levels(4, n_columns))


L = gf.learners
# The words of the refusal, and the call.
TOO_LARGE = {
    "sites": ("GB", lambda: gf.Potts().fit(levels(21, 3000, 21))),
    "spins": ("GB", lambda: gf.Ising().fit(levels(2, 30_000))),
    "columns": ("GB", lambda: gf.MRF().fit(levels(3, 20_000, 3))),
    "hidden units": ("limit", lambda: gf.RBM(10**9).fit(levels(2, 5))),
    "hidden units past 64 bits": ("too large", lambda: gf.RBM(10**30).fit(levels(2, 5))),
    "weights": ("GB", lambda: gf.RBM(10**6).fit(levels(2, 1000))),
    "hidden levels": ("255", lambda: gf.BipartiteMRF(2, 256).fit(levels(2, 5))),
    "maps": (
        "limit",
        lambda: gf.BipartiteMRF(10**7, receptive_field=(2, 2)).fit(levels(2, 9).reshape(2, 3, 3)),
    ),
    "levels": ("255", lambda: gf.MRF().fit(levels(256, 2, 256))),
    "factor": ("limit", lambda: gf.MRF(factors=[range(70)]).fit(levels(2, 70))),
    "labels": ("GB", lambda: gf.CRF().fit(np.eye(2), levels(2, 20_000))),
    "features": ("GB", lambda: gf.CRF().fit(sparse.csr_array((2, 10**9)), levels(2, 3))),
    "particles": ("GB", lambda: train(L.PSMC(n_particles=10**10))),
    "chains": ("GB", lambda: train(L.PCD(n_particles=10**10))),
    "temperatures": ("GB", lambda: train(L.ParallelTempering(10**4, 10**6))),
    "draws of hidden units": ("GB", lambda: train(L.EMPseudoLikelihood(10**6), 9000)),
    "particles of all examples": (
        "GB",
        lambda: gf.CRF(learner=L.PSMC(10**7)).fit(np.ones((5000, 1)), levels(5000, 3)),
    ),
    "population": ("GB", lambda: gf.particles.Population(rbm().distribution_, 10**12)),
    "samples": ("GB", lambda: rbm().sample(10**12)),
    "samples past 64 bits": ("too large", lambda: rbm().sample(10**30)),
    "imputations": ("GB", lambda: rbm().impute(np.full((9, 5), np.nan), draws=10**11)),
    "hidden probabilities": (
        "GB",
        lambda: gf.RBM.from_parameters(np.zeros((10**5, 1)), [0], np.zeros(10**5)).transform(
            levels(10**5, 1)
        ),
    ),
    "exact sum": (
        "exact",
        lambda: gf.RBM(50, max_iter=0).fit(levels(2, 50)).log_partition(method="exact"),
    ),
    "table file": ("limit", lambda: gf.io.read_table(huge_file())),
    "alignment file": ("limit", lambda: gf.io.read_alignment(huge_file(b">a\n"))),
    "model file": ("not a gibbsfit", lambda: gf.load(huge_file())),
    "model file with a good start": (
        "not a gibbsfit",
        lambda: gf.load(huge_file(b"\2\0\0\0\0\0\0\0{}")),
    ),
    "gzip": ("limit", lambda: gf.io.read_table(file(gzip.compress(b"0,1\n" * 2**20) * 300))),
    "zip": ("limit", lambda: gf.io.read_table(archive_that_claims_2_gib())),
    "npy": ("cut short", lambda: gf.io.read_table(npy_header((10**6, 10**6)))),
    "idx": ("cut short", lambda: gf.io.read_table(file(b"\0\0\x08\x03" + b"\xff" * 12))),
    "table columns": ("100,000", lambda: gf.io.read_table(file(("0," * 200_000 + "1\n") * 2))),
    "ragged alignment": (
        "length|long|align",
        lambda: gf.io.read_alignment(file(">a\n" + "A" * 10**6 + "\n>b\nA" * 10**4)),
    ),
    "uai variables": ("input", lambda: gf.io.read_uai(file(f"MARKOV {10**12} 2"))),
    "uai factors": ("input", lambda: gf.io.read_uai(file(f"MARKOV 1 2 {10**12} 1 0"))),
    "uai table": (
        "input|limit",
        lambda: gf.io.read_uai(
            file(f"MARKOV 40 {'2 ' * 40} 1 40 {' '.join(map(str, range(40)))} {2**40} 1")
        ),
    ),
    "adabmdca": ("GB", lambda: gf.io.read_adabmdca(file("h 99999 W 1\n"))),
}


@pytest.mark.parametrize("case", TOO_LARGE)
def test_refusal_within_five_seconds_and_200_megabytes(case, tmp_path, monkeypatch):
    words, call = TOO_LARGE[case]

    def refuse():
        with pytest.raises((ValueError, MemoryError), match=words):
            call()

    monkeypatch.chdir(tmp_path)
    if case == "gzip":  # Counting to the real limit would only take longer.
        monkeypatch.setattr(gf.io._files, "MAX_BYTES", 250 << 20)
    capped(refuse, seconds=5, megabytes=200)


def test_the_cap_bites():
    with pytest.raises(AssertionError, match="MemoryError"):
        capped(lambda: np.ones(300 << 20, np.uint8), megabytes=200)


def test_a_batch_larger_than_the_data_takes_no_more_memory():
    grey = np.random.default_rng(0).random((20, 5))
    for rows in (grey, grey > 0.5):
        model = gf.RBM(3, max_iter=2, batch_size=10**12)
        assert capped(lambda: model.fit(rows).n_iter_, megabytes=200) == 2  # noqa: B023
