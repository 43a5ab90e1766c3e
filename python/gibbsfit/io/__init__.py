"""Reading and writing tables, alignments and other tools' model files."""

from gibbsfit._alignment import Alignment
from gibbsfit.io._adabmdca import read_adabmdca, write_adabmdca
from gibbsfit.io._sequences import read_alignment, write_fasta
from gibbsfit.io._table import read_table, write_table
from gibbsfit.io._uai import read_uai, write_uai

__all__ = [
    "Alignment",
    "read_adabmdca",
    "read_alignment",
    "read_table",
    "read_uai",
    "write_adabmdca",
    "write_fasta",
    "write_table",
    "write_uai",
]
