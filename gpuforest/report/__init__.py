"""A fitted model as one self-contained HTML page."""

from gpuforest.report.page import write_report

__all__ = ["write_report"]
