"""The report as one web page that needs no server and no network."""

from contractbench.analysis.html.page import report_html

__all__ = ["report_html"]
