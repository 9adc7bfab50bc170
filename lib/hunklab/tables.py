"""Tables of a frame from `hunklab.load`, such as `hunklab.tables.outcomes(trials, columns=None)`."""

from hunklab.analysis.report.tables import *  # noqa: F403
from hunklab.analysis.report.tables import __all__ as __all__
