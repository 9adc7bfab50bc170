"""A file for each question that a reader asks of a study, with its figures, tables and sentences.

It offers `answers` and `numbers`. The figures and tables are listed in figures.py and tables.py.
"""

from hunklab.analysis.report.questions.prose import answers, numbers

__all__ = ["answers", "numbers"]
