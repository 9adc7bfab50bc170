"""Figures of a frame from `hunklab.load`, such as `hunklab.figures.blame(trials, ax=None)`."""

from hunklab.analysis.report.figures import *  # noqa: F403
from hunklab.analysis.report.figures import __all__ as __all__
