"""Reading and writing tables, alignments and other tools' model files."""

from gibbsfit.io._alignment import Alignment

__all__ = ["Alignment"]
