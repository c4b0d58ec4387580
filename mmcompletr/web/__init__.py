"""Showing a result to a person, who can correct it."""

from .page import report_paths, write_report

__all__ = ['report_paths', 'write_report']
