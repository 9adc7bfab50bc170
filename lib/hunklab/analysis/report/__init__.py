"""Figures, tables, numbers and the HTML page of one or several studies."""

from hunklab.analysis.report.page import Report

__all__ = ["Report"]
