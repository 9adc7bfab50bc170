"""An anonymised archive from which a reviewer rebuilds every number. It offers `write_archive`."""

from hunklab.analysis.archive.bundle import write_archive

__all__ = ["write_archive"]
