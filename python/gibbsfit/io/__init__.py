"""Reading and writing tables, alignments and other tools' model files."""

from gibbsfit.io._alignment import Alignment
from gibbsfit.io._sequences import read_alignment, write_fasta
from gibbsfit.io._table import read_table, write_table

__all__ = ["Alignment", "read_alignment", "read_table", "write_fasta", "write_table"]
